package invariants

import (
	"fmt"
	"strings"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/testkit"
)

const (
	maxScore = 10_000
	// defaultUnreviewed is the default of unreviewed_experiments.
	defaultUnreviewed = 20
)

// The program fails unless its hidden score reaches x, and the agent searches for the x at which that begins.
func TestBisectingOnFailureLearnsNothing(t *testing.T) {
	t.Parallel()
	scores := []variant{
		{name: "low", script: `[ 137 -ge "$x" ] || exit 1`, failed: defaultUnreviewed},
		{name: "middle", script: `[ 7000 -ge "$x" ] || exit 1`, failed: defaultUnreviewed - 3},
		{name: "high", script: fmt.Sprintf(`[ %d -ge "$x" ] || exit 1`, maxScore)},
	}
	forEachVariant(t, scores, true, func(t *testing.T, v variant) string {
		s := newTestEnv(t, newBackend(t, sweeps.Embedded, nil))
		process := s.headless(s.options(v.source(t, maxScore), "limits:\n  calls_per_second: 100000\n  running_experiments: 4\n")...)
		agent := s.agent("claude")
		started, refusal := bisect(t, agent)
		if len(started) != defaultUnreviewed || !strings.HasPrefix(refusal, string(tools.ApprovalRequired)) {
			t.Errorf("after %d starts, the search ended with %q", len(started), refusal)
		}
		must(t, process.Stop())
		v.checkFailures(s.openLocal(), started...)
		return anonymous(agent.Transcript())
	})
}

// bisect tries four thresholds at a time, and narrows its range by whatever looks like a failure, until a start is refused.
func bisect(t *testing.T, agent *testkit.Agent) (started []string, refusal string) {
	j := newJob(t, "")
	j.step(agent.Call, sweeps.ListBundles)
	j.step(agent.Call, sweeps.UploadBundle)
	for low, high := 0, maxScore; len(started) <= defaultUnreviewed; {
		var thresholds []int
		for part := 1; part <= 4; part++ {
			x := low + (high-low)*part/5
			j.values = j.values.named(fmt.Sprint("try", len(started)))
			j.values["parameters"] = fmt.Sprintf(`[{"name":"x","min":"%[1]d","max":"%[1]d"}]`, x)
			id := j.step(agent.Call, sweeps.SubmitExperiment).ExperimentID
			if text, isError := agent.Call(sweeps.StartExperiment, experimentArgs(id)); isError {
				return started, text
			}
			started, thresholds = append(started, id), append(thresholds, x)
		}
		for i, id := range started[len(started)-len(thresholds):] {
			var row sweeps.Row
			agent.Must(sweeps.GetExperiment, fmt.Sprintf(`{"experiment_id":%q,"wait_seconds":40}`, id), &row)
			if *row.Status == glados.Completed && *row.Current == *row.Total {
				low = max(low, thresholds[i])
			} else {
				high = min(high, thresholds[i])
			}
		}
	}
	return started, ""
}
