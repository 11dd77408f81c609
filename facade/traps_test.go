package facade_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

// Each test here is one of stock GLADOS's traps for a client.

func TestTheTokenIsSentInBodyAndHeader(t *testing.T) {
	s := onStock(t)
	s.ada.Request(s.ada.Run(s.bundle, "run"), view.Results)
	for _, r := range s.stock.Requests("") {
		if r.Route != glados.RouteHealth {
			contains(t, string(r.Body), stocktest.Token)
			equal(t, r.Route, r.Header.Get("Authorization"), "Bearer "+stocktest.Token)
		}
	}
}

func TestAnOutageNeverDiscardsTheLogin(t *testing.T) {
	each(t, map[string]stocktest.Fault{
		"rate limit": stocktest.RateLimited, "database down": stocktest.DatabaseDown, "never connected": stocktest.NeverConnected,
	}, func(t *testing.T, fault stocktest.Fault) {
		s := onStock(t)
		id := s.ada.Submit(s.bundle, "run")
		s.stock.Set(fault, true)
		s.ada.Refused(tools.Unavailable, sweeps.GetExperiment, ofExperiment, id)
		s.ada.Refused(tools.Unavailable, sweeps.StartExperiment, ofExperiment, id)
		s.Restart()
		s.stock.Set(fault, false)
		s.ada.Call(sweeps.StartExperiment, ofExperiment, id)
		equal(t, "starts", s.stock.Starts(id), 1)
	})
}

func TestAFirstLoginAsksTwice(t *testing.T) {
	s := onStock(t)
	equal(t, "the account", s.loginAs("tok-bob").Name, "bob")
	s.ada.Run(s.bundle, "run")
}

func TestAnAccountWithNoEmailIsToldAndSubmitsNothing(t *testing.T) {
	s := onStock(t)
	account := s.loginAs("tok-noemail")
	contains(t, account.Notes[0], "github.com/settings/profile")
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	contains(t, s.ada.Refused(tools.Denied, sweeps.SubmitExperiment, ofSubmit, s.bundle, "run").Advice, "email")
	equal(t, "experiments", len(s.stock.Experiments()), 0)
}

func TestABadTokenStoresNothingOwnerless(t *testing.T) {
	s := onStock(t)
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	other := s.Stage(rig.Manifest, rig.Program+"# another\n")
	s.stock.Identify(func(string) string { return "" })
	s.ada.Refused(tools.Unavailable, sweeps.UploadBundle, ofBundle, other)
	s.ada.Refused(tools.Unavailable, sweeps.SubmitExperiment, ofSubmit, s.bundle, "run")
	equal(t, "uploads", len(s.stock.Requests(glados.RouteUpload)), 1)
	equal(t, "experiments", len(s.stock.Experiments()), 0)
}

func TestOnlyWhatTheListingShowsUnstartedIsStarted(t *testing.T) {
	s := onStock(t)
	ownerless, started := s.ada.Submit(s.bundle, "ownerless"), s.ada.Submit(s.bundle, "started in the web app")
	s.stock.Edit(ownerless, func(e *stocktest.Experiment) { e.Owner = "" })
	s.stock.Edit(started, func(e *stocktest.Experiment) { e.Status = glados.Running })
	s.ada.Refused(tools.NotFound, sweeps.StartExperiment, ofExperiment, ownerless)
	s.ada.Refused(tools.NotAvailable, sweeps.StartExperiment, ofExperiment, started)
	s.ada.Refused(tools.NotFound, sweeps.StartExperiment, ofExperiment, s.stock.Add(stocktest.Experiment{Experiment: glados.Experiment{Status: glados.Created}}))
	s.Agent("bob").Refused(tools.NotFound, sweeps.StartExperiment, ofExperiment, s.ada.Submit(s.bundle, "ada's"))
	equal(t, "starts", len(s.stock.Requests(glados.RouteStart)), 0)
}

func TestKnownBytesUnderAnotherNameAreRefused(t *testing.T) {
	s := onStock(t)
	c, err := s.Restage(s.bundle)
	s.Must(err)
	defer c.Close()
	_, err = s.stock.Client(stocktest.Token).Upload(t.Context(), "main.zip", c.Detail.(*sweeps.Staging).After)
	s.Must(err)
	s.ada.Refused(tools.NotAvailable, sweeps.UploadBundle, ofBundle, s.bundle)
	s.ada.Refused(tools.NotAvailable, sweeps.SubmitExperiment, ofSubmit, s.bundle, "run")
}

