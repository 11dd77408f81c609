package invariants

import (
	"flag"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/invariants/hook"
	"glados-agent/internal/test/invariants/hooked"
	"glados-agent/internal/test/testkit"
)

var kills = flag.Int("kills", 20, "how often to kill the facade at a random moment, over both back ends")

// victim is a headless facade that a model calls through a gateway, which outlives it.
type victim struct {
	*model
	site    *site
	process *testkit.Headless
	deaths  int
}

func newVictim(t *testing.T, kind sweeps.ServerKind, orders *hooked.Orders, seed uint64) *victim {
	s := newSite(t, newBackEnd(t, kind, orders))
	v := &victim{model: newModel(t, s.Home, s.backEnd, seed), site: s}
	v.process, v.call = s.headless(s.options(modelSource(t), roomy)...), s.agent("claude").Call
	v.verify()
	return v
}

// bury waits for the facade to die of SIGKILL.
func (v *victim) bury() {
	v.t.Helper()
	_ = v.process.Cmd.Wait()
	if status := v.process.Cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
		v.t.Fatalf("the facade ended with %v:\n%s", v.process.Cmd.ProcessState, &v.site.stderr)
	}
	v.deaths++
	v.note("killed")
}

// revive starts the facade again, and checks it against the model. Each death must show in the log as a gap.
func (v *victim) revive() {
	v.t.Helper()
	v.process = v.site.headless()
	testkit.Eventually(v.t, "the gateway to reconnect", func() bool {
		_, isError := v.call(tools.GetAccess, "")
		return !isError
	})
	v.verify()
	gaps := slices.DeleteFunc(records(v.t, v.home.Dir), func(r audit.Record) bool { return r.Action != audit.ActionDegraded })
	if len(gaps) != v.deaths {
		v.t.Fatalf("the log has %d gaps after %d kills", len(gaps), v.deaths)
	}
}

func TestKillsAtRandomMomentsKeepToTheModel(t *testing.T) {
	// A new home now and then keeps each check short.
	const killsPerHome = 25
	onEachBackEnd(t, crashBackEnds, func(t *testing.T, kind sweeps.ServerKind) {
		for seed, left := *firstSeed, *kills/len(crashBackEnds); left > 0; seed, left = seed+1, left-killsPerHome {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
				v := newVictim(t, kind, nil, seed)
				for v.deaths < min(left, killsPerHome) {
					v.callUntilKilled()
					if v.random.IntN(4) == 0 {
						v.attend()
					}
					v.revive()
				}
				v.checkRuns()
				t.Logf("%d kills; calls that passed: %v", v.deaths, v.passed)
			})
		}
	})
}

// callUntilKilled makes a few calls, and goes on making them while the kill comes.
func (v *victim) callUntilKilled() {
	for range v.random.IntN(20) {
		v.randomCall()
	}
	sent := make(chan struct{})
	time.AfterFunc(time.Duration(v.random.IntN(20_000))*time.Microsecond, func() {
		_ = v.process.Cmd.Process.Kill()
		close(sent)
	})
	for {
		select {
		case <-sent:
			v.bury()
			return
		default:
			v.randomCall()
		}
	}
}

// attend has the operator open the home between two headless runs, and work through some of the queue.
func (v *victim) attend() {
	r := inProcess(v.t, v.home)
	defer r.Close()
	for _, item := range r.Gate.Queue.Items() {
		// A request that the kill cut off may still be on its way to the server, so that nobody knows its fate yet.
		if item.Kind != sweeps.UnsettledItem {
			v.answer(r, item)
		}
	}
}

// killPoints lie between the steps of a mutation, in order.
func killPoints(kind sweeps.ServerKind) []hooked.Point {
	backend := hooked.Point("internal/glados:Client")
	if kind == sweeps.Embedded {
		backend = "internal/engine:Engine"
	}
	return []hooked.Point{
		"facade:recorder.intent",       // nothing is recorded
		"facade/sweeps:launcher.begin", // the intent is, but not yet the journal's entry
		backend + ".Upload",            // all is ready, and the request is not sent
		backend + ".Submit",
		backend + ".Start",
		"facade/sweeps:ledger.closeEntry", // the server has acted, and the entry is still there
		"handoff:Store.Add",               // an artifact is about to be held
		"facade:recorder.outcome",         // all is done but the last record
		fillPoint,                         // the artifact is held, and its download has begun
	}
}

