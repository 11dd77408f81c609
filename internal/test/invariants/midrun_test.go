package invariants

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/rig"
)

// midRunHome was written by version 1 of the formats, and closed in the middle of a run. Never change it.
//
// Its shell program sweeps x from 1 to 4, and reports x squared and the Unix time. The template sets db_password.
// The experiment "finished" has its log released, its results held, and its deletion waiting for approval.
// The experiment "half" has finished the first two trials. The list of staged folders, which held a path, is left out.
const (
	midRunHome     = "testdata/midrun/1"
	midRunConstant = "not-for-agents"
)

func TestAHomeClosedInTheMiddleOfARunOpensWhole(t *testing.T) {
	t.Parallel()
	opened := time.Now()
	r := openStored(t, midRunHome)
	agent := r.Agent("claude")
	if limits := r.Gate.Rules.Policy().Limits; limits.TrialsPerDay != storedBudget || limits.UnreviewedExperiments != defaultUnreviewed {
		t.Errorf("the stored policy: %+v", limits)
	}
	activity := decode[tools.Activity](t, string(agent.Call(tools.ListActivity, "{}").JSON))
	if len(activity.Artifacts) != 2 || len(activity.Submissions) != 2 || len(activity.Approvals) != 1 || activity.Approvals[0].State != "pending" {
		t.Fatalf("%+v", activity)
	}
	results, logs := activity.Artifacts[0].ID, activity.Artifacts[1].ID
	half, finished := activity.Submissions[0].ExperimentID, activity.Submissions[1].ExperimentID

	if got, want := agent.Read(logs), readFile(t, midRunHome+".released.txt"); got != want {
		t.Errorf("the release is %q, and was %q", got, want)
	}
	checkDefaultViewHidesTheConstant(r, agent, results)

	resumed := agent.Request(half, view.Results)
	r.Confirm(r.Gate.Artifacts.Release(t.Context(), resumed, nil))
	checkEachTrialRanOnce(t, agent.Read(resumed), opened)

	agent.Refused(tools.ApprovalRequired, sweeps.DeleteExperiment, storedDelete, finished)
	r.Confirm(r.Gate.Queue.Open(activity.Approvals[0].ID))
	agent.Call(sweeps.DeleteExperiment, storedDelete, finished)

	r.Must(r.Gate.Close())
	_, err := audit.Verify(t.Context(), string(r.Dir), r.Vault.AuditKey())
	r.Must(err)
}

func checkDefaultViewHidesTheConstant(r *rig.Rig, agent *rig.Agent, id string) {
	if item := r.Await(id); item.Kind != facade.ArtifactItem || item.Problem != "" || agent.Read(id) != "" {
		r.Fatalf("the held results: %+v", item)
	}
	whole, err := r.Gate.Artifacts.Release(r.Context(), id, &view.Spec{})
	r.Must(err)
	text, err := io.ReadAll(whole.Text)
	whole.Close()
	if err != nil || !strings.Contains(string(text), midRunConstant) {
		r.Errorf("the operator's whole view lacks the constant: %q, %v", text, err)
	}
	r.Confirm(r.Gate.Artifacts.Release(r.Context(), id, nil))
	if got := agent.Read(id); !strings.HasPrefix(got, "Experiment Run,square,ran_at,x\n") || strings.Count(got, "\n") != 5 || strings.Contains(got, midRunConstant) {
		r.Errorf("the default view: %q", got)
	}
}

// checkEachTrialRanOnce checks that the first two trials kept their stored results, and that the others ran after the home was opened.
func checkEachTrialRanOnce(t *testing.T, results string, opened time.Time) {
	rows, err := csv.NewReader(strings.NewReader(results)).ReadAll()
	if err != nil || len(rows) != 5 {
		t.Fatalf("the resumed run gave %q, %v", results, err)
	}
	for trial, row := range rows[1:] {
		x := trial + 1
		ranAt, err := strconv.ParseInt(row[2], 10, 64)
		must(t, err)
		ranNow := opened.Unix()-1 <= ranAt && ranAt <= time.Now().Unix()
		if !slices.Equal(row, []string{fmt.Sprint(trial), fmt.Sprint(x * x), row[2], fmt.Sprint(x)}) || ranNow != (x > 2) {
			t.Errorf("trial %d gave %q; it ran after the home was opened: %t", trial, row, ranNow)
		}
	}
}
