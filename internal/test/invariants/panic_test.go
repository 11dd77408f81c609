package invariants

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/invariants/hooked"
	"glados-agent/internal/test/testkit"
)

// moment is when a stage's panic is injected.
type moment int

const (
	eachCall   moment = iota // anew for every tool that reaches the stage
	inRun                    // once, before the job
	inDownload               // once, before the results are requested
	inReview                 // once, before the operator opens the artifact
	inDiff                   // as inReview, with an earlier release to compare with
	inRender                 // once, before the operator asks to release it
	inRelease                // as inRender, and the token is typed
)

// stage is a place where a panic is forced.
type stage struct {
	name  string
	point hooked.Point
	when  moment
	only  []sweeps.ServerKind // all if nil
}

var (
	onEngine = []sweeps.ServerKind{sweeps.Embedded}
	onServer = []sweeps.ServerKind{sweeps.Extended}
	onRemote = []sweeps.ServerKind{sweeps.Stock, sweeps.Extended}
)

// panicReport begins all that may be said of a panic: its place.
const panicReport = "panic at "

var stages = []stage{
	{"identify", "facade:Agents.identify", eachCall, nil},
	{"validate", "facade/tools:Tool.Parse", eachCall, nil},
	{"authorize", "facade:Dispatcher.authorize", eachCall, nil},
	{"intent", "facade:recorder.intent", eachCall, nil},
	{"request", "internal/glados:Client.attempt", eachCall, onRemote},
	{"engine_change", "internal/engine:Engine.mutate", eachCall, onEngine},
	{"project", "facade/sweeps:project", eachCall, nil},
	{"hold", "handoff:Store.Add", eachCall, nil},
	{"seal", fillPoint, inDownload, nil},
	{"outcome", "facade:recorder.outcome", eachCall, nil},
	{"handler", "internal/server:handler.run", eachCall, onServer},
	{"handler_reply", "internal/server:writeJSON", eachCall, onServer},
	{"server_download", "internal/server/mongostore:download.Read", inDownload, onServer},
	{"engine_output", "internal/engine:outputs.each", inDownload, onEngine},
	{"engine_trial", "internal/engine:readResultFile", inRun, onEngine},
	{"inspect", "handoff:Store.Inspect", inDownload, nil},
	{"review", "facade:Artifacts.Review", inReview, nil},
	{"diff", "handoff/view:diffSide.digest", inDiff, onEngine},
	{"draw", "tui:reviewPage.render", inReview, onEngine},
	{"render", "handoff/view:Render", inRender, nil},
	{"release", "handoff:Store.Release", inRelease, nil},
}

func TestAPanicAtAnyStageLeaksNothing(t *testing.T) {
	forEachBackend(t, allBackends, func(t *testing.T, kind sweeps.ServerKind) {
		// Starting glados-agent server is slow, so its stages share one, and run in sequence.
		var shared *backend
		if kind == sweeps.Extended {
			shared = newBackend(t, kind, new(newFailpoints(t)))
		}
		for _, s := range stages {
			if s.only == nil || slices.Contains(s.only, kind) {
				t.Run(s.name, func(t *testing.T) {
					b := shared
					if b == nil {
						t.Parallel()
						b = newBackend(t, kind, new(newFailpoints(t)))
					}
					defer b.failpoints.Clear(s.point)
					newConsoleEnv(t, b).jobWithPanic(s)
				})
			}
		}
	})
}

// jobWithPanic has the whole job done in spite of the stage's panic, whose value is all the markers.
func (e *consoleEnv) jobWithPanic(s stage) {
	inject := func() { e.failpoints.Set(s.point, fmt.Sprint(e.markers())) }
	call, panicked := caller(e.agent.Call), map[string]bool{}
	switch s.when {
	case eachCall:
		call = e.panicOnceInEach(s.point, inject, panicked)
	case inRun:
		inject()
		e.runUntilHeld(call) // the panic fails this run, which the agent is not told
	case inDownload:
		call = e.panicInDownload(inject)
	}
	j := e.runUntilHeld(call)
	if s.when == inRun || s.when == inDownload {
		testkit.Eventually(e.t, "the panic", func() bool { return e.failpoints.Fired(s.point) })
	}
	selectNewest(e.console, "results of "+j.name)
	e.fetchIfMissing(j)
	if s.when == inDiff {
		e.console.Confirm()
		e.agent.Request(j.values.text("experiment_id"), string(glados.Results), "")
		selectNewest(e.console, "results of "+j.name)
	}
	if s.when >= inReview {
		inject()
		e.reviewUntilPanic(s.when)
		selectNewest(e.console, "results of "+j.name)
	}
	if s.when == eachCall && len(panicked) == 0 {
		e.t.Errorf("the job never reached %s", s.point)
	}
	e.console.Confirm()
	e.read(j)
	e.finish()
	inBroker := s.when == eachCall && !slices.Equal(s.only, onServer) || s.when == inDownload && s.only == nil
	if inBroker && !strings.Contains(readFile(e.t, logPath(e.Dir)), panicReport) {
		e.t.Error("the audit log does not show the panic")
	}
}

// panicOnceInEach injects the panic before each tool's calls until one has met it, and repeats that call.
func (e *consoleEnv) panicOnceInEach(point hooked.Point, inject func(), panicked map[string]bool) caller {
	return func(tool, arguments string) (string, bool) {
		if !panicked[tool] {
			inject()
			text, isError := e.agent.Call(tool, arguments)
			if !e.failpoints.Clear(point) {
				return text, isError
			}
			panicked[tool] = true
		}
		return e.agent.Call(tool, arguments)
	}
}

// panicInDownload injects the panic once the other outputs have arrived, so that the download of the results meets it.
func (e *consoleEnv) panicInDownload(inject func()) caller {
	return func(tool, arguments string) (string, bool) {
		if tool == sweeps.RequestArtifact && strings.Contains(arguments, `"kind":"results"`) {
			e.console.WaitFor("archive of ")
			e.console.WaitFor("logs of ")
			inject()
		}
		return e.agent.Call(tool, arguments)
	}
}

// fetchIfMissing has the operator fetch the chosen artifact, if a panic ended its download.
func (e *consoleEnv) fetchIfMissing(j *job) {
	if strings.Contains(selectedLine(e.console.Screen()), "✗ missing") {
		e.console.Press("enter")
		e.console.WaitFor("fetch it now")
		e.console.Press("f")
		e.console.WaitFor("fetched")
		e.console.WaitUntil("the artifact to arrive", func(screen string) bool { return !strings.Contains(selectedLine(screen), "✗ missing") })
		selectNewest(e.console, "results of "+j.name) // it has no row while it downloads, so the cursor may have moved
	}
}

// reviewUntilPanic goes from the queue as far towards a release as the stage lies, and once the console has reported the panic, back.
func (e *consoleEnv) reviewUntilPanic(when moment) {
	c := e.console
	switch when {
	case inReview:
		c.Press("enter")
	case inDiff:
		c.Press("enter")
		c.WaitFor("row 1/")
		c.Press("tab", "tab", "tab")
	case inRender:
		c.Press("r")
	default:
		c.Press("r")
		c.Type(c.Token() + "\r")
	}
	c.WaitFor(panicReport)
	if !strings.Contains(c.Screen(), "Audit stream") {
		c.Press("esc")
		c.WaitFor("Audit stream")
	}
}
