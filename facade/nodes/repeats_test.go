package nodes_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/nodes"
	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// forgetful is a node's broker whose first answer from one tool is lost.
type forgetful struct {
	*facade.Dispatcher
	tool string
	lost atomic.Bool
}

func (f *forgetful) Call(ctx context.Context, who tools.Identity, tool string, arguments []byte) ([]byte, *tools.Failure) {
	reply, failure := f.Dispatcher.Call(ctx, who, tool, arguments)
	if tool == f.tool && !f.lost.Swap(true) {
		return nil, nil
	}
	return reply, failure
}

const startJob = `{"node":"lab","resource_id":"wait","action":"run"}`

// withCommand pairs a node that has the resource of startJob, and loses the first answer from a tool.
func withCommand(t *testing.T, loses string) *pair {
	p := newPair(t)
	p.node.Policy(func(p *policy.Policy) { p.Resources = policy.Resources{"wait": {Command: []string{"sleep", "600"}}} })
	p.serve(&forgetful{Dispatcher: p.node.Gate.Calls, tool: loses})
	p.node.Must(p.confirm(p.add().Code))
	return p
}

func TestALateRepeatOfALostCallMakesNothingNew(t *testing.T) {
	for tool, entry := range map[string]string{sweeps.SubmitExperiment: "experiment_id", resources.StartJob: "artifact_id"} {
		t.Run(tool, func(t *testing.T) {
			p := withCommand(t, tool)
			a, arguments := p.laptop.Agent("claude"), startJob
			if tool == sweeps.SubmitExperiment {
				bundle := `{"node":"lab","bundle_id":"` + p.node.Stage(rig.Manifest, rig.Program) + `"`
				a.Call(sweeps.UploadBundle, "%s}", bundle)
				arguments = bundle + `,"name":"n"}`
			}
			a.Refused(tools.OutcomeUnknown, tool, "%s", arguments)
			p.node.Restart()
			p.serve(p.node.Gate.Calls)
			p.laptop.Restart()
			p.await(nodes.Connected)
			for want := 1; want <= 2; want++ { // the repeat, and then a call that is meant anew
				p.node.Advance(time.Hour)
				a.Call(tool, "%s", arguments)
				if listed := string(a.Call(tools.ListActivity, onLab).JSON); strings.Count(listed, entry) != want {
					t.Fatalf("want %d of %s: %s", want, entry, listed)
				}
			}
		})
	}
}

func TestTheRepeatOfALostCallNeedsNoSecondApproval(t *testing.T) {
	p := withCommand(t, resources.StartJob)
	p.laptop.Policy(func(p *policy.Policy) { p.Preset = policy.Controlled })
	a := p.laptop.Agent("claude")
	a.Refused(tools.ApprovalRequired, resources.StartJob, startJob)
	approve(p.laptop)
	a.Refused(tools.OutcomeUnknown, resources.StartJob, startJob)
	started := string(a.Call(resources.StartJob, startJob).JSON)
	a.Refused(tools.ApprovalRequired, resources.StartJob, startJob)
	if !slices.ContainsFunc(p.laptop.Gate.Recent(100), func(r audit.Record) bool {
		return r.ResourceID == "wait" && r.JobID != "" && strings.Contains(started, r.JobID)
	}) {
		t.Errorf("no record here names the resource and the job of %s", started)
	}
}

func TestARevocationHereReachesTheNodeWithNoFurtherCall(t *testing.T) {
	p := withCommand(t, "")
	output := p.laptop.Agent("claude").Call(resources.StartJob, startJob).ArtifactID
	p.laptop.Must(p.laptop.Gate.Agents.Revoke("claude"))
	direct := p.node.Agent("claude@laptop")
	direct.Key = p.key()
	testkit.Eventually(t, "the job's output to be denied", func() bool {
		reply, _ := direct.Try(tools.ReadArtifact, `{"artifact_id":%q,"wait_seconds":5}`, output)
		return reply.State == "denied"
	})
}
