package facade_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

func TestTrialsPerDayCountPerHome(t *testing.T) {
	s := onEngine(t)
	s.limit(func(l *policy.Limits) { l.TrialsPerDay = 7 })
	s.grantAll()
	first := s.ada.Submit(s.bundle, "first")
	s.ada.Call(sweeps.DeleteExperiment, ofExperiment, s.ada.Submit(s.bundle, "deleted"))
	s.prune(time.Hour, nil)
	s.Restart()
	s.Agent("a-new-name").Refused(tools.OverBudget, sweeps.SubmitExperiment, ofSubmit, s.bundle, "third")
	equal(t, "left", s.access(s.ada).Budgets.TrialsToday, 1)

	// Submits that were saved up are counted again on the day that they start.
	s.Advance(24 * time.Hour)
	s.ada.Submit(s.bundle, "third")
	s.ada.Submit(s.bundle, "fourth")
	s.ada.Refused(tools.OverBudget, sweeps.StartExperiment, ofExperiment, first)
}

func TestAVastSweepIsRefusedAtOnce(t *testing.T) {
	s := onEngine(t)
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	s.ada.Refused(tools.OverBudget, sweeps.SubmitExperiment, strings.Replace(beyond, "5", "1000000000000", 1), s.bundle, "vast")
	equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
}

func TestRunningExperiments(t *testing.T) {
	s := onStock(t)
	s.limit(func(l *policy.Limits) { l.RunningExperiments = 2 })
	finish := s.stock.Hold(stocktest.Working)
	var ids []string
	var starts []func() tools.Code
	for i := range 5 {
		ids = append(ids, s.ada.Submit(s.bundle, fmt.Sprint(i)))
	}
	for _, id := range ids[1:] {
		starts = append(starts, later(s.ada, sweeps.StartExperiment, ofExperiment, id))
	}
	for _, wait := range starts {
		wait()
	}
	equal(t, "starts", len(s.stock.Requests(glados.RouteStart)), 2)
	s.ada.Refused(tools.OverBudget, sweeps.StartExperiment, ofExperiment, ids[0])
	finish()
	s.stock.Settle()
	s.ada.Call(sweeps.StartExperiment, ofExperiment, ids[0]) // with no poll between
}

func TestServerCallsPerHour(t *testing.T) {
	s := onStock(t)
	s.limit(func(l *policy.Limits) { l.ServerCallsPerHour = 20 })
	before := s.stock.GitHubCalls()
	for i := range 40 {
		_, _ = s.ada.Try(sweeps.ListExperiments, "")
		_, _ = s.ada.Try(sweeps.RequestArtifact, `{"experiment_id":"%024d","kind":"logs"}`, i)
	}
	s.ada.Refused(tools.OverBudget, sweeps.UploadBundle, ofBundle, s.bundle)
	equal(t, "GitHub calls", s.stock.GitHubCalls()-before, 18)
	s.Agent("bob").Call(sweeps.ListExperiments, "")
	for i := range 5 {
		_, _ = s.Agent(fmt.Sprint("name", i)).Try(sweeps.ListExperiments, "")
	}
	equal(t, "GitHub calls", s.stock.GitHubCalls()-before, 20)
	s.Must(s.Sweeps.Experiments.Refresh(t.Context()))
	s.Advance(time.Hour)
	s.ada.Call(sweeps.ListExperiments, "")

	s.limit(func(l *policy.Limits) { l.ServerCallsPerHour = 0 })
	s.Must(s.Sweeps.Logins.Logout())
	s.ada.Call(sweeps.ListExperiments, "")
}

func TestHeldArtifacts(t *testing.T) {
	s := onStock(t)
	s.limit(func(l *policy.Limits) { l.HeldArtifacts = 10 })
	var first string
	for range 9 {
		first = cmp.Or(first, s.held(s.ada, scores))
	}
	s.ada.Refused(tools.OverBudget, sweeps.RequestArtifact, ofRequest, s.finished(scores), "results")
	bobs := s.held(s.Agent("bob"), scores)
	s.Agent("carol").Refused(tools.OverBudget, sweeps.RequestArtifact, ofRequest, s.finished(scores), "results")
	s.Must(s.Gate.Queue.Deny([]string{first, bobs}, ""))
	s.held(s.ada, scores)
}

func TestHeldMiBIsKeptWithoutTellingTheAgent(t *testing.T) {
	s := onStock(t)
	s.limit(func(l *policy.Limits) { l.HeldMiB = 1 })
	most := strings.Repeat("1,2\n", 150_000)
	endless := s.stock.Add(stocktest.Experiment{Outputs: stocktest.Outputs{glados.Results: {Open: func() io.Reader { return rand.Reader }}}})
	ids := []string{s.held(s.ada, most), s.held(s.ada, most), s.ada.Request(endless, view.Results), s.held(s.ada, scores)}
	var stalled []bool
	for i, item := range s.Gate.Queue.Items() {
		stalled = append(stalled, strings.Contains(item.Question, "held_mib"))
		equal(t, "the reply", string(s.ada.Call(tools.ReadArtifact, ofArtifact, ids[i]).JSON), `{"artifact_id":"`+ids[i]+`","state":"held"}`)
		equal(t, "the record", s.records(sweeps.RequestArtifact)[2*i+1].Result, audit.Success)
	}
	equal(t, "stalled", fmt.Sprint(stalled), "[false true true false]")
	equal(t, "files", s.sealedFiles(), 2)
	s.Must(s.Choose(s.Await(ids[1]), "f"))
}

