package facade_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

// pastInFlight is long enough for any lost request to have landed.
const pastInFlight = 2 * time.Minute

// eachDrop runs a subtest for each moment of a dropped connection, with and without a restart after it.
func eachDrop(t *testing.T, test func(t *testing.T, when stocktest.Moment, goOn func(*scene))) {
	each(t, map[string]stocktest.Moment{"before": stocktest.Before, "during": stocktest.During, "after": stocktest.After}, func(t *testing.T, when stocktest.Moment) {
		each(t, map[string]func(*scene){"same run": func(*scene) {}, "restart": (*scene).Restart}, func(t *testing.T, goOn func(*scene)) {
			test(t, when, goOn)
		})
	})
}

// loseSubmit has ada submit "run", and get no answer.
func (s *scene) loseSubmit(when stocktest.Moment) {
	s.Helper()
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	s.stock.Drop(glados.RouteSubmit, when)
	s.ada.Refused(tools.OutcomeUnknown, sweeps.SubmitExperiment, `{"bundle_id":%q,"name":"run","tags":["t"]}`, s.bundle)
}

func (s *scene) repeatSubmit() (rig.Reply, *tools.Failure) {
	return s.ada.Try(sweeps.SubmitExperiment, `{"bundle_id":%q,"name":"run","tags":["t"]}`, s.bundle)
}

func (s *scene) loseStart(when stocktest.Moment) (id string) {
	s.Helper()
	id = s.ada.Submit(s.bundle, "run")
	s.stock.Drop(glados.RouteStart, when)
	s.ada.Refused(tools.OutcomeUnknown, sweeps.StartExperiment, ofExperiment, id)
	return id
}

func TestADroppedSubmitMakesOneExperiment(t *testing.T) {
	eachDrop(t, func(t *testing.T, when stocktest.Moment, goOn func(*scene)) {
		s := onStock(t)
		older := s.stock.Add(stocktest.Experiment{Experiment: glados.Experiment{Name: "run", Tags: []string{"t"}, Status: glados.Created}})
		s.loseSubmit(when)
		equal(t, "trials left", s.access(s.ada).Budgets.TrialsToday, 50_000-3)
		goOn(s)
		if when == stocktest.Before {
			equal(t, "while it may still land", outcome(s.repeatSubmit()), tools.OutcomeUnknown)
			s.Advance(pastInFlight)
		}
		reply, failure := s.repeatSubmit()
		equal(t, "the repeat", outcome(reply, failure), "ok")
		stored := s.stock.Experiments()
		equal(t, "experiments beside "+older, len(stored), 2)
		equal(t, "the id", reply.ExperimentID, stored[1].ID)
		equal(t, "trials left", s.access(s.ada).Budgets.TrialsToday, 50_000-3)
		equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
	})
}

func TestALostSubmitIsFoundWhateverBecameOfIt(t *testing.T) {
	each(t, map[string]func(*scene, string){
		"started in the web app": func(s *scene, id string) {
			s.stock.Edit(id, func(e *stocktest.Experiment) { e.Status = glados.Running })
		},
		"its tags unreadable": func(s *scene, _ string) { s.stock.Set(stocktest.Hostile, true) },
	}, func(t *testing.T, change func(*scene, string)) {
		s := onStock(t)
		s.loseSubmit(stocktest.During)
		id := s.stock.Experiments()[0].ID
		change(s, id)
		s.Advance(pastInFlight)
		reply, _ := s.repeatSubmit()
		equal(t, "the id", reply.ExperimentID, id)
		equal(t, "submits", len(s.stock.Requests(glados.RouteSubmit)), 1)
	})
}

func TestAnUnclearListingLeavesASubmitToTheOperator(t *testing.T) {
	each(t, map[string]func(*scene){
		"a namesake": func(s *scene) {
			s.stock.Add(stocktest.Experiment{Experiment: glados.Experiment{Name: "run", Tags: []string{"t"}, Status: glados.Created}})
		},
		"other tags": func(s *scene) {
			s.stock.Edit(s.stock.Experiments()[0].ID, func(e *stocktest.Experiment) { e.Tags = nil })
		},
	}, func(t *testing.T, change func(*scene)) {
		s := onStock(t)
		s.loseSubmit(stocktest.During)
		change(s)
		s.Advance(pastInFlight)
		equal(t, "the repeat", outcome(s.repeatSubmit()), tools.OutcomeUnknown)
		s.Agent("bob").Refused(tools.OutcomeUnknown, sweeps.SubmitExperiment, ofSubmit, s.bundle, "run")
		s.ada.Submit(s.bundle, "another name")

		id := s.Item(sweeps.UnsettledItem).ID
		fails(t, s.Gate.Queue.Deny([]string{id}, ""), "cannot be denied")
		fails(t, s.Choose(s.Await(id), "a"), "does not settle")
		fails(t, s.Choose(s.Await(id), "s"), "has no choice")
		s.Must(s.Choose(s.Await(id), "n"))
		equal(t, "who settled it", s.lastRecord("settle").Agent, "(operator)")
		equal(t, "the repeat", outcome(s.repeatSubmit()), "ok")
	})
}

