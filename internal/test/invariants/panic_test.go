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

// moment is when a stage's panic is ordered.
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
	onEachBackEnd(t, everyBackEnd, func(t *testing.T, kind sweeps.ServerKind) {
		// Starting glados-agent server is slow, so its stages share one, and take turns.
		var shared *backEnd
		if kind == sweeps.Extended {
			shared = newBackEnd(t, kind, new(newOrders(t)))
		}
		for _, s := range stages {
			if s.only == nil || slices.Contains(s.only, kind) {
				t.Run(s.name, func(t *testing.T) {
					b := shared
					if b == nil {
						t.Parallel()
						b = newBackEnd(t, kind, new(newOrders(t)))
					}
					defer b.orders.Withdraw(s.point)
					newDesk(t, b).jobWithPanic(s)
				})
			}
		}
	})
}

// jobWithPanic has the whole job done in spite of the stage's panic, whose value is all the markers.
func (d *desk) jobWithPanic(s stage) {
	order := func() { d.orders.Give(s.point, fmt.Sprint(d.markers())) }
	call, panicked := caller(d.agent.Call), map[string]bool{}
	switch s.when {
	case eachCall:
		call = d.panicOnceInEach(s.point, order, panicked)
	case inRun:
		order()
		d.hold(call) // the panic fails this run, which the agent is not told
	case inDownload:
		call = d.panicInDownload(order)
	}
	j := d.hold(call)
	if s.when == inRun || s.when == inDownload {
		testkit.Eventually(d.t, "the panic", func() bool { return d.orders.Taken(s.point) })
	}
	choose(d.console, "results of "+j.name)
	d.fetchIfMissing()
	if s.when == inDiff {
		d.console.Confirm()
		d.agent.Request(j.values.text("experiment_id"), string(glados.Results), "")
		choose(d.console, "results of "+j.name)
	}
	if s.when >= inReview {
		order()
		d.reviewUntilPanic(s.when)
		choose(d.console, "results of "+j.name)
	}
	if s.when == eachCall && len(panicked) == 0 {
		d.t.Errorf("the job never reached %s", s.point)
	}
	d.console.Confirm()
	d.read(j)
	d.finish()
	inBroker := s.when == eachCall && !slices.Equal(s.only, onServer) || s.when == inDownload && s.only == nil
	if inBroker && !strings.Contains(readFile(d.t, logPath(d.Dir)), panicReport) {
		d.t.Error("the audit log does not show the panic")
	}
}

// panicOnceInEach orders the panic before each tool's calls until one has met it, and repeats that call.
func (d *desk) panicOnceInEach(point hooked.Point, order func(), panicked map[string]bool) caller {
	return func(tool, arguments string) (string, bool) {
		if !panicked[tool] {
			order()
			text, isError := d.agent.Call(tool, arguments)
			if !d.orders.Withdraw(point) {
				return text, isError
			}
			panicked[tool] = true
		}
		return d.agent.Call(tool, arguments)
	}
}

// panicInDownload orders the panic once the other outputs have arrived, so that the download of the results meets it.
func (d *desk) panicInDownload(order func()) caller {
	return func(tool, arguments string) (string, bool) {
		if tool == sweeps.RequestArtifact && strings.Contains(arguments, `"kind":"results"`) {
			d.console.WaitFor("archive of ")
			d.console.WaitFor("logs of ")
			order()
		}
		return d.agent.Call(tool, arguments)
	}
}

// fetchIfMissing has the operator fetch the chosen artifact, if a panic ended its download.
func (d *desk) fetchIfMissing() {
	if strings.Contains(selectedLine(d.console.Screen()), "✗ missing") {
		d.console.Press("enter")
		d.console.WaitFor("fetch it now")
		d.console.Press("f")
		d.console.WaitFor("fetched")
		d.console.WaitUntil("the artifact to arrive", func(screen string) bool { return !strings.Contains(selectedLine(screen), "✗ missing") })
	}
}

// reviewUntilPanic goes from the queue as far towards a release as the stage lies, and once the console has reported the panic, back.
func (d *desk) reviewUntilPanic(when moment) {
	c := d.console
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
