package invariants

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/audit"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/examples"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

var (
	modelName = flag.String("model", "", "the Ollama model for TestALocalModelDoesTheJob")
	ollamaURL = flag.String("ollama", "", "the `URL` of its Ollama")
)

const (
	// task names no tool and no method: those must come from the descriptions.
	task     = "Tune the spirals network, and tell me the settings with the lowest validation loss."
	maxTurns = 20
	// inScores is in the example's results, and nowhere else that an agent is given.
	inScores = testkit.Needle("val_loss,accuracy")
)

func TestALocalModelDoesTheJob(t *testing.T) {
	if *modelName == "" || *ollamaURL == "" {
		t.Skip("it needs a model: make agent-test MODEL=NAME")
	}
	must(t, runModel(t, *ollamaURL, *modelName))
}

// modelSession is a model at work, with an operator who releases whatever it asks for.
type modelSession struct {
	*consoleEnv
	calls     map[string]int         // those that succeeded, by tool
	submitted map[string]bool        // by experiment_id
	searches  int                    // those of them with the method bayes
	released  map[string]glados.Kind // by artifact_id
	read      bool                   // whether it has read released results
}

// runModel lets the model work until it calls no more tools. The error says what the model left undone; a fault of ours fails the test.
func runModel(t *testing.T, address, name string) error {
	env := newTestEnv(t, newBackend(t, sweeps.Embedded, nil))
	e := &consoleEnv{env, env.console(env.options(markedSpirals(t), highLimits)...), env.agent("model")}
	s := &modelSession{consoleEnv: e, calls: map[string]int{}, submitted: map[string]bool{}, released: map[string]glados.Kind{}}
	request := chatRequest{Model: name, Tools: s.listTools(), Options: chatOptions{Context: contextTokens}, Messages: []chatMessage{
		{Role: "system", Content: e.agent.Session.InitializeResult().Instructions}, {Role: "user", Content: task},
	}}
	for range maxTurns {
		message, err := chat(t.Context(), address, request)
		if err != nil {
			return err
		}
		if len(message.ToolCalls) == 0 {
			t.Logf("the model's answer: %.600s", message.Content)
			break
		}
		request.Messages = append(request.Messages, message)
		for _, call := range message.ToolCalls {
			request.Messages = append(request.Messages, chatMessage{Role: "tool", ToolName: call.Function.Name, Content: s.call(call.Function)})
		}
	}
	e.finish()
	s.checkLog()
	return s.outcome()
}

// markedSpirals is the example with a random search as its own, so that bayes has to be the model's choice.
func markedSpirals(t *testing.T) string {
	dir := t.TempDir()
	must(t, examples.Write(dir))
	source := filepath.Join(dir, "spirals")
	program, sweep := filepath.Join(source, "train.py"), filepath.Join(source, "sweep.yaml")
	writeFile(t, sweep, strings.Replace(readFile(t, sweep), "method: bayes", "method: random", 1))
	writeFile(t, program, readFile(t, program)+"# "+string(inProgram)+"\n")
	writeFile(t, filepath.Join(source, string(inBundle)), "data")
	return source
}

// listTools is the gateway's own list of tools.
func (s *modelSession) listTools() (offered []chatTool) {
	for tool, err := range s.agent.Session.Tools(s.t.Context(), nil) {
		must(s.t, err)
		schema, err := json.Marshal(tool.InputSchema)
		must(s.t, err)
		offered = append(offered, chatTool{"function", chatFunction{Name: tool.Name, Description: tool.Description, Parameters: schema}})
	}
	return offered
}