func TestARestartSettlesByItself(t *testing.T) {
	s := onStock(t)
	s.loseSubmit(stocktest.After)
	s.Restart()
	testkit.Eventually(t, "the submission", func() bool { return len(s.activity(s.ada).Submissions) == 1 })
}

func TestADroppedStartIsNeverSentAgain(t *testing.T) {
	eachDrop(t, func(t *testing.T, when stocktest.Moment, goOn func(*scene)) {
		s := onStock(t)
		id := s.loseStart(when)
		equal(t, "places left", s.access(s.ada).Budgets.RunningExperiments, 3)
		s.stock.Settle()
		goOn(s)
		s.Advance(time.Hour)
		if when == stocktest.Before { // CREATED proves nothing on stock GLADOS
			s.ada.Refused(tools.OutcomeUnknown, sweeps.StartExperiment, ofExperiment, id)
			equal(t, "starts", s.stock.Starts(id), 0)
			s.Must(s.Choose(s.Item(sweeps.UnsettledItem), "n"))
		}
		s.ada.Call(sweeps.StartExperiment, ofExperiment, id)
		equal(t, "starts", s.stock.Starts(id), 1)
		equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
	})
}

func TestTheOperatorClosesAQueuedStart(t *testing.T) {
	each(t, map[string]struct {
		settle func(s *scene, id string) error
		repeat tools.Code
	}{
		"as happened": {func(s *scene, _ string) error {
			return s.Choose(s.Item(sweeps.UnsettledItem), "s")
		}, "ok"},
		"by abandoning it": {func(s *scene, id string) error { return s.Sweeps.Experiments.Abandon(id) }, tools.NotAvailable},
	}, func(t *testing.T, c struct {
		settle func(s *scene, id string) error
		repeat tools.Code
	}) {
		s := onStock(t)
		defer s.stock.Hold(stocktest.Queued)()
		id := s.loseStart(stocktest.During)
		s.ada.Refused(tools.OutcomeUnknown, sweeps.StartExperiment, ofExperiment, id)
		s.Must(c.settle(s, id))
		equal(t, "the repeat", outcome(s.ada.Try(sweeps.StartExperiment, ofExperiment, id)), c.repeat)
		equal(t, "starts", s.stock.Starts(id), 1)
		equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
	})
}

func TestOurServerSettlesAStartWithoutTheOperator(t *testing.T) {
	eachDrop(t, func(t *testing.T, when stocktest.Moment, goOn func(*scene)) {
		s, standIn := onOurs(t)
		id := s.ada.Submit(s.bundle, "run")
		standIn.Drop(glados.RouteStart, when)
		s.ada.Refused(tools.OutcomeUnknown, sweeps.StartExperiment, ofExperiment, id)
		goOn(s)
		s.ada.Call(sweeps.StartExperiment, ofExperiment, id)
		want := 1
		if when == stocktest.Before {
			want = 2
		}
		equal(t, "requests", len(standIn.Requests(glados.RouteStart)), want)
	})
}

// A repeat of these changes nothing more. The harmless ones are retried; the others are left to the agent.
func TestTheOtherMutationsSurviveADrop(t *testing.T) {
	journaled := []string{sweeps.SubmitExperiment, sweeps.StartExperiment}
	eachTool(t, func(t tools.Tool) bool { return mutating(t) && serverBacked(t) && !slices.Contains(journaled, t.Name) }, func(t *testing.T, tool tools.Tool) {
		eachDrop(t, func(t *testing.T, when stocktest.Moment, goOn func(*scene)) {
			s, standIn := onServerFor(t, tool)
			arguments := s.sample(tool)
			standIn.Drop(routeOf(tool), when)
			first, second := tools.Code("ok"), tools.Code("ok")
			switch {
			case tool.Name == sweeps.DeleteExperiment && when != stocktest.Before:
				first, second = tools.OutcomeUnknown, tools.NotFound
			case tool.Name == sweeps.CancelExperiment && when != stocktest.Before:
				first, second = tools.OutcomeUnknown, tools.NotAvailable
			case slices.Contains(notOnStock, tool.Name):
				first = tools.OutcomeUnknown
			}
			equal(t, "the call", outcome(s.complete(tool.Name, arguments)), first)
			if first != "ok" {
				equal(t, "requests", len(standIn.Requests(routeOf(tool))), 1)
			}
			goOn(s)
			s.grantAll()
			equal(t, "the repeat", outcome(s.complete(tool.Name, arguments)), second)
			activity := s.activity(s.ada)
			equal(t, "one artifact", len(activity.Artifacts) == 1, tool.Name == sweeps.RequestArtifact)
			if tool.Name == sweeps.DeleteExperiment {
				equal(t, "submissions", len(activity.Submissions), 0)
			}
		})
	})
}

