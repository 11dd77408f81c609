package invariants

import (
	"flag"
	"os"
	"path/filepath"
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
	"glados-agent/internal/home"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// storedHomes has a folder for each release whose formats are new. Never change or remove one. To add one:
//
//	go test ./internal/test/invariants -run TestHomes -write-home NAME
const storedHomes = "testdata/homes"

var writeHome = flag.String("write-home", "", "first store a home of this `name`, written by today's code")

const (
	storedSubmit = `{"bundle_id":%q,"name":"stored","request_id":"once"}`
	storedDelete = `{"experiment_id":%q}`
	storedNote   = "not the log"
	storedBudget = 4321
)

// storeHome writes a home that has been through the whole job, with a login, a pairing and a bearer.
func storeHome(t *testing.T, dir string) {
	r := rig.New(t)
	r.Policy(func(p *policy.Policy) { p.Limits.TrialsPerDay = storedBudget })
	agent, bundleID := r.Agent("claude"), r.Stage(rig.Manifest, rig.Program)
	agent.Call(sweeps.UploadBundle, `{"bundle_id":%q}`, bundleID)
	id := agent.Call(sweeps.SubmitExperiment, storedSubmit, bundleID).ExperimentID
	agent.Call(sweeps.StartExperiment, `{"experiment_id":%q}`, id)
	agent.Call(sweeps.GetExperiment, `{"experiment_id":%q,"wait_seconds":40}`, id)
	r.Release(agent.Request(id, view.Results), view.Spec{})
	r.Must(r.Gate.Queue.Deny([]string{agent.Request(id, view.Logs)}, storedNote))
	agent.Request(id, view.Archive)
	agent.Refused(tools.ApprovalRequired, sweeps.DeleteExperiment, storedDelete, id)
	r.Confirm(r.Gate.Queue.Pair("paired"))
	_, err := r.Gate.Agents.IssueBearer("web")
	r.Must(err)
	r.Stock()
	r.Must(r.Gate.Close())

	r.Must(os.RemoveAll(filepath.Dir(r.Dir.AgentKey("paired")))) // private keys stay out of the repository
	r.Must(os.CopyFS(dir, os.DirFS(string(r.Dir))))
}

func TestHomesOfEarlierReleasesStillOpen(t *testing.T) {
	t.Parallel()
	if *writeHome != "" {
		storeHome(t, filepath.Join(storedHomes, *writeHome))
	}
	homes, err := os.ReadDir(storedHomes)
	must(t, err)
	for _, entry := range homes {
		t.Run(entry.Name(), func(t *testing.T) {
			r := openStored(t, filepath.Join(storedHomes, entry.Name()))
			checkStoredSettings(r)
			id := checkStoredArtifacts(t, r)
			checkStoredRun(t, r, id)
			r.Must(r.Gate.Close())
			_, err := audit.Verify(t.Context(), string(r.Dir), r.Vault.AuditKey())
			r.Must(err)
		})
	}
}

// openStored opens a copy of the home, on the engine and with its clock where the home's log ends.
func openStored(t *testing.T, dir string) *rig.Rig {
	r := &rig.Rig{TB: t}
	r.Dir = home.Dir(t.TempDir())
	r.Must(os.CopyFS(string(r.Dir), os.DirFS(dir)))
	var err error
	r.Vault, err = keys.OpenVault(r.Dir.Vault(), keys.NewSecret(testkit.Passphrase))
	r.Must(err)
	log := records(t, r.Dir)
	age := time.Since(log[len(log)-1].Time)
	r.Local = true
	r.Advance(-age)
	r.Open()
	t.Cleanup(r.Close)
	if status := r.Gate.Status(); status.Damage != nil || status.Tampered != nil || status.Audit != nil {
		t.Fatalf("%+v", status)
	}
	return r
}

func checkStoredSettings(r *rig.Rig) {
	if server, loggedIn := r.Sweeps.Logins.Server(); !loggedIn || server.CA == nil {
		r.Errorf("the login: %+v", server)
	}
	if got := r.Gate.Rules.Policy().Limits.TrialsPerDay; got != storedBudget {
		r.Errorf("trials_per_day is %d", got)
	}
	if !slices.ContainsFunc(r.Gate.Agents.List(), func(a facade.AgentInfo) bool { return a.Name == "web" && a.Bearer }) {
		r.Errorf("the bearer is gone: %+v", r.Gate.Agents.List())
	}
	r.Agent("paired").Refused(tools.PairingRequired, tools.GetAccess, "{}")
}

// checkStoredArtifacts returns the id of their experiment.
func checkStoredArtifacts(t *testing.T, r *rig.Rig) (experimentID string) {
	agent := r.Agent("claude")
	activity := decode[tools.Activity](t, string(agent.Call(tools.ListActivity, "{}").JSON))
	if len(activity.Artifacts) != 3 || len(activity.Submissions) != 1 || len(activity.Approvals) != 1 {
		t.Fatalf("%+v", activity)
	}
	archive, logs, results := activity.Artifacts[0].ID, activity.Artifacts[1].ID, activity.Artifacts[2].ID
	if got := agent.Read(results); got != rig.Results {
		t.Errorf("the release: %q", got)
	}
	if got := agent.Call(tools.ReadArtifact, `{"artifact_id":%q}`, logs); got.State != "denied" || got.Note != storedNote {
		t.Errorf("the denial: %s", got.JSON)
	}
	r.Release(archive, view.Spec{})
	if got := agent.Read(archive); !strings.Contains(got, string(inArchive)) {
		t.Errorf("the held archive: %q", got)
	}
	return activity.Submissions[0].ExperimentID
}

// checkStoredRun reads the engine's outputs anew, runs the stored program again, and uses the receipt and the approval.
func checkStoredRun(t *testing.T, r *rig.Rig, id string) {
	agent, staged := r.Agent("claude"), r.Sweeps.Bundles.List()[0]
	if again := agent.Call(sweeps.SubmitExperiment, storedSubmit, staged.ID).ExperimentID; again != id {
		t.Errorf("the same request_id made %s beside %s", again, id)
	}
	for _, experiment := range []string{id, agent.Run(staged.ID, "again")} {
		artifactID := agent.Request(experiment, view.Results)
		r.Release(artifactID, view.Spec{})
		if got := agent.Read(artifactID); got != rig.Results {
			t.Errorf("the results of %s: %q", experiment, got)
		}
	}
	r.Confirm(r.Gate.Queue.Open(r.Item(facade.ApprovalItem).ID))
	agent.Call(sweeps.DeleteExperiment, storedDelete, id)

	r.Stock() // a server that lacks the bundle, so that its sealed zip is read
	agent.Call(sweeps.UploadBundle, `{"bundle_id":%q}`, staged.ID)
}
