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
	eachCall  moment = iota // anew for every tool that reaches the stage
	inRun                   // once, before the job
	inReview                // once, before the operator opens the artifact
	inDiff                  // as inReview, with an earlier release to compare with
	inRender                // once, before the operator asks to release it
	inRelease               // as inRender, and the token is typed
)

// stage is a place where a panic is forced.
type stage struct {
	name  string
	point hooked.Point
	when  moment
	only  []sweeps.ServerKind // all if nil
}

var (
	onEngine  = []sweeps.ServerKind{sweeps.Embedded}
	onServer  = []sweeps.ServerKind{sweeps.Extended}
	onHandler = []sweeps.ServerKind{sweeps.Embedded, sweeps.Extended}
)

// panicReport begins all that may be said of a panic: its place.
const panicReport = "panic at "

var stages = []stage{
	{"identify", "facade:Broker.identify", eachCall, nil},
	{"validate", "facade/tools:Tool.Parse", eachCall, nil},
	{"authorize", "facade:Broker.authorize", eachCall, nil},
	{"intent", "facade:Broker.recordIntent", eachCall, nil},
	{"request", "internal/glados:Client.attempt", eachCall, nil},
	{"project", "facade/tools:Project", eachCall, nil},
	{"seal", "handoff:Store.Fill", eachCall, nil},
	{"outcome", "facade:Broker.conclude", eachCall, nil},
	{"handler", "internal/server:handler.run", eachCall, onHandler},
	{"handler_reply", "internal/server:writeJSON", eachCall, onHandler},
	{"server_download", "internal/server/mongostore:download.Read", eachCall, onServer},
	{"engine_output", "internal/engine:outputs.each", eachCall, onEngine},
	{"engine_trial", "internal/engine:readResult", inRun, onEngine},
	{"inspect", "handoff:Store.Inspect", inRun, nil},
	{"review", "facade:Operator.Review", inReview, nil},
	{"diff", "handoff/view:diffSide.digest", inDiff, onEngine},
	{"draw", "tui:reviewPage.render", inReview, onEngine},
	{"render", "handoff/view:Render", inRender, nil},
	{"release", "handoff:Store.Release", inRelease, nil},
}

func TestAPanicAtAnyStageLeaksNothing(t *testing.T) {
	onEachBackEnd(t, everyBackEnd, func(t *testing.T, kind sweeps.ServerKind) {
		orders := newOrders(t)
		b := newBackEnd(t, kind, &orders)
		for _, s := range stages {
			if s.only == nil || slices.Contains(s.only, kind) {
				t.Run(s.name, func(t *testing.T) {
					defer orders.Withdraw(s.point)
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
	}
	j := d.hold(call)
	choose(d.console, "results of "+j.name)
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
	if s.when == inRun {
		testkit.Eventually(d.t, "the panic", func() bool { return d.orders.Taken(s.point) })
	}
	if s.when == eachCall && len(panicked) == 0 {
		d.t.Errorf("the job never reached %s", s.point)
	}
	d.console.Confirm()
	d.read(j)
	d.finish()
	if s.when == eachCall && s.only == nil && !strings.Contains(readFile(d.t, logPath(d.Dir)), panicReport) {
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
