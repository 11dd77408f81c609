package facade_test

import (
	"crypto/ed25519"
	"errors"
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	// These tests mostly wait for syncs and stand-ins, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0))))
	debug.SetGCPercent(400) // a quarter of their time went to collecting a small heap
	os.Exit(m.Run())
}

// Formats of the commonest arguments.
const (
	ofBundle     = `{"bundle_id":%q}`
	ofExperiment = `{"experiment_id":%q}`
	ofArtifact   = `{"artifact_id":%q}`
	ofSubmit     = `{"bundle_id":%q,"name":%q}`
	ofRequest    = `{"experiment_id":%q,"kind":%q}`
	ofWait       = `{"experiment_id":%q,"wait_seconds":45}`
)

// scene is a broker with one staged bundle and one unpaired agent, ada.
type scene struct {
	*rig.Rig
	ada    *rig.Agent
	bundle string
	stock  *stocktest.Server // nil unless logged in to it
}

// onEngine sets a scene on the embedded engine. Like the others, it makes the test parallel.
func onEngine(t *testing.T) *scene {
	t.Parallel()
	r := rig.New(t)
	return &scene{Rig: r, ada: r.Agent("ada"), bundle: r.Stage(rig.Manifest, rig.Program)}
}

// onStock sets a scene on a stock GLADOS whose runs end at once.
func onStock(t *testing.T) *scene {
	s := onEngine(t)
	s.stock = s.Stock()
	s.stock.Supply(stocktest.Outputs{
		glados.Results: stocktest.Bytes(rig.Results), glados.Logs: stocktest.Bytes("a log\n"), glados.Archive: stocktest.Bytes("PK"),
	})
	return s
}

// finished adds to stock GLADOS an experiment that ended with these results.
func (s *scene) finished(results string) string {
	return s.stock.Add(stocktest.Experiment{
		Experiment: glados.Experiment{Name: "from the web"}, Outputs: stocktest.Outputs{glados.Results: stocktest.Bytes(results)},
	})
}

// held has the agent request such results.
func (s *scene) held(a *rig.Agent, results string) string {
	return a.Request(s.finished(results), view.Results)
}

// released has the agent request such results, and be given them whole.
func (s *scene) released(a *rig.Agent, results string) string {
	id := s.held(a, results)
	s.Release(id, view.Spec{})
	return id
}

func (s *scene) state(a *rig.Agent, artifactID string) string {
	s.Helper()
	return a.Call(tools.ReadArtifact, ofArtifact, artifactID).State
}

func (s *scene) limit(edit func(*policy.Limits)) {
	s.Helper()
	s.Policy(func(p *policy.Policy) { edit(&p.Limits) })
}

func (s *scene) control() { s.Policy(func(p *policy.Policy) { p.Preset = policy.Controlled }) }

// approve confirms the newest approval.
func (s *scene) approve() {
	s.Helper()
	s.Confirm(s.Gate.Queue.Open(s.Item(facade.ApprovalItem).ID))
}

// pair pairs a name from the console, and returns a caller that has proved its key.
func (s *scene) pair(name string) *rig.Agent {
	s.Helper()
	s.Confirm(s.Gate.Queue.Pair(name))
	key, err := keys.LoadAgentKey(s.Dir.AgentKey(name))
	s.Must(err)
	a := s.Agent(name)
	a.Key = key.Public().(ed25519.PublicKey)
	return a
}

func (s *scene) queued(kind facade.ItemKind) []facade.Item {
	return slices.DeleteFunc(s.Gate.Queue.Items(), func(item facade.Item) bool { return item.Kind != kind })
}

// records returns the recent audit records of an action.
func (s *scene) records(action string) []audit.Record {
	return slices.DeleteFunc(s.Gate.Recent(500), func(r audit.Record) bool { return r.Action != action })
}

func (s *scene) lastRecord(action string) audit.Record {
	s.Helper()
	records := s.records(action)
	if len(records) == 0 {
		s.Fatalf("no record of %s", action)
	}
	return records[len(records)-1]
}

func (s *scene) access(a *rig.Agent) tools.Access {
	return decoded[tools.Access](s, a.Call(tools.GetAccess, ""))
}

func (s *scene) activity(a *rig.Agent) tools.Activity {
	return decoded[tools.Activity](s, a.Call(tools.ListActivity, ""))
}

// sample prepares a call of the tool that can succeed, and returns its arguments.
func (s *scene) sample(tool tools.Tool) string {
	s.Helper()
	if arguments := s.sampleForResources(tool.Name); arguments != "" {
		return arguments
	}
	arguments := map[string]string{}
	for _, f := range tool.Fields {
		if !f.Optional {
			arguments[f.Name] = s.sampleOf(tool.Name, f.Name)
		}
	}
	if tool.Name == sweeps.UpdateExperiment {
		arguments["name"] = "renamed"
	}
	return string(tools.Encode(arguments))
}

func (s *scene) sampleOf(tool, field string) string {
	s.Helper()
	switch {
	case field == "bundle_id" && tool != sweeps.UploadBundle:
		s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
		return s.bundle
	case field == "experiment_id" && tool == sweeps.RequestArtifact:
		return s.ada.Run(s.bundle, "sample")
	case field == "experiment_id":
		return s.ada.Submit(s.bundle, "sample")
	case field == "artifact_id":
		return s.ada.Request(s.ada.Run(s.bundle, "sample"), view.Results)
	}
	value, known := map[string]string{"bundle_id": s.bundle, "name": "sample", "kind": "results"}[field]
	if !known {
		s.Fatalf("give the argument %s a sample", field)
	}
	return value
}

