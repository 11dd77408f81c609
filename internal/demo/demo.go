// Package demo is the scripted agent of the demo command: a real MCP client
// that follows a fixed script, and tells what it does and what it is given.
package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Agent is the script's name in the console.
const Agent = "demo-script"

// round is one sweep of the optimiser, and the request for its results.
type round struct{ name, parameters, reason, advice string }

var rounds = []round{
	{
		"coarse sweep", `[{"name": "momentum", "max": "0.6"}]`,
		"I need the loss of the best trials to choose where to look next.",
		"Your turn: enter reviews it, r shows the token, d denies it.",
	},
	{
		"finer sweep", `[{"name": "learning_rate", "min": "0.001", "max": "0.061", "step": "0.01"}, {"name": "momentum", "min": "0.3"}]`,
		"To compare with the coarse sweep.",
		"Your turn again. Try the diff, or release only the best rows.",
	},
}

type script struct {
	ctx     context.Context
	session *mcp.ClientSession
	lines   chan<- string
	given   string
}

// Run plays the script, telling of it on lines, and returns the last content that it was given.
func Run(ctx context.Context, transport mcp.Transport, lines chan<- string) (given string) {
	s := &script{ctx: ctx, lines: lines}
	var err error
	if s.session, err = mcp.NewClient(&mcp.Implementation{Name: Agent}, nil).Connect(ctx, transport, nil); err == nil {
		defer s.session.Close()
		err = s.play()
	}
	if err != nil {
		s.say("The script stopped: %v", err)
	} else {
		s.say("The script is over. Look around with tab; q quits.")
	}
	return s.given
}

func (s *script) say(format string, values ...any) {
	select {
	case s.lines <- fmt.Sprintf(format, values...):
	case <-s.ctx.Done():
	}
}

// reply holds the fields that the script reads, of any tool.
type reply struct {
	Bundles []struct {
		ID   string `json:"bundle_id"`
		Name string `json:"name"`
	} `json:"bundles"`
	ExperimentID string `json:"experiment_id"`
	Status       string `json:"status"`
	Total        int    `json:"total_permutations"`
	ArtifactID   string `json:"artifact_id"`
	State        string `json:"state"`
	Note         string `json:"note"`
	View         string `json:"view"`
	Content      string `json:"content"`
}

// call makes a tool call whose arguments are the JSON that format gives.
func (s *script) call(tool, format string, values ...any) (r reply, err error) {
	result, err := s.session.CallTool(s.ctx, &mcp.CallToolParams{Name: tool, Arguments: jsontext.Value(fmt.Sprintf(format, values...))})
	if err != nil {
		return r, err
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return r, errors.New(text)
	}
	return r, json.Unmarshal([]byte(text), &r)
}

func (s *script) play() error {
	listed, err := s.call("list_bundles", `{}`)
	if err != nil {
		return err
	}
	for _, bundle := range listed.Bundles {
		if bundle.Name != "optimiser" {
			continue
		}
		s.say("I can see the optimiser's parameters, but not its code.")
		if _, err := s.call("upload_bundle", `{"bundle_id": %q}`, bundle.ID); err != nil {
			return err
		}
		for _, r := range rounds {
			id, err := s.sweep(bundle.ID, r)
			if err == nil {
				err = s.ask(id, r)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *script) sweep(bundleID string, r round) (experimentID string, err error) {
	run, err := s.call("submit_experiment", `{"bundle_id": %q, "name": %q, "parameters": %s}`, bundleID, r.name, r.parameters)
	if err != nil {
		return "", err
	}
	id := run.ExperimentID
	run, err = s.call("start_experiment", `{"experiment_id": %q}`, id)
	for err == nil && (run.Status == "" || run.Status == "CREATED" || run.Status == "RUNNING") {
		run, err = s.call("get_experiment", `{"experiment_id": %q, "wait_seconds": 40}`, id)
	}
	if err == nil {
		s.say("My %s of %d trials is %s.", r.name, run.Total, run.Status)
	}
	return id, err
}

func (s *script) ask(experimentID string, r round) error {
	artifact, err := s.call("request_artifact", `{"experiment_id": %q, "kind": "results", "reason": %q}`, experimentID, r.reason)
	if err != nil {
		return err
	}
	s.say("I asked for its results, and got only an id. %s", r.advice)
	for artifact.State == "held" {
		if artifact, err = s.call("read_artifact", `{"artifact_id": %q, "wait_seconds": 40}`, artifact.ArtifactID); err != nil {
			return err
		}
	}
	if artifact.State == "denied" {
		s.say("You denied it, with the note %q. I saw nothing.", artifact.Note)
		return nil
	}
	const shown = 3
	s.given = artifact.Content
	lines := strings.Split(strings.TrimSuffix(artifact.Content, "\n"), "\n")
	s.say("I was given %d lines (%s), beginning:", len(lines), artifact.View)
	for _, line := range lines[:min(len(lines), shown)] {
		s.say("│ %s", line)
	}
	return nil
}