// fillPoint is reached in the background, after request_artifact has answered.
const fillPoint = "handoff:Store.Fill"

func TestKillsBetweenTheJournalsSteps(t *testing.T) {
	onEachBackEnd(t, crashBackEnds, func(t *testing.T, kind sweeps.ServerKind) {
		for _, point := range killPoints(kind) {
			t.Run(string(point), func(t *testing.T) {
				t.Parallel()
				v := newVictim(t, kind, new(newOrders(t)), 0)
				for _, tool := range mainJob {
					v.killIn(tool, point)
				}
				if v.checkRuns(); v.deaths == 0 {
					t.Error("no call reached it")
				}
				v.checkArtifactsArrive()
			})
		}
	})
}

// checkArtifactsArrive stops the facade, and checks that the operator gets every held artifact whole.
func (v *victim) checkArtifactsArrive() {
	must(v.t, v.process.Stop())
	r := inProcess(v.t, v.home)
	for _, id := range v.order {
		v.release(r, r.Await(id), false)
	}
}

var mainJob = []string{sweeps.UploadBundle, sweeps.SubmitExperiment, sweeps.StartExperiment, sweeps.RequestArtifact}

// killIn takes a new experiment as far as the tool, whose call dies at the point if it gets there, and is then repeated.
func (v *victim) killIn(tool string, point hooked.Point) {
	v.t.Helper()
	request := v.newRequest().text("request_id")
	for _, earlier := range mainJob[:slices.Index(mainJob, tool)] {
		if _, passed := v.do(earlier, v.valuesOf(request)); !passed {
			v.t.Fatalf("%s failed", earlier)
		}
	}
	if tool == sweeps.RequestArtifact {
		v.finishRun(v.valuesOf(request))
	}
	v.orders.Give(point, hook.Kill)
	v.do(tool, v.valuesOf(request))
	if tool == sweeps.RequestArtifact && point == fillPoint {
		testkit.Eventually(v.t, "the download to begin", func() bool { return v.orders.Taken(point) })
	}
	if !v.orders.Withdraw(point) {
		return
	}
	v.bury()
	v.revive()
	if v.kind == sweeps.Stock {
		v.stock.Settle()
		v.stock.ExpireJobs()
	}
	// Only stock GLADOS can leave it unknown whether an unsent request was sent.
	inDoubt := v.kind == sweeps.Stock && (point == "internal/glados:Client.Submit" || point == "internal/glados:Client.Start")
	if _, passed := v.do(tool, v.valuesOf(request)); passed == inDoubt {
		v.t.Errorf("the repeat of %s passed: %t", tool, passed)
	}
	v.verify()
}

// releasePoints lie before and after the commit of a release.
var releasePoints = []hooked.Point{"facade:recorder.intent", "handoff:Store.Release", "facade:recorder.outcome"}

func TestAKilledReleaseGivesNothingWithoutItsRecord(t *testing.T) {
	t.Parallel()
	orders := newOrders(t)
	d := newDesk(t, newBackEnd(t, sweeps.Embedded, &orders))
	j := d.hold(d.agent.Call)
	for i, point := range releasePoints {
		choose(d.console, "results of "+j.name)
		d.console.Press("r")
		token := d.console.Token()
		orders.Give(point, hook.Kill)
		d.console.Type(token + "\r")
		d.console.Wait()
		d.console = d.site.console()

		// Of the three attempts, the last two get as far as their record, and only the last one further.
		intents := len(recorded(records(t, d.Dir), "release", audit.Pending))
		page := d.agent.Read(j.artifacts[glados.Results])
		if last := i == len(releasePoints)-1; intents != i || (page.State == string(handoff.Released)) != last || (page.Content != "") != last {
			t.Errorf("after a kill at %s: %d records, and the agent reads %.80v", point, intents, page)
		}
	}
	d.finish()
}