// grantAll lets ada do anything without approval.
func (s *scene) grantAll() {
	s.Must(s.Gate.Agents.Grant("ada", policy.Capabilities, time.Hour, passphrase))
}

// eachTool runs a subtest for each tool of the catalog that keep takes.
func eachTool(t *testing.T, keep func(tools.Tool) bool, test func(*testing.T, tools.Tool)) {
	t.Parallel()
	for _, tool := range rig.Catalog.Tools {
		if keep(tool) {
			t.Run(tool.Name, func(t *testing.T) { test(t, tool) })
		}
	}
}

func anyTool(tools.Tool) bool        { return true }
func serverBacked(t tools.Tool) bool { return t.Route != "" }
func mutating(t tools.Tool) bool     { return !t.ReadOnly }

// each runs a subtest for each case.
func each[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, Case)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

func decoded[T any](tb testing.TB, reply rig.Reply) (v T) {
	tb.Helper()
	if err := json.Unmarshal(reply.JSON, &v, json.RejectUnknownMembers(true)); err != nil {
		tb.Fatalf("%s: %v", reply.JSON, err)
	}
	return v
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(tb testing.TB, text, part string) {
	tb.Helper()
	if !strings.Contains(text, part) {
		tb.Fatalf("%q lacks %q", text, part)
	}
}

func lacks(tb testing.TB, text, part string) {
	tb.Helper()
	if strings.Contains(text, part) {
		tb.Fatalf("%q holds %q", text, part)
	}
}

// fails wants an error with those words.
func fails(tb testing.TB, err error, words string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		tb.Fatalf("got the error %v, want %q", err, words)
	}
}

// outcome is a call's failure code, or "ok".
func outcome(_ rig.Reply, failure *tools.Failure) tools.Code {
	if failure != nil {
		return failure.Code
	}
	return "ok"
}

// later makes a call in the background, and returns the function that waits for its outcome.
func later(a *rig.Agent, tool, format string, values ...any) func() tools.Code {
	done := make(chan tools.Code, 1)
	go func() { done <- outcome(a.Try(tool, format, values...)) }()
	return func() tools.Code { return <-done }
}

// stall holds up the answer to the route's next request, and returns once start has led to one.
func (s *scene) stall(route string, start func()) (release func()) {
	before := len(s.stock.Requests(route))
	release = s.stock.Stall(route, 1)
	start()
	testkit.Eventually(s, "a request to "+route, func() bool { return len(s.stock.Requests(route)) > before })
	return release
}

var passphrase = keys.NewSecret(testkit.Passphrase)

var notOnStock = []string{sweeps.UpdateExperiment, sweeps.CancelExperiment, sweeps.DeleteExperiment}

// onOurs sets a scene on a stand-in that also has the routes of glados-agent server.
func onOurs(t *testing.T) (*scene, *stocktest.Server) {
	s := onStock(t)
	s.stock.Set(stocktest.Extended, true)
	s.loginAs(stocktest.Token)
	return s, s.stock
}

// onServerFor sets a scene on stock GLADOS if it has the tool's route, and else on ours.
func onServerFor(t *testing.T, tool tools.Tool) (*scene, *stocktest.Server) {
	if slices.Contains(notOnStock, tool.Name) {
		s, standIn := onOurs(t)
		s.grantAll()
		return s, standIn
	}
	s := onStock(t)
	return s, s.stock
}

// routeOf is the path of the request that the tool's sample makes.
func routeOf(tool tools.Tool) string {
	if tool.Name == sweeps.StartExperiment {
		return glados.RouteStart
	}
	first, _, _ := strings.Cut(tool.Route, ",")
	return "/api/cli/" + first
}

// complete makes a call, and waits for the download that follows it, if it holds an artifact.
func (s *scene) complete(tool, arguments string) (rig.Reply, *tools.Failure) {
	s.Helper()
	reply, failure := s.ada.Try(tool, "%s", arguments)
	if tool == sweeps.RequestArtifact && failure == nil {
		s.Await(reply.ArtifactID)
	}
	return reply, failure
}

// mustComplete is complete for a call that must succeed.
func (s *scene) mustComplete(tool, arguments string) rig.Reply {
	s.Helper()
	reply, failure := s.complete(tool, arguments)
	equal(s, tool, outcome(reply, failure), "ok")
	return reply
}

// prune deletes what is older than age, but lets change run between the count and the deletion.
func (s *scene) prune(age time.Duration, change func(artifacts, experiments []string)) {
	s.Helper()
	cutoff := s.Gate.Now().Add(-age)
	artifacts, _ := s.Gate.Artifacts.OlderThan(cutoff)
	experiments := s.Sweeps.Experiments.OlderThan(cutoff)
	if change != nil {
		change(artifacts, experiments)
	}
	s.Must(errors.Join(s.Gate.Artifacts.Prune(cutoff, artifacts), s.Sweeps.Experiments.Prune(s.Context(), cutoff, experiments)))
}
