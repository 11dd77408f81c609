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

type script struct {
	ctx     context.Context
	session *mcp.ClientSession
	lines   chan<- string
	answer  string
}

// Run plays the script, telling of it on lines, and returns its answer, if it came to one.
func Run(ctx context.Context, transport mcp.Transport, lines chan<- string) (answer string) {
	s := &script{ctx: ctx, lines: lines}
	var err error
	if s.session, err = mcp.NewClient(&mcp.Implementation{Name: Agent}, nil).Connect(ctx, transport, nil); err == nil {
		defer s.session.Close()
		err = s.play()
	}
	if err != nil {
		s.say("The script stopped: %v", err)
	} else {
		s.say("That is all. Look around with tab; q quits.")
	}
	return s.answer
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
		ID string `json:"bundle_id"`
	} `json:"bundles"`
	ExperimentID string `json:"experiment_id"`
	Trials       int    `json:"trials"`
	ArtifactID   string `json:"artifact_id"`
	State        string `json:"state"`
	Note         string `json:"note"`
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
	id, err := s.search()
	if err != nil {
		return err
	}
	artifact, err := s.call("request_artifact", `{"experiment_id": %q, "kind": "results", "reason": "The best few trials are enough."}`, id)
	if err != nil {
		return err
	}
	s.say("When it ends: enter reviews, b keeps the best five, r shows the token.")
	for artifact.State == "held" {
		if artifact, err = s.call("read_artifact", `{"artifact_id": %q, "wait_seconds": 40}`, artifact.ArtifactID); err != nil {
			return err
		}
	}
	if artifact.State == "denied" {
		s.say("You denied it, with the note %q. I saw nothing.", artifact.Note)
		return nil
	}
	s.answer = answer(artifact.Content)
	for line := range strings.SplitSeq(s.answer, "\n") {
		s.say("%s", line)
	}
	return nil
}

// search starts one search of the one bundle that the demo stages.
func (s *script) search() (experimentID string, err error) {
	listed, err := s.call("list_bundles", `{}`)
	if err != nil {
		return "", err
	}
	if len(listed.Bundles) == 0 {
		return "", errors.New("nothing is staged")
	}
	bundleID := listed.Bundles[0].ID
	if _, err := s.call("upload_bundle", `{"bundle_id": %q}`, bundleID); err != nil {
		return "", err
	}
	run, err := s.call("submit_experiment", `{"bundle_id": %q, "name": "tune spirals", "method": "bayes"}`, bundleID)
	if err != nil {
		return "", err
	}
	if _, err := s.call("start_experiment", `{"experiment_id": %q}`, run.ExperimentID); err != nil {
		return "", err
	}
	s.say("I started one search of %d trials. You see its best so far; I do not.", run.Trials)
	return run.ExperimentID, nil
}