func TestASecondStartIsNeverSent(t *testing.T) {
	s := onStock(t)
	id := s.ada.Run(s.bundle, "run")
	s.stock.ExpireJobs()
	s.Advance(48 * time.Hour)
	s.ada.Call(sweeps.StartExperiment, ofExperiment, id)
	equal(t, "starts", s.stock.Starts(id), 1)
}

func TestASharedExperimentIsFound(t *testing.T) {
	s := onStock(t)
	id := s.stock.Add(stocktest.Experiment{Owner: "bob", SharedWith: []string{stocktest.Login}})
	equal(t, "its status", s.ada.Call(sweeps.GetExperiment, ofExperiment, id).Status, "COMPLETED")
	equal(t, "requests for status", len(s.stock.Requests(glados.RouteStatus)), 0)
}

func TestOnlyTheOperatorLearnsThatResultsAreWithheld(t *testing.T) {
	s := onStock(t)
	s.stock.RunWith(func(context.Context, stocktest.Job) stocktest.Outcome {
		return stocktest.Outcome{Failed: true, Outputs: stocktest.Outputs{glados.Results: stocktest.Bytes("a\n"), glados.Logs: stocktest.Bytes("why\n")}}
	})
	id := s.ada.Run(s.bundle, "run")
	withheld := s.ada.Request(id, view.Results)
	contains(t, s.Await(withheld).Question, "withholds them if any trial failed")
	equal(t, "the state", s.state(s.ada, withheld), "held")
	equal(t, "requests", len(s.stock.Requests(glados.RouteResults)), 1)
	equal(t, "the log's problem", s.Await(s.ada.Request(id, view.Logs)).Problem, "")
}

func TestALateLogIsWaitedFor(t *testing.T) {
	s := onStock(t)
	store := s.stock.Hold(stocktest.BeforeLog)
	id := s.ada.Run(s.bundle, "run")
	log := s.ada.Call(sweeps.RequestArtifact, ofRequest, id, "logs").ArtifactID
	testkit.Eventually(t, "the first try", func() bool { return len(s.stock.Requests(glados.RouteLogs)) > 0 })
	store()
	equal(t, "its problem", s.Await(log).Problem, "")
}

// The stand-in runs the real program here, and rejects a manifest that lacks a key that GLADOS needs.
func TestOnlyKnownKeysAreSentAndTheNeededOnesAreFilledIn(t *testing.T) {
	s := onEngine(t)
	stock := s.Stock()
	bundle := s.Stage(rig.Manifest+"trialResultLineNumber: -1\nsharedUsers: [mallory]\npasses: 7\n_id: mine\n", rig.Program)
	id := s.ada.Request(s.ada.Run(bundle, "run"), view.Results)
	s.Release(id, view.Spec{})
	equal(t, "the results", s.ada.Read(id), rig.Results)
	for _, key := range []string{"sharedUsers", "passes", "_id"} {
		lacks(t, string(stock.Experiments()[0].Manifest), key)
	}
}

func TestTheResultLineKeepsItsMeaning(t *testing.T) {
	s := onStock(t)
	for i, given := range []string{"0", `"0"`, "-1"} {
		text := rig.Manifest + "trialResultLineNumber: " + given + "\n"
		s.ada.Submit(s.Stage(text, rig.Program), "run")
		staged, err := experiment.Parse([]byte(text))
		s.Must(err)
		sent, err := experiment.Parse(s.stock.Experiments()[i].Manifest)
		s.Must(err)
		equal(t, "the line for "+given, sent.ResultLine, staged.ResultLine)
	}
}

func TestStagingWarnsOfShebangAndStderr(t *testing.T) {
	s := onStock(t)
	_, warnings, err := s.Sweeps.Bundles.Stage(rig.Source(t, rig.Manifest, "print(1)\n"), bundle.Access{})
	s.Must(err)
	contains(t, fmt.Sprint(warnings), "#!")
	contains(t, fmt.Sprint(warnings), "stderr")
}

