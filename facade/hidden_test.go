package facade_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
)

// These tests hold what an agent learns without a release.

func TestARequestIsHeldBeforeTheRunEnds(t *testing.T) {
	s := onStock(t)
	finish := s.stock.Hold(stocktest.Working)
	id := s.ada.Submit(s.bundle, "run")
	s.ada.Refused(tools.NotAvailable, sweeps.RequestArtifact, ofRequest, id, "results")
	s.ada.Refused(tools.NotFound, sweeps.RequestArtifact, ofRequest, strings.Repeat("0", 24), "results")
	s.ada.Call(sweeps.StartExperiment, ofExperiment, id)
	artifact := s.ada.Call(sweeps.RequestArtifact, ofRequest, id, "results").ArtifactID
	s.Restart()
	equal(t, "the state", s.state(s.ada, artifact), "held")
	equal(t, "items and downloads", len(s.Gate.Queue.Items())+len(s.stock.Requests(glados.RouteResults)), 0)
	finish()
	s.ada.Call(sweeps.GetExperiment, ofWait, id)
	equal(t, "its problem", s.Await(artifact).Problem, "")
	s.Release(artifact, view.Spec{})
	equal(t, "the results", s.ada.Read(artifact), rig.Results)
}

func TestAServersFailureIsShownAsCompletedInFull(t *testing.T) {
	s := onStock(t)
	for _, status := range []glados.Status{glados.Completed, glados.Failed, glados.Archived} {
		id := s.stock.Add(stocktest.Experiment{Experiment: glados.Experiment{Status: status, Current: 1, Total: 9}})
		row := decoded[sweeps.Row](t, s.ada.Call(sweeps.GetExperiment, ofExperiment, id))
		equal(t, "the row", fmt.Sprint(*row.Status == glados.Failed, *row.Current), "false 9")
	}
}

func TestUnreviewedExperiments(t *testing.T) {
	s := onStock(t)
	s.limit(func(l *policy.Limits) { l.UnreviewedExperiments, l.RunningExperiments = 2, 100 })
	s.grantAll()
	runs := 0
	start := func(a *rig.Agent, want tools.Code) string {
		t.Helper()
		runs++
		id := a.Submit(s.bundle, fmt.Sprint(runs))
		equal(t, "the start", outcome(a.Try(sweeps.StartExperiment, ofExperiment, id)), want)
		return id
	}
	first := start(s.ada, "ok")
	s.ada.Call(sweeps.StartExperiment, ofExperiment, first) // a replay is no start
	start(s.Agent("bob"), "ok")
	s.Restart()
	s.grantAll()
	equal(t, "left", s.access(s.ada).Budgets.Unreviewed, 0)
	third := start(s.ada, tools.ApprovalRequired)
	s.approve()
	s.ada.Call(sweeps.StartExperiment, ofExperiment, third)
	equal(t, "the approval", s.activity(s.ada).Approvals[0].State, "used")
	start(s.ada, "ok")
	fifth := start(s.ada, tools.ApprovalRequired)

	s.Must(s.Gate.Queue.Deny([]string{s.held(s.ada, scores)}, ""))
	s.ada.Refused(tools.ApprovalRequired, sweeps.StartExperiment, ofExperiment, fifth)
	s.released(s.ada, scores)
	s.ada.Call(sweeps.StartExperiment, ofExperiment, fifth)
	equal(t, "left, and the queue", fmt.Sprint(s.access(s.ada).Budgets.Unreviewed, len(s.Gate.Queue.Items())), "1 0")
}

func TestAnApprovalToRunDoesNotLiftUnreviewedExperiments(t *testing.T) {
	s := onStock(t)
	first, second := s.ada.Submit(s.bundle, "first"), s.ada.Submit(s.bundle, "second")
	s.Policy(func(p *policy.Policy) { p.Preset, p.Limits.UnreviewedExperiments = policy.Controlled, 1 })
	for _, id := range []string{first, second} {
		s.ada.Refused(tools.ApprovalRequired, sweeps.StartExperiment, ofExperiment, id)
		s.approve()
	}
	s.ada.Call(sweeps.StartExperiment, ofExperiment, first)
	s.ada.Refused(tools.ApprovalRequired, sweeps.StartExperiment, ofExperiment, second)
	c, err := s.Gate.Queue.Open(s.Item(facade.ApprovalItem).ID)
	s.Must(err)
	contains(t, fmt.Sprint(c.Facts), "unreviewed_experiments")
	s.Confirm(c, nil)
	s.ada.Call(sweeps.StartExperiment, ofExperiment, second)
	fails(t, s.Gate.Agents.Grant("ada", []policy.Capability{policy.Unreviewed}, time.Minute, passphrase), "known capability")
}

func TestTheDefaultViewLeavesOutWhatTheAgentWasNeverTold(t *testing.T) {
	s := onEngine(t)
	bundle := s.Stage(rig.Manifest+"dumbTextArea: 'db_password = hunter22'\n", rig.Program)
	id := s.ada.Request(s.ada.Run(bundle, "run"), view.Results)
	s.Confirm(s.Gate.Artifacts.Release(t.Context(), id, nil))
	equal(t, "the results", s.ada.Read(id), rig.Results)
	contains(t, fmt.Sprint(s.draft(id, view.Spec{}).Warnings), "db_password")
}

func TestOneTokenGivesResultsAndErrors(t *testing.T) {
	s := onEngine(t)
	run := s.ada.Run(s.Stage(rig.Manifest, rig.Program+"assert x < 3, 'too big'\n"), "run")
	id := s.ada.Request(run, view.Results)
	equal(t, "the item", s.Await(id).Title, "results of run (2 passed, 1 failed)")
	equal(t, "the commonest error", s.Sweeps.Experiments.Get(run).CommonError, "AssertionError: too big")
	lacks(t, s.ada.Transcript(), "fail")
	s.Release(id, view.Spec{Errors: true})
	contains(t, s.ada.Read(id), "AssertionError: too big")
}

func TestADeniedStartStaysDeniedWhenTheCountBeginsAnew(t *testing.T) {
	s := onStock(t)
	s.limit(func(l *policy.Limits) { l.UnreviewedExperiments = 1 })
	s.ada.Run(s.bundle, "first")
	id := s.ada.Submit(s.bundle, "second")
	s.ada.Refused(tools.ApprovalRequired, sweeps.StartExperiment, ofExperiment, id)
	s.Must(s.Gate.Queue.Deny([]string{s.Item(facade.ApprovalItem).ID}, ""))
	s.released(s.ada, scores)
	s.ada.Refused(tools.Denied, sweeps.StartExperiment, ofExperiment, id)
}

func TestAbandoningARunBringsItsRequestsToTheQueue(t *testing.T) {
	s := onStock(t)
	stuck := s.stock.Add(stocktest.Experiment{Experiment: glados.Experiment{Status: glados.Running}})
	id := s.ada.Call(sweeps.RequestArtifact, ofRequest, stuck, "results").ArtifactID
	s.Must(s.Sweeps.Experiments.Abandon(stuck))
	contains(t, s.Await(id).Question, "has not ended")
}
