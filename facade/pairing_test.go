package facade_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/glados"
	"glados-agent/internal/home/inbox"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

func newKey() ed25519.PublicKey {
	key, _, _ := ed25519.GenerateKey(nil)
	return key
}

// bearer issues a bearer, and returns a caller that has it.
func (s *scene) bearer(name string) *rig.Agent {
	s.Helper()
	secret, err := s.Gate.Agents.IssueBearer(name)
	s.Must(err)
	equal(s, "files that hold the secret", len(testkit.Search(s, string(s.Dir), testkit.Needle(secret.Reveal()))), 0)
	a := s.Agent("")
	a.Bearer = sha256.Sum256([]byte(secret.Reveal()))
	return a
}

func TestAPairedNameNeedsItsKey(t *testing.T) {
	s := onStock(t)
	ada := s.pair("ada")
	id := s.released(ada, scores)
	s.Restart()
	other, bob := s.Agent("ada"), s.pair("bob")
	other.Key = bob.Key
	for _, impostor := range []*rig.Agent{other, s.Agent("ada")} {
		for _, tool := range rig.Catalog.Tools {
			impostor.Refused(tools.PairingRequired, tool.Name, ofArtifact, id)
			equal(t, "the record", s.lastRecord(tool.Name).Error, "pairing_required")
		}
	}
	equal(t, "with the key", ada.Read(id), scores)
}

func TestOneAgentCannotReadAnothersRelease(t *testing.T) {
	s := onStock(t)
	experiment := s.ada.Run(s.bundle, "run")
	id := s.ada.Request(experiment, view.Results)
	s.Release(id, view.Spec{})
	for _, other := range []*rig.Agent{s.Agent("bob"), s.pair("carol"), s.bearer("dave")} {
		failure := other.Refused(tools.NotFound, tools.ReadArtifact, ofArtifact, id)
		equal(t, "the words", failure, other.Refused(tools.NotFound, tools.ReadArtifact, ofArtifact, "art_none"))
		equal(t, "its activity", string(other.Call(tools.ListActivity, "").JSON), `{"approvals":[],"artifacts":[],"submissions":[]}`)
		equal(t, "its own request", s.state(other, other.Request(experiment, view.Results)), "held")
	}
}

func TestRevocationTakesEverythingBack(t *testing.T) {
	s := onStock(t)
	s.ada = s.pair("ada")
	released, held, bobs := s.released(s.ada, scores), s.held(s.ada, scores), s.released(s.Agent("bob"), scores)
	s.control()
	s.ada.Refused(tools.ApprovalRequired, sweeps.UploadBundle, ofBundle, s.bundle)
	s.approve()
	s.grantAll()

	s.Must(s.Gate.Agents.Revoke("ada"))
	s.ada.Refused(tools.Denied, tools.GetAccess, "")
	s.Agent("ada").Refused(tools.Denied, tools.GetAccess, "")
	equal(t, "the record", s.lastRecord(tools.GetAccess).Error, "denied")

	s.Must(s.Gate.Agents.Readmit("ada"))
	equal(t, "its artifacts", s.state(s.ada, released)+" "+s.state(s.ada, held), "denied denied")
	s.ada.Refused(tools.ApprovalRequired, sweeps.UploadBundle, ofBundle, s.bundle)
	equal(t, "bob's", s.state(s.Agent("bob"), bobs), "released")
	fails(t, s.Gate.Agents.Readmit("ada"), "not revoked")
}

func TestRevocationStopsACallThatIsUnderWay(t *testing.T) {
	s := onStock(t)
	id := s.ada.Submit(s.bundle, "run")
	for _, tool := range []string{sweeps.StartExperiment, sweeps.GetExperiment} {
		var wait func() tools.Code
		answer := s.stall(glados.RouteQuery, func() { wait = later(s.ada, tool, ofExperiment, id) })
		s.Must(s.Gate.Agents.Revoke("ada"))
		answer()
		equal(t, tool, wait(), tools.Denied)
		s.Must(s.Gate.Agents.Readmit("ada"))
	}
	equal(t, "starts", s.stock.Starts(id), 0)

	answer := s.stall(glados.RouteResults, func() { s.ada.Call(sweeps.RequestArtifact, ofRequest, s.finished(scores), "results") })
	testkit.Eventually(t, "the download", func() bool { return s.Gate.Status().Transfers != nil })
	s.Must(s.Gate.Agents.Revoke("ada"))
	answer()
	testkit.Eventually(t, "its end", func() bool { return s.Gate.Status().Transfers == nil })
	equal(t, "items and files", len(s.Gate.Queue.Items())+s.sealedFiles(), 0)
}

