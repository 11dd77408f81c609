package facade_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/keys"
)

const beyond = `{"bundle_id":%q,"name":%q,"parameters":[{"name":"x","max":"5"}]}`

func TestControlledHoldsEveryChangeForApproval(t *testing.T) {
	eachTool(t, anyTool, func(t *testing.T, tool tools.Tool) {
		s := onEngine(t)
		arguments := s.sample(tool)
		s.control()
		// A request for an artifact, or a proposed change, waits for the operator anyway.
		if mutating(tool) && !slices.Contains([]string{sweeps.RequestArtifact, resources.InspectResource, resources.ProposeChange}, tool.Name) {
			s.ada.Refused(tools.ApprovalRequired, tool.Name, "%s", arguments)
			s.ada.Refused(tools.ApprovalRequired, tool.Name, "%s", arguments)
			equal(t, "approvals", len(s.queued(facade.ApprovalItem)), 1)
			s.approve()
			s.Restart()
			defer func() { equal(t, "user_approval", s.lastRecord(tool.Name).Approved, true) }()
		}
		s.ada.Call(tool.Name, "%s", arguments)
	})
}

func TestScopedAllowsOnlyOwnWorkWithinTheDeclaration(t *testing.T) {
	s := onEngine(t)
	s.limit(func(l *policy.Limits) { l.TrialsPerExperiment = 3 })
	bob := s.Agent("bob")
	id := s.ada.Submit(s.bundle, "run")
	for _, tool := range []string{sweeps.CancelExperiment, sweeps.DeleteExperiment} {
		bob.Refused(tools.ApprovalRequired, tool, ofExperiment, id)
	}
	bob.Refused(tools.ApprovalRequired, sweeps.UpdateExperiment, `{"experiment_id":%q,"name":"bob's"}`, id)
	s.ada.Refused(tools.ApprovalRequired, sweeps.DeleteExperiment, ofExperiment, id)
	s.ada.Refused(tools.ApprovalRequired, sweeps.SubmitExperiment, `{"bundle_id":%q,"name":"n","parameters":[{"name":"x","values":["4"]}]}`, s.bundle)
	s.ada.Refused(tools.ApprovalRequired, sweeps.SubmitExperiment, `{"bundle_id":%q,"name":"n","parameters":[{"name":"x","values":["1","2","3"]}],"tags":[]}`, s.large())
	s.ada.Call(sweeps.CancelExperiment, ofExperiment, id)
	s.ada.Refused(tools.NotAvailable, sweeps.StartExperiment, ofExperiment, id)
}

// large stages and uploads a bundle with twice the trials.
func (s *scene) large() string {
	id := s.Stage(strings.Replace(rig.Manifest, "trialResult", "  - {name: y, type: integer, min: 1, max: 2, step: 1, default: -1, useDefault: false}\ntrialResult", 1), rig.Program)
	s.ada.Call(sweeps.UploadBundle, ofBundle, id)
	return id
}

// askBeyond has ada ask for a sweep beyond the declared range.
func (s *scene) askBeyond(name string) {
	s.Helper()
	s.ada.Call(sweeps.UploadBundle, ofBundle, s.bundle)
	s.ada.Refused(tools.ApprovalRequired, sweeps.SubmitExperiment, beyond, s.bundle, name)
}

func (s *scene) openApproval() *facade.Confirmation {
	s.Helper()
	c, err := s.Gate.Queue.Open(s.Item(facade.ApprovalItem).ID)
	s.Must(err)
	s.Cleanup(c.Close)
	return c
}

func TestAnApprovalShowsTheCallAndPassesItOnce(t *testing.T) {
	s := onEngine(t)
	s.askBeyond("run")
	c := s.openApproval()
	contains(t, fmt.Sprint(c.Facts), "x: 5, declared maximum 3")
	contains(t, fmt.Sprint(c.Facts), "5 trials")
	s.Must(confirm(c))
	equal(t, "its state", s.activity(s.ada).Approvals[0].State, "approved")

	s.Agent("bob").Refused(tools.ApprovalRequired, sweeps.SubmitExperiment, beyond, s.bundle, "run")
	s.ada.Refused(tools.ApprovalRequired, sweeps.SubmitExperiment, strings.Replace(beyond, "5", "6", 1), s.bundle, "run")
	s.ada.Call(sweeps.SubmitExperiment, beyond, s.bundle, "run")
	s.Advance(11 * time.Minute) // past its replay
	s.Restart()
	s.askBeyond("run")
}