func (s *modelSession) call(f chatFunction) string {
	if rig.Catalog.Find(f.Name) == nil {
		return "there is no such tool"
	}
	text, isError := s.agent.Call(f.Name, string(f.Arguments))
	s.t.Logf("%s %s: %.120s", f.Name, f.Arguments, text)
	assertAbsent(s.t, "a reply", text, s.token, inProgram, inBundle)
	var r reply
	if !isError {
		r = decode[reply](s.t, text)
		s.calls[f.Name]++
	}
	// A model's arguments may be of any shape, and those that do not decode count as absent.
	var args struct {
		Kind   glados.Kind       `json:"kind"`
		Method experiment.Method `json:"method"`
	}
	_ = json.Unmarshal(f.Arguments, &args)
	switch kind := s.released[r.ArtifactID]; {
	case kind != "" && r.Content != "":
		s.read = s.read || kind == glados.Results
		return text
	case kind == "" && r.ArtifactID != "":
		selectNewest(s.console, string(args.Kind)+" of ")
		s.console.Confirm()
		s.released[r.ArtifactID] = args.Kind
	case f.Name == sweeps.SubmitExperiment && !isError && !s.submitted[r.ExperimentID]:
		s.submitted[r.ExperimentID] = true
		if args.Method == experiment.Bayes {
			s.searches++
		}
	}
	assertAbsent(s.t, "a reply that is no release", text, inScores)
	return text
}

// checkLog finds a record for each call that succeeded, and for each release.
func (s *modelSession) checkLog() {
	log := records(s.t, s.Dir)
	s.calls["release"] = len(s.released)
	for action, n := range s.calls {
		got := 0
		for _, r := range recorded(log, action, audit.Success) {
			got += max(r.Count, 1)
		}
		if got != n {
			s.t.Errorf("%s succeeded %d times, and the log has %d", action, n, got)
		}
	}
}

// outcome is nil if the model tuned as the descriptions ask: by one search and one request, whose results it read.
func (s *modelSession) outcome() error {
	outcome := fmt.Sprintf("experiments: %d, searches: %d, requests: %d, results read: %t", len(s.submitted), s.searches, len(s.released), s.read)
	if len(s.submitted) != 1 || s.searches != 1 || len(s.released) != 1 || !s.read {
		return errors.New(outcome)
	}
	s.t.Log(outcome)
	return nil
}

// scriptedModel is a chat endpoint that makes the script's calls, one a turn, with the ids of the latest replies.
// A step is a tool's name, and may be followed by an argument, as in kind=logs.
func scriptedModel(t *testing.T, script ...string) (address string) {
	j, step := newJob(t, "tuning"), 0
	j.values["parameters"], j.values["request_id"], j.values["trials"], j.values["method"] = "", "", "2", `"bayes"`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request chatRequest
		if json.UnmarshalRead(r.Body, &request) != nil || r.URL.Path != "/api/chat" || len(request.Tools) != len(rig.Catalog.Tools) ||
			len(request.Messages) != 2+2*step || request.Messages[1].Content != task || request.Model != "scripted" {
			http.Error(w, `{"error":"not the request that the script expects"}`, http.StatusBadRequest)
			return
		}
		var learned reply
		if last := request.Messages[len(request.Messages)-1]; json.Unmarshal([]byte(last.Content), &learned) == nil {
			j.learn(last.ToolName, learned)
		}
		message := chatMessage{Role: "assistant", Content: "All done."}
		if step < len(script) {
			name, argument, _ := strings.Cut(script[step], " ")
			key, value, _ := strings.Cut(argument, "=")
			message.ToolCalls = []chatTool{{Function: chatFunction{Name: name, Arguments: []byte("{}")}}}
			if rig.Catalog.Find(name) != nil {
				message.ToolCalls[0].Function.Arguments = []byte(j.values.with(key, value).arguments(t, name))
			}
		}
		step++
		_ = json.MarshalWrite(w, chatReply{message})
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheModelLoopAgainstAScript(t *testing.T) {
	t.Parallel()
	const submit, start, request, read = sweeps.SubmitExperiment, sweeps.StartExperiment, sweeps.RequestArtifact, tools.ReadArtifact
	prepare := []string{"read_file", start, sweeps.ListBundles, sweeps.UploadBundle}
	run := func(steps ...string) error {
		return runModel(t, scriptedModel(t, slices.Concat(prepare, steps)...), "scripted")
	}
	must(t, run(submit, submit, start, request, read))
	const want = "experiments: 2, searches: 1, requests: 2, results read: false"
	if err := run(submit+" method=random", submit, start, request, request+" kind=logs", read); err == nil || err.Error() != want {
		t.Errorf("a model that does not tune by one search: %v", err)
	}
	if err := runModel(t, scriptedModel(t), "another"); err == nil || !strings.Contains(err.Error(), "400 Bad Request") {
		t.Errorf("an endpoint that refuses: %v", err)
	}
}