func TestAQuitDuringASubmitLosesNothing(t *testing.T) {
	s := onStock(t)
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	var wait func() tools.Code
	defer s.stall(glados.RouteSubmit, func() { wait = later(s.ada, sweeps.SubmitExperiment, ofSubmit, s.bundle, "run") })()
	testkit.Eventually(t, "the effect", func() bool { return len(s.stock.Experiments()) == 1 })
	equal(t, "the queue, while it is under way", len(s.Gate.Queue.Items()), 0)
	s.Close()
	equal(t, "the call", wait(), tools.OutcomeUnknown)
	s.Open()
	equal(t, "the id", s.ada.Submit(s.bundle, "run"), s.stock.Experiments()[0].ID)
}

func TestAMutationOutlivesItsCaller(t *testing.T) {
	s := onStock(t)
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	ctx, hangUp := context.WithCancel(t.Context())
	gone := make(chan *tools.Failure)
	answer := s.stall(glados.RouteSubmit, func() {
		go func() {
			_, failure := s.Gate.Calls.Call(ctx, s.ada.Identity, sweeps.SubmitExperiment, fmt.Appendf(nil, ofSubmit, s.bundle, "run"))
			gone <- failure
		}()
	})
	hangUp()
	equal(t, "the call", (<-gone).Code, tools.OutcomeUnknown)
	answer()
	equal(t, "the id", s.ada.Submit(s.bundle, "run"), s.stock.Experiments()[0].ID)
	equal(t, "settlements", len(s.records("settle")), 0)
}

func TestRequestIDs(t *testing.T) {
	s := onEngine(t)
	const submit = `{"bundle_id":%q,"name":%q,"request_id":%q}`
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	first := s.ada.Call(sweeps.SubmitExperiment, submit, s.bundle, "run", "r1").ExperimentID
	s.ada.Refused(tools.InvalidArgument, sweeps.SubmitExperiment, submit, s.bundle, "other", "r1")
	equal(t, "another id's is the same", s.ada.Call(sweeps.SubmitExperiment, submit, s.bundle, "run", "r2").ExperimentID == first, false)
	equal(t, "another agent's is the same", s.Agent("bob").Call(sweeps.SubmitExperiment, submit, s.bundle, "run", "r1").ExperimentID == first, false)
	s.Advance(100 * time.Hour)
	s.Must(s.Sweeps.Bundles.Unstage(s.bundle))
	s.Restart()
	equal(t, "the replay", s.ada.Call(sweeps.SubmitExperiment, `{"request_id":"r1", "name":"run", "tags":null, "bundle_id":%q}`, s.bundle).ExperimentID, first)
}

func TestTheSameArgumentsReplayForTenMinutes(t *testing.T) {
	s := onEngine(t)
	first := s.ada.Submit(s.bundle, "run")
	s.Advance(9 * time.Minute)
	equal(t, "after nine", s.ada.Submit(s.bundle, "run"), first)
	s.Advance(2 * time.Minute)
	second := s.ada.Submit(s.bundle, "run")
	equal(t, "the same after eleven", second == first, false)
	s.restage()
	equal(t, "the same after a restaging", s.ada.Submit(s.bundle, "run") == second, false)
}

// restage edits the bundle's program, and stages it again.
func (s *scene) restage() {
	s.Helper()
	staged := s.Sweeps.Bundles.List()[0]
	s.Must(os.WriteFile(filepath.Join(staged.Source, "main.py"), fmt.Appendf([]byte(rig.Program), "# %d\n", staged.Revision), 0o600))
	s.Confirm(s.Restage(staged.ID))
}