func TestAnApprovalPassesOneOfManyAtOnce(t *testing.T) {
	s, standIn := onOurs(t)
	id := s.ada.Submit(s.bundle, "run")
	s.control()
	const rename = `{"experiment_id":%q,"name":"new"}`
	s.ada.Refused(tools.ApprovalRequired, sweeps.UpdateExperiment, rename, id)
	s.approve()
	var twins sync.WaitGroup
	for range 16 {
		twins.Go(func() { _, _ = s.ada.Try(sweeps.UpdateExperiment, rename, id) })
	}
	twins.Wait()
	equal(t, "requests", len(standIn.Requests(glados.RouteUpdate)), 1)
}

func TestARestagingEndsApprovals(t *testing.T) {
	s := onEngine(t)
	s.askBeyond("approved")
	s.approve()
	s.askBeyond("waiting")
	c := s.openApproval()
	s.restage()
	equal(t, "approving the old revision", confirm(c), facade.ErrGone)
	equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
	s.askBeyond("approved")
}

func TestApprovalsAndDenialsExpire(t *testing.T) {
	s := onEngine(t)
	s.askBeyond("denied")
	s.Must(s.Gate.Queue.Deny([]string{s.Item(facade.ApprovalItem).ID}, "too wide"))
	s.ada.Refused(tools.Denied, sweeps.SubmitExperiment, beyond, s.bundle, "denied")
	equal(t, "the note", s.activity(s.ada).Approvals[0].Note, "too wide")
	s.askBeyond("approved")
	s.approve()
	s.Advance(time.Hour)
	s.askBeyond("denied")
	s.askBeyond("approved")

	s.Advance(24*time.Hour - time.Minute)
	c := s.openApproval()
	s.Advance(time.Minute)
	equal(t, "approving too late", confirm(c), facade.ErrGone)
}

func TestAnApprovalIsCheckedAgainAsItCommits(t *testing.T) {
	each(t, map[string]func(*scene){
		"revoked":           func(s *scene) { s.Must(s.Gate.Agents.Revoke("ada")) },
		"paired":            func(s *scene) { s.pair("ada") },
		"a stricter policy": func(s *scene) { s.Policy(func(p *policy.Policy) { p.Pairing = policy.PairingAlways }) },
	}, func(t *testing.T, change func(*scene)) {
		s := onEngine(t)
		s.askBeyond("run")
		c := s.openApproval()
		change(s)
		equal(t, "confirmed", confirm(c) == nil, false)
	})
}

func TestTheFullGrant(t *testing.T) {
	each(t, map[string]func(*scene){
		"ends in time":       func(s *scene) { s.Advance(time.Hour) },
		"ends when revoked":  func(s *scene) { s.Must(s.Gate.Agents.EndGrant("ada")) },
		"ends with the exit": (*scene).Restart,
	}, func(t *testing.T, end func(*scene)) {
		s := onStock(t)
		s.askBeyond("before")
		s.Must(s.Gate.Agents.Grant("ada", []policy.Capability{policy.BeyondRange}, time.Hour, passphrase))
		equal(t, "granted", fmt.Sprint(s.access(s.ada).Granted), "[beyond_range]")
		s.ada.Call(sweeps.SubmitExperiment, beyond, s.bundle, "during")
		s.Agent("bob").Refused(tools.ApprovalRequired, sweeps.SubmitExperiment, beyond, s.bundle, "bob's")
		equal(t, "an artifact", s.state(s.ada, s.held(s.ada, scores)), "held")

		var wait func() tools.Code
		answer := s.stall(glados.RouteQuery, func() { wait = later(s.ada, sweeps.SubmitExperiment, beyond, s.bundle, "under way") })
		end(s)
		answer()
		wait()
		s.askBeyond("after")
		equal(t, "submits", len(s.stock.Requests(glados.RouteSubmit)), 1)
	})
}

func TestAGrantNeedsThePassphraseAndBounds(t *testing.T) {
	s := onEngine(t)
	good, known := passphrase, keys.NewSecret("the agent's own")
	fails(t, s.Gate.Agents.Grant("ada", policy.Capabilities, time.Hour, known), "wrong passphrase")
	equal(t, "the record", s.lastRecord("grant").Error, "denied")
	fails(t, s.Gate.Agents.Grant("ada", policy.Capabilities, time.Hour+1, good), "at most an hour")
	fails(t, s.Gate.Agents.Grant("ada", []policy.Capability{"release"}, time.Hour, good), "known capability")
	s.Must(keys.NewVault().Save(s.Dir.Vault(), known, 8))
	fails(t, s.Gate.Agents.Grant("ada", policy.Capabilities, time.Hour, known), "replaced")
	equal(t, "granted", len(s.access(s.ada).Granted), 0)
}
