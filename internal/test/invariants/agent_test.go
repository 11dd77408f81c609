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
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

var (
	modelName = flag.String("model", "", "the Ollama model for TestALocalModelDoesTheJob")
	ollamaURL = flag.String("ollama", "", "the `URL` of its Ollama")
)

const (
	task     = "Run AddNums and fetch its results, logs and archive."
	maxTurns = 40
	// inSums is in AddNums' results, and nowhere else that an agent is given.
	inSums = testkit.Needle("Addition,Subtraction")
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
	calls    map[string]int         // those that succeeded, by tool
	released map[string]glados.Kind // by artifact_id
	fetched  map[glados.Kind]bool
}

// runModel lets the model work until it calls no more tools. The error says what the model left undone; a fault of ours fails the test.
func runModel(t *testing.T, address, name string) error {
	env := newTestEnv(t, newBackend(t, sweeps.Embedded, nil))
	e := &consoleEnv{env, env.console(env.options(markedAddNums(t), highLimits)...), env.agent("model")}
	s := modelSession{e, map[string]int{}, map[string]glados.Kind{}, map[glados.Kind]bool{}}
	request := chatRequest{Model: name, Tools: s.listTools(), Options: chatOptions{Context: contextTokens}, Messages: []chatMessage{
		{Role: "system", Content: e.agent.Session.InitializeResult().Instructions}, {Role: "user", Content: task},
	}}
	for range maxTurns {
		message, err := chat(t.Context(), address, request)
		if err != nil {
			return err
		}
		if len(message.ToolCalls) == 0 {
			break
		}
		request.Messages = append(request.Messages, message)
		for _, call := range message.ToolCalls {
			request.Messages = append(request.Messages, chatMessage{Role: "tool", ToolName: call.Function.Name, Content: s.call(call.Function)})
		}
	}
	e.finish()
	s.checkLog()
	return s.missingSteps()
}

func markedAddNums(t *testing.T) string {
	dir := t.TempDir()
	must(t, examples.Write(dir))
	source := filepath.Join(dir, "addnums")
	program := filepath.Join(source, "add_nums.py")
	writeFile(t, program, readFile(t, program)+"# "+string(inProgram)+"\n")
	writeFile(t, filepath.Join(source, string(inBundle)), "data")
	return source
}

// listTools is the gateway's own list of tools.
func (s modelSession) listTools() (offered []chatTool) {
	for tool, err := range s.agent.Session.Tools(s.t.Context(), nil) {
		must(s.t, err)
		schema, err := json.Marshal(tool.InputSchema)
		must(s.t, err)
		offered = append(offered, chatTool{"function", chatFunction{Name: tool.Name, Description: tool.Description, Parameters: schema}})
	}
	return offered
}

func (s modelSession) call(f chatFunction) string {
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
	switch kind := s.released[r.ArtifactID]; {
	case kind != "" && r.Content != "":
		s.fetched[kind] = true
		return text
	case kind == "" && r.ArtifactID != "":
		kind = decode[struct {
			Kind glados.Kind `json:"kind"`
		}](s.t, string(f.Arguments)).Kind
		selectNewest(s.console, string(kind)+" of ")
		s.console.Confirm()
		s.released[r.ArtifactID] = kind
	}
	assertAbsent(s.t, "a reply that is no release", text, inSums, inArchive)
	return text
}

// checkLog finds a record for each call that succeeded, and for each release.
func (s modelSession) checkLog() {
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

func (s modelSession) missingSteps() (err error) {
	for _, tool := range mainJob {
		if s.calls[tool] == 0 {
			err = errors.Join(err, fmt.Errorf("the model made no %s", tool))
		}
	}
	for _, kind := range allKinds {
		if !s.fetched[kind] {
			err = errors.Join(err, fmt.Errorf("the model never read the %s", kind))
		}
	}
	return err
}

// scriptedModel is a chat endpoint that makes the script's calls, one a turn, with the ids of the latest replies.
// A step is a tool's name, and may be followed by a kind.
func scriptedModel(t *testing.T, script ...string) (address string) {
	j, step := newJob(t, "sums"), 0
	j.values["parameters"] = `[{"name":"x","max":"2"},{"name":"y","max":"2"}]`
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
			name, kind, _ := strings.Cut(script[step], " ")
			message.ToolCalls = []chatTool{{Function: chatFunction{Name: name, Arguments: []byte("{}")}}}
			if rig.Catalog.Find(name) != nil {
				message.ToolCalls[0].Function.Arguments = []byte(j.values.with("kind", kind).arguments(t, name))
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
	script := []string{"read_file", sweeps.StartExperiment, sweeps.ListBundles, sweeps.UploadBundle, sweeps.SubmitExperiment, sweeps.StartExperiment, sweeps.GetExperiment}
	for _, kind := range allKinds {
		script = slices.Concat(script, []string{sweeps.RequestArtifact + " " + string(kind), tools.ReadArtifact})
	}
	must(t, runModel(t, scriptedModel(t, script...), "scripted"))
	if err := runModel(t, scriptedModel(t, script[:len(script)-1]...), "scripted"); err == nil || err.Error() != "the model never read the results" {
		t.Errorf("a model that only says that it is done: %v", err)
	}
	if err := runModel(t, scriptedModel(t), "another"); err == nil || !strings.Contains(err.Error(), "400 Bad Request") {
		t.Errorf("an endpoint that refuses: %v", err)
	}
}