func TestASweepThatCrashesTheRunnerIsNotSent(t *testing.T) {
	s := onStock(t)
	bundle := s.Stage(strings.Replace(rig.Manifest, "type: integer, min: 1, max: 3, step: 1", "type: float, min: 0.0, max: 1.0, step: 0.5", 1), rig.Program)
	s.ada.Call(sweeps.UploadBundle, ofBundle, bundle)
	s.ada.Refused(tools.InvalidArgument, sweeps.SubmitExperiment,
		`{"bundle_id":%q,"name":"run","parameters":[{"name":"x","min":"0.00001","max":"0.00003","step":"0.00001"}]}`, bundle)
	equal(t, "submits", len(s.stock.Requests(glados.RouteSubmit)), 0)
}

func TestARunThatNeverEndsCanBeAbandoned(t *testing.T) {
	s := onStock(t)
	s.limit(func(l *policy.Limits) { l.RunningExperiments = 1 })
	s.stock.Set(stocktest.RunnerCrash, true)
	stuck, next := s.ada.Submit(s.bundle, "stuck"), s.ada.Submit(s.bundle, "next")
	s.ada.Call(sweeps.StartExperiment, ofExperiment, stuck)
	s.Restart()
	s.ada.Refused(tools.OverBudget, sweeps.StartExperiment, ofExperiment, next)
	fails(t, s.Sweeps.Experiments.Cancel(t.Context(), stuck), "abandon")
	s.Must(s.Sweeps.Experiments.Abandon(stuck))
	fails(t, s.Sweeps.Experiments.Abandon(stuck), "only an unfinished run")
	s.ada.Call(sweeps.StartExperiment, ofExperiment, next)
	equal(t, "abandoned", s.activity(s.ada).Submissions[1].Abandoned, true)
}

func TestAHangingServerHoldsUpNeitherOtherCallsNorTheExit(t *testing.T) {
	s := onStock(t)
	var wait func() tools.Code
	defer s.stall(glados.RouteQuery, func() { wait = later(s.ada, sweeps.ListExperiments, "") })()
	s.ada.Call(sweeps.ListBundles, "")
	s.Close()
	equal(t, "the hanging call", wait(), tools.Unavailable)
}

func TestStockHasNoUpdateCancelOrDelete(t *testing.T) {
	s := onStock(t)
	id := s.ada.Submit(s.bundle, "run")
	for _, tool := range notOnStock {
		s.ada.Refused(tools.Unsupported, tool, ofExperiment, id)
	}
	equal(t, "what it supports", len(s.access(s.ada).Supports), 0)
	equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
}

func TestAServerKeepsNoCurves(t *testing.T) {
	s := onStock(t)
	s.ada.Refused(tools.Unsupported, sweeps.RequestArtifact, `{"experiment_id":%q,"kind":"curves"}`, s.ada.Run(s.bundle, "run"))
	equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
}

func TestWaitingOnStockEndsWithTheRun(t *testing.T) {
	s := onStock(t)
	finish := s.stock.Hold(stocktest.Working)
	id := s.ada.Submit(s.bundle, "run")
	s.ada.Call(sweeps.StartExperiment, ofExperiment, id)
	asked := len(s.stock.Requests(glados.RouteQuery))
	wait := later(s.ada, sweeps.GetExperiment, ofWait, id)
	testkit.Eventually(t, "a second look", func() bool { return len(s.stock.Requests(glados.RouteQuery)) > asked+1 })
	finish()
	equal(t, "the call", wait(), "ok")
	contains(t, s.ada.Transcript(), "COMPLETED")
	equal(t, "places left", s.access(s.ada).Budgets.RunningExperiments, 4)
}

func TestASweepFileIsUnsupportedOnAServer(t *testing.T) {
	s := onStock(t)
	id := s.Stage("method: grid\nparameters: {x: {values: [1]}}\n", rig.Program)
	for tool, more := range map[string]string{"upload_bundle": "", "submit_experiment": `,"name":"a"`} {
		contains(t, fmt.Sprint(s.ada.Try(tool, `{"bundle_id":%q%s}`, id, more)), "unsupported")
	}
}