func TestThePairingSettings(t *testing.T) {
	type setting struct {
		pairing        policy.Pairing
		call, artifact tools.Code // for the unpaired
	}
	each(t, map[string]setting{
		"optional": {policy.PairingOptional, "ok", "ok"},
		"release":  {policy.PairingRelease, "ok", tools.PairingRequired},
		"always":   {policy.PairingAlways, tools.PairingRequired, tools.PairingRequired},
	}, func(t *testing.T, c setting) {
		s := onStock(t)
		withOwnKey := s.Agent("carol")
		withOwnKey.Key = newKey()
		unpaired := map[*rig.Agent]string{s.ada: "", s.bearer("bob"): "", withOwnKey: ""}
		for a := range unpaired {
			unpaired[a] = s.released(a, scores)
		}
		s.Policy(func(p *policy.Policy) { p.Pairing = c.pairing })
		for a, earlier := range unpaired {
			equal(t, "a mutation", outcome(a.Try(sweeps.UploadBundle, ofBundle, s.bundle)), c.call)
			equal(t, "a request", outcome(a.Try(sweeps.RequestArtifact, ofRequest, s.finished(scores), "results")), c.artifact)
			equal(t, "an earlier release", outcome(a.Try(tools.ReadArtifact, ofArtifact, earlier)), c.artifact)
		}
		paired := s.pair("dave")
		equal(t, "for the paired", paired.Read(s.released(paired, scores)), scores)
	})
}

func TestBearers(t *testing.T) {
	s := onEngine(t)
	old := s.bearer("web")
	s.Restart()
	equal(t, "the name", s.access(old).Agent, "web")
	current := s.bearer("web")
	for _, refused := range []*rig.Agent{old, s.Agent("")} {
		equal(t, "admitted", s.Gate.Calls.Admit(refused.Identity), false)
		refused.Refused(tools.Denied, tools.GetAccess, "")
	}
	equal(t, "the record", s.lastRecord("connect").Detail, "unknown bearer")
	equal(t, "admitted", s.Gate.Calls.Admit(current.Identity), true)

	s.pair("web")
	current.Refused(tools.Denied, tools.GetAccess, "")
	_, err := s.Gate.Agents.IssueBearer("web")
	fails(t, err, "is paired")

	revoked := s.bearer("other")
	s.Must(s.Gate.Agents.Revoke("other"))
	equal(t, "admitted", s.Gate.Calls.Admit(revoked.Identity), false)
}

func (s *scene) proposal(p inbox.Proposal, kind facade.ItemKind) (string, *facade.Confirmation) {
	s.Helper()
	s.Must(inbox.Put(s.Dir, p))
	id := s.Item(kind).ID
	c, err := s.Gate.Queue.Open(id)
	s.Must(err)
	s.Cleanup(c.Close)
	return id, c
}

func TestAProposedPairingNeedsItsCode(t *testing.T) {
	s, key := onEngine(t), newKey()
	_, c := s.proposal(inbox.Proposal{Pair: &inbox.Pair{Name: "ada", Key: key}}, facade.PairingItem)
	equal(t, "the token on screen", c.Token(), "")
	for _, wrong := range []string{"", keys.PairingCode("ada", newKey())} {
		equal(t, "a wrong code", c.Confirm(wrong, facade.Attention{}), handoff.ErrMismatch)
	}
	equal(t, "paired", s.access(s.ada).Paired, false)
	s.Must(c.Confirm(keys.PairingCode("ada", key), facade.Attention{}))
	s.ada.Key = key
	s.Restart()
	equal(t, "paired", s.access(s.ada).Paired, true)
	equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
}

func TestAPairingIsCheckedAgainAsItCommits(t *testing.T) {
	each(t, map[string]func(s *scene, id string){
		"denied":  func(s *scene, id string) { s.Must(s.Gate.Queue.Deny([]string{id}, "")) },
		"revoked": func(s *scene, _ string) { s.Must(s.Gate.Agents.Revoke("ada")) },
	}, func(t *testing.T, change func(*scene, string)) {
		s, key := onEngine(t), newKey()
		id, c := s.proposal(inbox.Proposal{Pair: &inbox.Pair{Name: "ada", Key: key}}, facade.PairingItem)
		change(s, id)
		equal(t, "confirmed", c.Confirm(keys.PairingCode("ada", key), facade.Attention{}) == nil, false)
	})
}

func TestAProposedBundleIsFrozenAndWaits(t *testing.T) {
	s := onEngine(t)
	source := rig.Source(t, rig.Manifest, rig.Program)
	_, c := s.proposal(inbox.Proposal{Stage: &inbox.Stage{Path: source, Network: true}}, sweeps.BundleItem)
	contains(t, fmt.Sprint(c.Facts), "the network")
	s.ada.Refused(tools.NotFound, sweeps.UploadBundle, ofBundle, c.Detail.(*sweeps.Staging).ID)
	s.Must(os.WriteFile(filepath.Join(source, "main.py"), []byte("# swapped\n"), 0o600))
	s.Must(confirm(c))
	equal(t, "the digest", s.Sweeps.Bundles.List()[1].Digest, c.Detail.(*sweeps.Staging).Digest)
	s.ada.Call(sweeps.UploadBundle, ofBundle, c.Detail.(*sweeps.Staging).ID)
	equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
}

func TestAMalformedProposalIsDropped(t *testing.T) {
	s := onEngine(t)
	s.Must(inbox.Put(s.Dir, inbox.Proposal{Pair: &inbox.Pair{Name: "../ada", Key: newKey()}}))
	s.Must(inbox.Put(s.Dir, inbox.Proposal{Pair: &inbox.Pair{Name: "ada", Key: []byte("short")}}))
	testkit.Eventually(t, "their removal", func() bool {
		left, _ := os.ReadDir(s.Dir.Inbox())
		return len(left) == 0
	})
	contains(t, s.lastRecord("connect").Detail, "malformed")
	equal(t, "the queue", len(s.Gate.Queue.Items()), 0)
}
