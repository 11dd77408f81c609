package facade_test

import (
	"errors"
	"fmt"
	"testing"

	"glados-agent/facade"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// onDeployment sets a scene on glados-agent server, over a real MongoDB.
func onDeployment(t *testing.T) (s *scene, d *servertest.Deployment, login func()) {
	s, d = onEngine(t), servertest.New(t)
	d.Backend.Trials.Supply(stocktest.Outputs{glados.Results: stocktest.Bytes(rig.Results), glados.Logs: stocktest.Bytes("a log\n")})
	url := d.Start().URL
	t.Cleanup(s.Close)
	login = func() {
		_, err := s.Sweeps.Logins.WithToken(t.Context(), sweeps.Server{URL: url, CA: d.CA}, keys.NewSecret(d.Alice.Token))
		s.Must(err)
	}
	login()
	return s, d, login
}

func TestTheServerKeepsItsOwnRecordAndRefusesWithoutIt(t *testing.T) {
	s, d, _ := onDeployment(t)
	equal(t, "what it supports", fmt.Sprint(s.access(s.ada).Supports), "[update cancel delete remote_audit]")
	id := s.ada.Request(s.ada.Run(s.bundle, "run"), view.Results)
	s.Release(id, view.Spec{})
	equal(t, "the results", s.ada.Read(id), rig.Results)
	contains(t, fmt.Sprint(d.Records("")), " ada ")

	next := s.ada.Submit(s.bundle, "next")
	restore := d.RevokeAuditRole()
	s.ada.Refused(tools.DegradedMode, sweeps.StartExperiment, ofExperiment, next)
	equal(t, "the console shows it", s.Sweeps.Logins.Status().Degraded, true)
	equal(t, "its status", s.ada.Call(sweeps.GetExperiment, ofExperiment, next).Status, "CREATED")
	restore()
	testkit.Eventually(t, "the start", func() bool { return outcome(s.ada.Try(sweeps.StartExperiment, ofExperiment, next)) == "ok" })
}

func TestTheServerCatchesARestoredHome(t *testing.T) {
	s, d, login := onDeployment(t)
	old := s.closed()
	s.Must(s.Gate.Agents.Revoke("ada"))
	s.Restart()
	s.Close()
	equal(t, "an honest home is damaged", len(s.records("integrity_check")), 0)

	old.restore(s)
	s.Open()
	fails(t, errors.New(s.Item(facade.RepairItem).Title), "older copy")
	s.Restart()
	s.ada.Refused(tools.DegradedMode, sweeps.ListBundles, "")

	s.Confirm(s.Gate.Queue.Open(s.Item(facade.RepairItem).ID))
	heads := len(d.Records("audit_head"))
	login()
	s.Restart()
	testkit.Eventually(t, "a new head", func() bool { return len(d.Records("audit_head")) > heads })
	s.Restart()
	s.Must(s.Gate.Status().Damage)
}