func TestAFloodIsLimitedAndSummarised(t *testing.T) {
	each(t, map[string]func(i int) string{
		"one name":  func(int) string { return "flood" },
		"new names": func(i int) string { return fmt.Sprint("flood", i) },
		"bad names": func(i int) string { return fmt.Sprint("../", i) },
	}, func(t *testing.T, name func(int) string) {
		s := onEngine(t)
		calm := s.pair("calm")
		s.limit(func(l *policy.Limits) { l.CallsPerSecond = 50 })
		const calls = 20_000
		began := time.Now()
		for i := range calls {
			_, _ = s.Agent(name(i)).Try(sweeps.ListBundles, "")
		}
		calm.Call(sweeps.ListBundles, "")
		s.Close()
		seconds := int(time.Since(began)/time.Second) + 1

		reader, err := audit.OpenReader(string(s.Dir))
		s.Must(err)
		page, err := reader.After(t.Context(), 0, calls, audit.Filter{})
		s.Must(err)
		accounted := 0
		for _, r := range page.Entries {
			if r.Action == sweeps.ListBundles || r.Count > 0 {
				accounted += max(r.Count, 1)
			}
		}
		equal(t, "calls accounted for", accounted, calls+1)
		if allowed := 250 + 60*seconds; len(page.Entries) > allowed {
			t.Errorf("%d records, over %d", len(page.Entries), allowed)
		}
	})
}

func TestCallsPerSecond(t *testing.T) {
	s := onEngine(t)
	s.limit(func(l *policy.Limits) { l.CallsPerSecond = 1 })
	testkit.Eventually(t, "rate_limited", func() bool { return outcome(s.ada.Try(tools.GetAccess, "")) == tools.RateLimited })
	s.Advance(5 * time.Second)
	s.ada.Call(tools.GetAccess, "")
}

func TestAFloodDoesNotBuryTheQueue(t *testing.T) {
	s := onEngine(t)
	s.askBeyond("first")
	for i := range 300 { // enough for refusals to be summarised
		_, _ = s.ada.Try(sweeps.SubmitExperiment, beyond, s.bundle, fmt.Sprint(i))
	}
	equal(t, "the queue", len(s.Gate.Queue.Items()), 5)
	s.ada.Refused(tools.OverBudget, sweeps.SubmitExperiment, beyond, s.bundle, "more")
	for i := range 50 {
		_, _ = s.Agent(fmt.Sprint("flood", i)).Try(sweeps.SubmitExperiment, beyond, s.bundle, "run")
	}
	s.pair("calm").Refused(tools.ApprovalRequired, sweeps.SubmitExperiment, beyond, s.bundle, "run")
	equal(t, "the queue", len(s.Gate.Queue.Items()), 16)
	equal(t, "its record", s.lastRecord(sweeps.SubmitExperiment).ApprovalID, s.Item(facade.ApprovalItem).ID)
}

func TestTheOperatorsCancelFreesAPlace(t *testing.T) {
	s := onEngine(t)
	id := s.ada.Submit(s.Stage(rig.Manifest, "#!/usr/bin/env python3\nimport time\ntime.sleep(600)\n"), "slow")
	s.ada.Call(sweeps.StartExperiment, ofExperiment, id)
	equal(t, "places left", s.access(s.ada).Budgets.RunningExperiments, 3)
	s.Must(s.Sweeps.Experiments.Cancel(t.Context(), id))
	equal(t, "places left", s.access(s.ada).Budgets.RunningExperiments, 4)
	equal(t, "its status", s.ada.Call(sweeps.GetExperiment, ofWait, id).Status, "CANCELLED")
}

func TestRepeatedReadsAreCountedAndEachPageIsRecorded(t *testing.T) {
	s := onStock(t)
	id := s.released(s.ada, strings.Repeat("1,2\n", 4000))
	for i := range 1000 {
		s.Agent(fmt.Sprint("name", i)).Call(tools.GetAccess, "")
		s.ada.Call(sweeps.ListBundles, "")
	}
	for range 100 {
		s.ada.Read(id)
	}
	equal(t, "records of the three pages, in spite of the flood", len(s.records(tools.ReadArtifact)), 3)
	for offset := 1; offset <= 100; offset++ {
		s.ada.Call(tools.ReadArtifact, `{"artifact_id":%q,"cursor":"v0.%d"}`, id, offset)
	}
	equal(t, "records after made-up cursors", len(s.records(tools.ReadArtifact)), 3)
	s.Close()
	calls := 0
	for _, r := range s.Gate.Recent(500) {
		if slices.Contains([]string{tools.GetAccess, sweeps.ListBundles, tools.ReadArtifact, "several"}, r.Action) {
			calls += max(r.Count, 1)
		}
	}
	equal(t, "calls accounted for", calls, 2400)
	equal(t, "records of list_bundles", len(s.records(sweeps.ListBundles)), 2)
}

func TestOneCopyOfAnOutputIsKeptWhileItIsNeeded(t *testing.T) {
	s := onStock(t)
	experiment := s.finished(scores)
	for range 3 {
		id := s.ada.Request(experiment, view.Results)
		equal(t, "files while it is held", s.sealedFiles(), 1)
		s.Must(s.Gate.Queue.Deny([]string{id}, ""))
		equal(t, "files after a denial", s.sealedFiles(), 0)
	}
	adas, bobs := s.ada.Request(experiment, view.Results), s.Agent("bob").Request(experiment, view.Results)
	_, err := s.Sweeps.Experiments.Fetch(t.Context(), experiment, view.Results)
	s.Must(err)
	equal(t, "files and downloads for three", fmt.Sprint(s.sealedFiles(), len(s.stock.Requests(glados.RouteResults))), "1 4")
	s.Must(s.Gate.Queue.Deny([]string{bobs}, ""))
	s.Advance(time.Hour)
	s.prune(time.Minute, nil)
	s.Restart()
	s.Release(adas, view.Spec{})
	equal(t, "the results", s.ada.Read(adas), scores)
}
