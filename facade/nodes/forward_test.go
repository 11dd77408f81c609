package nodes_test

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/nodes"
	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

const onLab = `{"node":"lab"}`

func TestOnlyAPairedMachineGetsIn(t *testing.T) {
	p := newPair(t)
	a := p.laptop.Agent("claude")
	a.Refused(tools.NotFound, tools.GetAccess, onLab)
	s := p.add()
	a.Refused(tools.PairingRequired, tools.GetAccess, onLab)
	if p.confirm("AAAA-AAAA-AAAA") == nil || s.State != nodes.Unpaired || s.Waiting != 0 {
		t.Fatalf("a wrong code pairs, or the status before is %+v", s)
	}
	p.node.Must(p.confirm(s.Code))
	if there := string(a.Call(tools.GetAccess, onLab).JSON); !strings.Contains(there, `"agent":"claude@laptop","paired":true`) {
		t.Errorf("on the node: %s", there)
	}
	stranger, _, _ := ed25519.GenerateKey(nil)
	for _, key := range []ed25519.PublicKey{nil, stranger} {
		impostor := p.node.Agent("claude@laptop")
		impostor.Key = key
		impostor.Refused(tools.PairingRequired, tools.GetAccess, "{}")
		if standing := p.node.Gate.Calls.Standing(tools.Identity{Name: "@laptop", Key: key}); standing != (tools.Standing{}) {
			t.Errorf("a stranger learns %+v", standing)
		}
	}

	p.node.Must(p.node.Gate.Agents.Revoke("claude@laptop"))
	a.Refused(tools.Denied, tools.GetAccess, onLab)
	other := p.laptop.Agent("other")
	other.Call(tools.GetAccess, onLab)
	p.node.Must(p.node.Gate.Agents.Revoke("@laptop"))
	other.Refused(tools.Denied, tools.GetAccess, onLab)
	p.node.Must(p.node.Gate.Agents.Readmit("@laptop"))
	other.Refused(tools.PairingRequired, tools.GetAccess, onLab)
}

func TestEachGateDecidesForItself(t *testing.T) {
	p := paired(t)
	upload := `{"node":"lab","bundle_id":"` + p.node.Stage(rig.Manifest, rig.Program) + `"}`
	for _, r := range []*rig.Rig{p.laptop, p.node} {
		r.Policy(func(p *policy.Policy) { p.Preset = policy.Controlled })
	}
	a := p.laptop.Agent("claude")
	a.Refused(tools.ApprovalRequired, sweeps.UploadBundle, "%s", upload)
	if items := p.node.Gate.Queue.Items(); items != nil {
		t.Fatalf("a call that this gate refused left %v on the node", items)
	}
	approve(p.laptop)
	a.Refused(tools.ApprovalRequired, sweeps.UploadBundle, "%s", upload)
	approve(p.node)
	a.Call(sweeps.UploadBundle, "%s", upload)
	a.Refused(tools.ApprovalRequired, sweeps.UploadBundle, "%s", upload) // the approval here is spent

	p.laptop.Must(p.laptop.Gate.Agents.Grant("claude", policy.Capabilities, time.Minute, keys.NewSecret(testkit.Passphrase)))
	a.Refused(tools.ApprovalRequired, sweeps.SubmitExperiment, `%s,"name":"n"}`, strings.TrimSuffix(upload, "}"))
	p.laptop.Policy(func(p *policy.Policy) { p.Pairing = policy.PairingRelease })
	a.Refused(tools.PairingRequired, tools.ReadArtifact, `{"node":"lab","artifact_id":"a"}`)
	a.Refused(tools.PairingRequired, resources.StartJob, `{"node":"lab","resource_id":"r","action":"run"}`)
	a.Refused(tools.PairingRequired, sweeps.RequestArtifact, `{"node":"lab","experiment_id":"%024d","kind":"logs"}`, 0)
}

