package invariants

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// model is what an agent and the operator have been told. It makes random
// calls, and checks each reply against that. verify_test.go has what it checks after a restart.
type model struct {
	t    *testing.T
	home testkit.Home
	*backend
	random *rand.Rand
	call   caller
	trace  []string
	faults chan networkFault // the faults of the next requests; nil lets one pass

	bundleID     string
	uploaded     bool
	requests     []string          // every request_id tried, which is also its experiment's name
	submitted    map[string]string // request_id to experiment_id
	started      map[string]bool
	maybeStopped map[string]bool // a cancel or a delete may have reached it
	artifacts    map[string]*artifact
	order        []string       // the artifacts' ids, oldest first
	passed       map[string]int // calls that succeeded, by tool
	contents     int            // replies that had content
}

type artifact struct {
	state   handoff.State
	content string // what the operator confirmed
}

// The model's experiment, which defaultValues narrows to two trials. A shell runs it quickly; stock GLADOS is given the outputs instead.
var (
	modelManifest = rig.Manifest + "experimentExecutable: run.sh\n"
	modelProgram  = "#!/bin/sh\nprintf 'value\\n" + string(inResults) + "\\n' > out.csv\n"
	modelResults  = fmt.Sprintf("Experiment Run,value,x\n0,%[1]s,1\n1,%[1]s,2\n", inResults)
)

func newModel(t *testing.T, home testkit.Home, b *backend, seed uint64) *model {
	m := &model{
		t: t, home: home, backend: b, random: rand.New(rand.NewPCG(seed, 0)),
		submitted: map[string]string{}, started: map[string]bool{}, maybeStopped: map[string]bool{}, artifacts: map[string]*artifact{}, passed: map[string]int{},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d; the last steps:\n%s", seed, strings.Join(m.trace[max(len(m.trace)-40, 0):], "\n"))
		}
	})
	m.watchServer()
	return m
}

func (m *model) tracef(format string, values ...any) {
	m.trace = append(m.trace, fmt.Sprintf("%.300s", fmt.Sprintf(format, values...)))
}

// recent picks one of the list's last few, or else the fallback.
func (m *model) recent(list []string, fallback string) string {
	if len(list) == 0 {
		return fallback
	}
	return list[len(list)-1-m.random.IntN(min(len(list), 4))]
}

func pick[T any](m *model, list []T) T { return list[m.random.IntN(len(list))] }

// newRequest gives the values of a submit that was never tried.
func (m *model) newRequest() values {
	m.requests = append(m.requests, fmt.Sprint("request", len(m.requests)))
	return m.valuesOf(m.requests[len(m.requests)-1])
}

func (m *model) valuesOf(request string) values {
	v := defaultValues(request).with("bundle_id", m.bundleID)
	if id := m.submitted[request]; id != "" {
		v = v.with("experiment_id", id)
	}
	return v
}

// randomCall calls any tool, those of the main job more often than the others.
func (m *model) randomCall() {
	tool := pick(m, rig.Catalog.Tools).Name
	if m.random.IntN(3) > 0 {
		tool = pick(m, []string{sweeps.SubmitExperiment, sweeps.StartExperiment, sweeps.RequestArtifact, tools.ReadArtifact})
	}
	if !m.uploaded && m.random.IntN(2) == 0 {
		tool = sweeps.UploadBundle
	}
	v := m.valuesOf(m.recent(m.requests, "none")).with("kind", string(pick(m, allKinds)))
	switch {
	case tool == sweeps.SubmitExperiment && (m.requests == nil || m.random.IntN(3) == 0):
		v = m.newRequest()
	case tool == tools.ReadArtifact && m.order != nil:
		v = v.with("artifact_id", pick(m, m.order))
	case tool == sweeps.RequestArtifact && m.started[v.text("experiment_id")] && m.random.IntN(2) == 0:
		m.finishRun(v)
	}
	m.do(tool, v)
}

// do makes a call, and learns from its reply.
func (m *model) do(tool string, v values) (r reply, passed bool) {
	m.t.Helper()
	arguments := v.arguments(m.t, tool)
	text, isError := m.call(tool, arguments)
	m.tracef("%s %s: %s", tool, arguments, text)
	code, _, _ := strings.Cut(text, ":")
	if rig.Catalog.Find(tool).Destructive && code != string(tools.ApprovalRequired) {
		m.maybeStopped[v.text("experiment_id")] = true
	}
	if tool != tools.ReadArtifact || isError {
		assertAbsent(m.t, "a reply of "+tool, text, inResults)
	}
	if isError {
		if lost := tool == tools.ReadArtifact && m.artifacts[v.text("artifact_id")] != nil && code == string(tools.NotFound); lost || code == string(tools.Internal) {
			m.t.Fatalf("%s %s: %s", tool, arguments, text)
		}
		return r, false
	}
	m.passed[tool]++
	r = decode[reply](m.t, text)
	m.learn(tool, v, r)
	return r, true
}

func (m *model) learn(tool string, v values, r reply) {
	m.t.Helper()
	switch tool {
	case sweeps.UploadBundle:
		m.uploaded = true
	case sweeps.SubmitExperiment:
		request := v.text("request_id")
		if earlier := m.submitted[request]; earlier != "" && earlier != r.ExperimentID {
			m.t.Fatalf("%s made both %s and %s", request, earlier, r.ExperimentID)
		}
		m.submitted[request] = r.ExperimentID
	case sweeps.StartExperiment:
		m.started[r.ExperimentID] = true
	case sweeps.RequestArtifact:
		if m.artifacts[r.ArtifactID] == nil {
			m.decide(r.ArtifactID, handoff.Held, "")
		}
	case tools.ReadArtifact:
		if a := m.artifacts[r.ArtifactID]; r.State != string(a.state) || r.Content != a.content {
			m.t.Fatalf("the agent read %+v, and the operator had decided %+v", r.Page, *a)
		}
		if r.Content != "" {
			m.contents++
		}
	}
}

func (m *model) decide(id string, state handoff.State, content string) {
	if _, known := m.artifacts[id]; !known {
		m.order = append(m.order, id)
	}
	m.artifacts[id] = &artifact{state, content}
}

// finishRun waits for a started experiment to end.
func (m *model) finishRun(v values) glados.Status {
	m.t.Helper()
	if m.kind == sweeps.Stock {
		m.stock.Settle()
	}
	v = maps.Clone(v)
	v["wait_seconds"] = "40"
	r, _ := m.do(sweeps.GetExperiment, v)
	return r.Status
}
