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

var kills = flag.Int("kills", 10, "how often to kill the facade at a random moment, over both back ends")

// crashTest kills and restarts a headless facade. The model calls it through one gateway, which keeps running.
type crashTest struct {
	*model
	env     *testEnv
	process *testkit.Headless
	kills   int
}

func newCrashTest(t *testing.T, kind sweeps.ServerKind, failpoints *hooked.Failpoints, seed uint64) *crashTest {
	s := newTestEnv(t, newBackend(t, kind, failpoints))
	c := &crashTest{model: newModel(t, s.Home, s.backend, seed), env: s}
	c.process, c.call = s.headless(s.options(modelSource(t), highLimits)...), s.agent("claude").Call
	c.verify()
	return c
}

// waitKilled waits for the facade to die of SIGKILL.
func (c *crashTest) waitKilled() {
	c.t.Helper()
	_ = c.process.Cmd.Wait()
	if status := c.process.Cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
		c.t.Fatalf("the facade ended with %v:\n%s", c.process.Cmd.ProcessState, &c.env.stderr)
	}
	c.kills++
	c.tracef("killed")
}

// restart starts the facade again, and checks it against the model. Each kill must show in the log as a gap.
func (c *crashTest) restart() {
	c.t.Helper()
	c.process = c.env.headless()
	testkit.Eventually(c.t, "the gateway to reconnect", func() bool {
		_, isError := c.call(tools.GetAccess, "")
		return !isError
	})
	c.verify()
	gaps := slices.DeleteFunc(records(c.t, c.home.Dir), func(r audit.Record) bool { return r.Action != audit.ActionDegraded })
	if len(gaps) != c.kills {
		c.t.Fatalf("the log has %d gaps after %d kills", len(gaps), c.kills)
	}
}

func TestKillsAtRandomMomentsKeepToTheModel(t *testing.T) {
	// A new home now and then keeps each check short.
	const killsPerHome = 25
	forEachBackend(t, crashBackends, func(t *testing.T, kind sweeps.ServerKind) {
		for seed, left := *firstSeed, *kills/len(crashBackends); left > 0; seed, left = seed+1, left-killsPerHome {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
				c := newCrashTest(t, kind, nil, seed)
				for c.kills < min(left, killsPerHome) {
					c.callUntilKilled()
					if c.random.IntN(4) == 0 {
						c.workQueue()
					}
					c.restart()
				}
				c.checkRuns()
				t.Logf("%d kills; calls that passed: %v", c.kills, c.passed)
			})
		}
	})
}

// callUntilKilled makes a few calls, and goes on making them while the kill comes.
func (c *crashTest) callUntilKilled() {
	for range c.random.IntN(20) {
		c.randomCall()
	}
	sent := make(chan struct{})
	time.AfterFunc(time.Duration(c.random.IntN(20_000))*time.Microsecond, func() {
		_ = c.process.Cmd.Process.Kill()
		close(sent)
	})
	for {
		select {
		case <-sent:
			c.waitKilled()
			return
		default:
			c.randomCall()
		}
	}
}

// workQueue has the operator open the home between two headless runs, and work through some of the queue.
func (c *crashTest) workQueue() {
	r := inProcess(c.t, c.home)
	defer r.Close()
	for _, item := range r.Gate.Queue.Items() {
		// A request that the kill cut off may still be on its way to the server, so that its outcome is not known yet.
		if item.Kind != sweeps.UnsettledItem {
			c.answer(r, item)
		}
	}
}