func TestAJobOnANodeAndItsRevocation(t *testing.T) {
	for name, revoke := range map[string]func(*pair){
		"here": func(p *pair) {
			p.laptop.Must(p.laptop.Gate.Agents.Revoke("claude"))
			p.laptop.Must(p.laptop.Gate.Agents.Readmit("claude"))
		},
		"there": func(p *pair) {
			p.node.Must(p.node.Gate.Agents.Revoke("@laptop"))
			p.await(nodes.Revoked)
			p.node.Must(p.confirm(p.add().Code))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := paired(t)
			a, bundle := p.laptop.Agent("claude"), p.node.Stage(rig.Manifest, rig.Program)
			a.Call(sweeps.UploadBundle, `{"node":"lab","bundle_id":%q}`, bundle)
			id := a.Call(sweeps.SubmitExperiment, `{"node":"lab","bundle_id":%q,"name":"n","parameters":[{"name":"x","max":1}]}`, bundle).ExperimentID
			a.Call(sweeps.StartExperiment, `{"node":"lab","experiment_id":%q}`, id)
			artifact := a.Call(sweeps.RequestArtifact, `{"node":"lab","experiment_id":%q,"kind":"results"}`, id).ArtifactID
			p.node.Release(p.node.Await(artifact).ID, view.Spec{})
			read := `{"node":"lab","artifact_id":"` + artifact + `"}`
			if got := a.Call(tools.ReadArtifact, "%s", read).Content; !strings.HasPrefix(got, "Experiment Run") {
				t.Errorf("the agent reads %q", got)
			}
			p.laptop.Agent("other").Refused(tools.NotFound, tools.ReadArtifact, "%s", read)
			p.node.Agent("claude").Refused(tools.NotFound, tools.ReadArtifact, `{"artifact_id":%q}`, artifact)
			// An honest node's replies pass whole.
			direct := p.node.Agent("claude@laptop")
			direct.Key = p.key()
			for _, tool := range []string{tools.ListActivity, sweeps.ListBundles} {
				if got, want := a.Call(tool, onLab).JSON, direct.Call(tool, "{}").JSON; string(got) != string(want) {
					t.Errorf("%s gives\n%s\nin place of\n%s", tool, got, want)
				}
			}

			revoke(p)
			if after := a.Call(tools.ReadArtifact, "%s", read); after.Content != "" {
				t.Errorf("the name's next holder reads %s", after.JSON)
			}
		})
	}
}

// key is the laptop's, as the node knows it.
func (p *pair) key() ed25519.PublicKey {
	return ed25519.NewKeyFromSeed(p.laptop.Vault.Key("node v1 here " + p.lab.Home)).Public().(ed25519.PublicKey)
}

func TestBothLogsHaveEachCallUnderOneID(t *testing.T) {
	p := paired(t)
	a := p.laptop.Agent("claude")
	a.Call(sweeps.ListBundles, onLab)
	a.Call(sweeps.ListBundles, onLab)
	a.Refused(tools.NotFound, sweeps.UploadBundle, `{"node":"lab","bundle_id":"none"}`)
	a.Call(sweeps.UploadBundle, `{"node":"lab","bundle_id":%q}`, p.node.Stage(rig.Manifest, rig.Program))
	events := func(r *rig.Rig, agent string) (ids []string) {
		for _, record := range r.Gate.Recent(100) {
			if record.Agent == agent && record.Result != audit.Pending {
				ids = append(ids, record.EventID+record.Action+record.Error)
			}
		}
		return ids
	}
	testkit.Eventually(t, "the same four records in both logs", func() bool {
		here := events(p.laptop, "claude")
		return len(here) == 4 && slices.Equal(here, events(p.node, "claude@laptop"))
	})
}

func TestACallIsNeverForwardedTwice(t *testing.T) {
	p := paired(t)
	back := nodes.Node{Name: "lab", Destination: "here", As: "node", Program: p.lab.Program, Home: string(p.laptop.Dir)}
	(&pair{laptop: p.node, lab: back}).add()
	direct := p.node.Agent("claude@laptop")
	direct.Key = p.key()
	direct.Refused(tools.Denied, tools.GetAccess, onLab)
	if access := string(direct.Call(tools.GetAccess, "{}").JSON); !strings.Contains(access, `"nodes":[]`) {
		t.Errorf("another machine's agent is told %s", access)
	}
}

