package e2e

import (
	"testing"

	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func TestAFullDiskPausesTheRunAndLosesNoTrial(t *testing.T) {
	if !testkit.OnSmallDisk(t, testkit.BinaryEnv+"="+testkit.Binary(t)) {
		return
	}
	h := testkit.NewHome(t)
	s := session{Home: h, Terminal: h.Console("--stage", rig.Source(t, rig.Manifest, rig.Program)), agent: h.Agent("claude")}
	free := testkit.FillDisk(t, 1_500_000)
	id := s.agent.Request(s.agent.Start(`"name":"`+longName+`"`).ExperimentID, "results", "")

	const cause = `the disk is full \([\d.]+ MB left under the home\)`
	s.WaitMatch(`(?s)▸ paused .*` + cause + `.*Audit stream`)
	s.Press("2")
	s.WaitMatch(`(?s)✗ paused.*Paused +` + cause)

	free()
	s.WaitFor("✓ completed")
	s.Press("1")
	s.WaitMatch(`▸ artifact`)
	s.WaitGone("paused")
	s.Confirm()
	if got := s.agent.Read(id).Content; got != rig.Results {
		t.Errorf("the results are:\n%s", got)
	}
}