func TestADefiniteFailureIsNotReplayed(t *testing.T) {
	s := onStock(t)
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	s.stock.Intercept(glados.RouteSubmit, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	s.ada.Refused(tools.RateLimited, sweeps.SubmitExperiment, `{"bundle_id":%q,"name":"run","request_id":"r"}`, s.bundle)
	s.ada.Call(sweeps.SubmitExperiment, `{"bundle_id":%q,"name":"other","request_id":"r"}`, s.bundle)
	equal(t, "trials left", s.access(s.ada).Budgets.TrialsToday, 50_000-3)
}

func TestConcurrentTwinsMakeOneRequest(t *testing.T) {
	eachTool(t, func(t tools.Tool) bool { return mutating(t) && !slices.Contains(notOnStock, t.Name) }, func(t *testing.T, tool tools.Tool) {
		s := onStock(t)
		arguments := s.sample(tool)
		replies := make([]string, 8)
		var twins sync.WaitGroup
		for i := range replies {
			twins.Go(func() {
				reply, failure := s.complete(tool.Name, arguments)
				replies[i] = string(outcome(reply, failure)) + withoutReplayed(reply)
			})
		}
		twins.Wait()
		equal(t, "different answers", len(slices.Compact(replies)), 1)
		if serverBacked(tool) {
			equal(t, "requests", len(s.stock.Requests(routeOf(tool))), 1)
		}
	})
}

func TestASlowSubmitBlocksNoOther(t *testing.T) {
	s := onStock(t)
	s.limit(func(l *policy.Limits) { l.TrialsPerDay = 7 })
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	var wait func() tools.Code
	answer := s.stall(glados.RouteSubmit, func() { wait = later(s.ada, sweeps.SubmitExperiment, ofSubmit, s.bundle, "slow") })
	bob := s.Agent("bob")
	bob.Run(s.bundle, "quick")
	bob.Refused(tools.OverBudget, sweeps.SubmitExperiment, ofSubmit, s.bundle, "one too many")
	answer()
	equal(t, "the slow one", wait(), "ok")
}

func TestConcurrentSubmitsKeepToTheBudgetAndTheRequestID(t *testing.T) {
	each(t, map[string]string{"the budget": `{"bundle_id":%q,"name":"%d"}`, "one request_id": `{"bundle_id":%q,"name":"%d","request_id":"r"}`}, func(t *testing.T, format string) {
		s := onStock(t)
		if !strings.Contains(format, "request_id") {
			s.limit(func(l *policy.Limits) { l.TrialsPerDay = 5 })
		}
		s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
		var wait func() tools.Code
		answer := s.stall(glados.RouteQuery, func() { wait = later(s.ada, sweeps.SubmitExperiment, format, s.bundle, 1) }) // past its first checks
		s.ada.Call(sweeps.SubmitExperiment, format, s.bundle, 2)
		answer()
		equal(t, "the first passed", wait() == "ok", false)
		equal(t, "experiments", len(s.stock.Experiments()), 1)
	})
}

func TestAStaleListingUndoesNothing(t *testing.T) {
	s, _ := onOurs(t)
	s.grantAll()
	deleted, renamed := s.ada.Submit(s.bundle, "deleted"), s.ada.Submit(s.bundle, "old name")
	var wait func() tools.Code
	answer := s.stall(glados.RouteQuery, func() {
		wait = later(s.Agent("bob"), sweeps.ListExperiments, "")
	})
	s.ada.Call(sweeps.DeleteExperiment, ofExperiment, deleted)
	s.ada.Call(sweeps.UpdateExperiment, `{"experiment_id":%q,"name":"new name"}`, renamed)
	answer()
	equal(t, "the listing", wait(), "ok")
	submissions := s.activity(s.ada).Submissions
	ids, _ := s.Sweeps.Experiments.IDs()
	equal(t, "what is left", fmt.Sprint(len(submissions), " ", submissions[0].Name, " ", slices.Contains(ids, deleted)), "1 new name false")

	s.stock.Edit(renamed, func(e *stocktest.Experiment) { e.Name = "from the web" })
	s.ada.Call(sweeps.ListExperiments, "")
	equal(t, "a rename by others", s.activity(s.ada).Submissions[0].Name, "from the web")
}

func TestAStartNeedsItsRevisionToBeStaged(t *testing.T) {
	each(t, map[string]func(*scene){
		"unstaged": func(s *scene) { s.Must(s.Sweeps.Bundles.Unstage(s.bundle)) },
		"restaged": (*scene).restage,
	}, func(t *testing.T, withdraw func(*scene)) {
		s := onStock(t)
		before, during := s.ada.Submit(s.bundle, "before"), s.ada.Submit(s.bundle, "during")
		var wait func() tools.Code
		answer := s.stall(glados.RouteQuery, func() { wait = later(s.ada, sweeps.StartExperiment, ofExperiment, during) })
		withdraw(s)
		answer()
		equal(t, "a start that was under way", wait(), tools.NotAvailable)
		s.ada.Refused(tools.NotAvailable, sweeps.StartExperiment, ofExperiment, before)
		equal(t, "starts", len(s.stock.Requests(glados.RouteStart)), 0)
	})
}