func TestLinksOutlastRestartsButNotARemovalOrARepair(t *testing.T) {
	p := paired(t)
	a := p.laptop.Agent("claude")
	p.node.Must(p.socket.Close())
	p.await(nodes.NotRunning)
	a.Refused(tools.ConsoleNotRunning, tools.GetAccess, onLab)
	p.node.Restart()
	p.serve(p.node.Gate.Calls)
	p.await(nodes.Connected)
	p.laptop.Restart()
	p.await(nodes.Connected)
	a.Call(tools.GetAccess, onLab)

	p.laptop.Must(p.laptop.Nodes.Remove("lab"))
	a.Refused(tools.NotFound, tools.GetAccess, onLab)
	if state := p.add().State; state != nodes.Connected {
		t.Errorf("added again, it is %s", state)
	}

	p.laptop.Close()
	p.laptop.Must(os.Remove(filepath.Join(string(p.laptop.Dir), audit.HeadFileName)))
	p.laptop.Open()
	a.Refused(tools.DegradedMode, tools.GetAccess, onLab)
	p.laptop.Confirm(p.laptop.Gate.Queue.Open(p.laptop.Item(facade.RepairItem).ID))
	if left := p.laptop.Nodes.List(); left != nil {
		t.Errorf("a repair keeps %v", left)
	}
}

func TestAFloodOfForwardedReadsIsCounted(t *testing.T) {
	p := paired(t)
	a := p.laptop.Agent("claude")
	for range 400 {
		a.Call(sweeps.ListBundles, onLab)
	}
	for _, r := range []*rig.Rig{p.laptop, p.node} {
		if records := r.Gate.Status().Records; records > 300 {
			t.Errorf("400 reads left %d records", records)
		}
	}
}

func TestAnHonestNodesResourcesPassWhole(t *testing.T) {
	p := paired(t)
	rules, err := policy.Read(strings.NewReader(fmt.Sprintf(`resources:
  thesis: {folder: %q, changes: true, description: "Drafts, 2nd"}
  say: {command: [echo, "${n}", "${word}"], parameters: {n: {min: 0, max: 0.5}, word: [a b, c]}}
  tracker: {unit: mlflow.service, actions: [start, stop, restart, reload]}
  db: {compose: lab-db}`, testkit.Project(t, map[string]string{"notes.txt": "a\n"}))))
	p.node.Must(err)
	p.node.Policy(func(p *policy.Policy) { p.Resources = rules.Resources })
	a, direct := p.laptop.Agent("claude"), p.node.Agent("claude@laptop")
	direct.Key = p.key()
	same := func(tool, members string) rig.Reply {
		t.Helper()
		got := a.Call(tool, `{%s"node":"lab"}`, members)
		if want := direct.Call(tool, `{%s"node":null}`, members); string(got.JSON) != string(want.JSON) {
			t.Errorf("%s gives\n%s\nin place of\n%s", tool, got.JSON, want.JSON)
		}
		return got
	}
	same(resources.ListResources, "")
	listing := same(resources.InspectResource, `"resource_id":"thesis","what":"listing",`).ArtifactID
	p.node.Release(p.node.Await(listing).ID, view.Spec{})
	rows := strings.Split(same(tools.ReadArtifact, `"artifact_id":"`+listing+`",`).Content, "\n")
	file, _, _ := strings.Cut(rows[len(rows)-2], ",")
	same(resources.ProposeChange, `"resource_id":"thesis","action":"delete","file_id":"`+file+`","reason":"r",`)
	started := same(resources.StartJob, `"resource_id":"say","action":"run","request_id":"r","parameters":[{"name":"n","value":0.10},{"name":"word","value":"c"}],`)
	job := regexp.MustCompile(`"job_id":"\w+",`).FindString(string(started.JSON))
	a.Call(resources.GetJob, `{%s"node":"lab"}`, job)
	same(tools.ListActivity, "")
}
