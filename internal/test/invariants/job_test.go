package invariants

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// caller makes a tool call, as testkit.Agent's Call does.
type caller func(tool, arguments string) (text string, isError bool)

// reply holds the fields of any tool's reply that these tests read.
type reply struct {
	testkit.Page
	ExperimentID string               `json:"experiment_id"`
	Status       glados.Status        `json:"status"`
	Bundles      []sweeps.BundleEntry `json:"bundles"`
}

func decode[T any](t *testing.T, text string) (out T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &out))
	return out
}

// values holds each argument's JSON by its name. An empty one is left out.
type values map[string]string

// defaultValues has every argument of the catalog. One that a tool takes in a way of its own is under "tool.argument" too.
func defaultValues(name string) values {
	return values{
		"bundle_id": `"none"`, "experiment_id": strconv.Quote(strings.Repeat("0", 24)), "artifact_id": `"none"`,
		"name": strconv.Quote(name), "request_id": strconv.Quote(name), "tags": `["proof"]`, "parameters": `[{"name":"x","max":"2"}]`,
		"kind": `"results"`, "reason": `"to see"`, "cursor": "", "node": "", "wait_seconds": "",
		"method": `"grid"`, "trials": "", "metric": "", "goal": "", "repeat_over": "", "build_on": "", "seed": "1",
		"resource_id": `"none"`, "what": `"listing"`, "file_id": "", "job_id": `"none"`, "action": `"create"`, "edits": `[{"new":"text"}]`,
		"start_job.action": `"run"`, "start_job.parameters": `[{"name":"x","value":"2"}]`,
	}
}

// with is a copy of v in which one argument is the given string.
func (v values) with(name, text string) values {
	v = maps.Clone(v)
	v[name] = strconv.Quote(text)
	return v
}

// named is a copy of v for another experiment.
func (v values) named(name string) values { return v.with("name", name).with("request_id", name) }

// text is an argument that is a plain string.
func (v values) text(name string) string { return strings.Trim(v[name], `"`) }

// arguments gives a call every argument that its tool takes.
func (v values) arguments(t *testing.T, name string) string {
	t.Helper()
	tool := rig.Catalog.Find(name)
	var members []string
	for _, f := range tool.Fields {
		value, known := v[f.Name]
		if own, differs := v[name+"."+f.Name]; differs && value == defaultValues("")[f.Name] {
			value = own
		}
		if !known {
			t.Fatalf("%s takes %s, which is new: give it a value in defaultValues", tool.Name, f.Name)
		}
		if value != "" {
			members = append(members, fmt.Sprintf("%q:%s", f.Name, value))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

// job is one pass through the catalog, whose order is that of the main job: each
// tool is called with the ids that the earlier ones gave. A call may fail, and the job goes on.
type job struct {
	t      *testing.T
	name   string
	values values
	// started, if set, is called between a start and the next call.
	started func(experimentID string)

	completed bool
	artifacts map[glados.Kind]string
}

func newJob(t *testing.T, name string) *job {
	return &job{t: t, name: name, values: defaultValues(name), artifacts: map[glados.Kind]string{}}
}

// allKinds ends with the results, which so become the newest item in the console.
var allKinds = []glados.Kind{glados.Archive, glados.Logs, glados.Results}

// run calls every tool, and reports whether the experiment ran, and its outputs are now held.
func (j *job) run(call caller) bool {
	j.t.Helper()
	for _, tool := range rig.Catalog.Tools {
		if tool.Name != sweeps.RequestArtifact {
			j.step(call, tool.Name)
			continue
		}
		for _, kind := range allKinds {
			j.values = j.values.with("kind", string(kind))
			if id := j.step(call, tool.Name).ArtifactID; id != "" {
				j.artifacts[kind] = id
			}
		}
	}
	return j.completed && len(j.artifacts) == len(allKinds)
}

func (j *job) step(call caller, tool string) (r reply) {
	j.t.Helper()
	text, isError := call(tool, j.values.arguments(j.t, tool))
	if isError {
		return r
	}
	r = decode[reply](j.t, text)
	j.learn(tool, r)
	return r
}

func (j *job) learn(tool string, r reply) {
	switch tool {
	case sweeps.ListBundles:
		j.values = j.values.with("bundle_id", r.Bundles[0].ID)
	case sweeps.SubmitExperiment:
		j.values = j.values.with("experiment_id", r.ExperimentID)
	case sweeps.StartExperiment:
		if j.values["wait_seconds"] = "40"; j.started != nil {
			j.started(r.ExperimentID)
		}
	case sweeps.GetExperiment:
		j.completed = r.Status == glados.Completed
	case sweeps.RequestArtifact:
		j.values = j.values.with("artifact_id", r.ArtifactID)
		j.values["wait_seconds"] = ""
	}
}

// callAll calls every tool once with these values, whatever comes of it. The bundle's files are the resource.
func (v values) callAll(t *testing.T, call caller) {
	t.Helper()
	v = v.with("resource_id", v.text("bundle_id"))
	for _, tool := range rig.Catalog.Tools {
		call(tool.Name, v.arguments(t, tool.Name))
	}
}

// newJob is a job that waits for its run to end without a tool call, so that no reply depends on timing.
func (s *testEnv) newJob(name string) *job {
	j := newJob(s.t, name)
	switch {
	case s.deployment != nil:
		j.started = func(id string) {
			testkit.Eventually(s.t, "the run to end", func() bool { return !s.deployment.Backend.HasJob(id) })
		}
	case s.kind == sweeps.Stock:
		j.started = func(string) { s.stock.Settle() }
	}
	return j
}