// killPoints lie between the steps of a mutation, in order.
func killPoints(kind sweeps.ServerKind) []hooked.Point {
	backend, submit := hooked.Point("internal/glados:Client"), hooked.Point(".Submit")
	if kind == sweeps.Embedded {
		backend, submit = "internal/engine:Engine", ".SubmitSearch"
	}
	return []hooked.Point{
		"facade:recorder.intent",       // nothing is recorded
		"facade/sweeps:launcher.begin", // the intent is, but not yet the journal's entry
		backend + ".Upload",            // all is ready, and the request is not sent
		backend + submit,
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
	forEachBackend(t, crashBackends, func(t *testing.T, kind sweeps.ServerKind) {
		for _, point := range killPoints(kind) {
			t.Run(string(point), func(t *testing.T) {
				t.Parallel()
				c := newCrashTest(t, kind, new(newFailpoints(t)), 0)
				for _, tool := range mainJob {
					c.killIn(tool, point)
				}
				if c.checkRuns(); c.kills == 0 {
					t.Error("no call reached it")
				}
				c.checkArtifactsArrive()
			})
		}
	})
}

// checkArtifactsArrive stops the facade, and checks that the operator gets every held artifact whole.
func (c *crashTest) checkArtifactsArrive() {
	must(c.t, c.process.Stop())
	r := inProcess(c.t, c.home)
	for _, id := range c.order {
		c.release(r, r.Await(id), false)
	}
}

var mainJob = []string{sweeps.UploadBundle, sweeps.SubmitExperiment, sweeps.StartExperiment, sweeps.RequestArtifact}

// killIn takes a new experiment as far as the tool, whose call dies at the point if it gets there, and is then repeated.
func (c *crashTest) killIn(tool string, point hooked.Point) {
	c.t.Helper()
	request := c.newRequest().text("request_id")
	for _, earlier := range mainJob[:slices.Index(mainJob, tool)] {
		if _, passed := c.do(earlier, c.valuesOf(request)); !passed {
			c.t.Fatalf("%s failed", earlier)
		}
	}
	if tool == sweeps.RequestArtifact {
		c.finishRun(c.valuesOf(request))
	}
	c.failpoints.Set(point, hook.Kill)
	c.do(tool, c.valuesOf(request))
	if tool == sweeps.RequestArtifact && point == fillPoint {
		testkit.Eventually(c.t, "the download to begin", func() bool { return c.failpoints.Fired(point) })
	}
	if !c.failpoints.Clear(point) {
		return
	}
	c.waitKilled()
	c.restart()
	if c.kind == sweeps.Stock {
		c.stock.Settle()
		c.stock.ExpireJobs()
	}
	// Only stock GLADOS can leave it unknown whether an unsent request was sent.
	inDoubt := c.kind == sweeps.Stock && (point == "internal/glados:Client.Submit" || point == "internal/glados:Client.Start")
	if _, passed := c.do(tool, c.valuesOf(request)); passed == inDoubt {
		c.t.Errorf("the repeat of %s passed: %t", tool, passed)
	}
	c.verify()
}

// releasePoints lie before and after the commit of a release.
var releasePoints = []hooked.Point{"facade:recorder.intent", "handoff:Store.Release", "facade:recorder.outcome"}

func TestAKilledReleaseGivesNothingWithoutItsRecord(t *testing.T) {
	t.Parallel()
	failpoints := newFailpoints(t)
	e := newConsoleEnv(t, newBackend(t, sweeps.Embedded, &failpoints))
	j := e.runUntilHeld(e.agent.Call)
	for i, point := range releasePoints {
		selectNewest(e.console, "results of "+j.name)
		e.console.Press("r")
		token := e.console.Token()
		failpoints.Set(point, hook.Kill)
		e.console.Type(token + "\r")
		e.console.Wait()
		e.console = e.testEnv.console()

		// Of the three attempts, the last two get as far as their record, and only the last one further.
		intents := len(recorded(records(t, e.Dir), "release", audit.Pending))
		page := e.agent.Read(j.artifacts[glados.Results])
		if last := i == len(releasePoints)-1; intents != i || (page.State == string(handoff.Released)) != last || (page.Content != "") != last {
			t.Errorf("after a kill at %s: %d records, and the agent reads %.80v", point, intents, page)
		}
	}
	e.finish()
}
