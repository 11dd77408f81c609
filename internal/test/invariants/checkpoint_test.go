package invariants

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/testkit"
)

// The engine has checkpoints 5.96 s and 7.45 s after a start. Every trial here ends between the two:
// it cannot end before the first, and an attempt in which a busy machine misses the second is repeated.
const (
	stepEnd      = 7450 * time.Millisecond
	stepAttempts = 5
)

// endings are the ways in which a run of two trials ends within that step.
var endings = []variant{
	{name: "early", script: "sleep 6"},
	{name: "late", script: "sleep 6.5"},
	{name: "all_fail", script: "sleep 6; exit 1", failed: 2},
	{name: "one_fails", script: `sleep 6; [ "$x" = 2 ] || exit 1`, failed: 1},
	{name: "timeout", script: "sleep 30", timeout: 6, failed: 2},
	{name: "large", script: "sleep 6; cell=$(printf %060000d 1)"},
}

// This test is not parallel, so that the package's other tests do not make it miss the step.
func TestAnEndThatIsNotShownYetHasNoInfluence(t *testing.T) {
	transcripts := make([]string, len(endings))
	var group sync.WaitGroup
	for i, v := range endings {
		group.Go(func() {
			t.Run(v.name, func(t *testing.T) {
				for range stepAttempts {
					transcript, inTime := probeEnd(t, v)
					if transcripts[i] = transcript; inTime {
						return
					}
					t.Log("the attempt missed the checkpoint")
				}
				t.Errorf("no attempt ended and was shown within the step:\n%s", transcripts[i])
			})
		})
	}
	group.Wait()
	compareTranscripts(t, endings, transcripts)
}

// prober is an agent that tries every call that might tell it of a run's end.
type prober struct {
	*testkit.Agent
	running   []string // as many experiments as running_experiments allows
	artifacts []string
}

func experimentArgs(id string) string { return fmt.Sprintf(`{"experiment_id":%q}`, id) }

func (p *prober) probe() {
	for _, id := range p.running {
		p.Call(sweeps.GetExperiment, experimentArgs(id))
	}
	for _, id := range p.artifacts {
		p.Call(tools.ReadArtifact, fmt.Sprintf(`{"artifact_id":%q}`, id))
	}
	for _, name := range []string{"watched", "cancelled"} {
		p.Call(sweeps.ListExperiments, fmt.Sprintf(`{"name":%q}`, name))
	}
	p.Call(sweeps.ListExperiments, "{}")
	p.Call(tools.ListActivity, "{}")
	p.Call(tools.GetAccess, "{}")
}

func (p *prober) request(id string, kind glados.Kind) {
	p.artifacts = append(p.artifacts, p.Request(id, string(kind), ""))
}

// probeEnd probes two runs before their end, between their end and its checkpoint, and after that.
// It returns the transcript, and whether the machine was quick enough for it to count.
func probeEnd(t *testing.T, v variant) (transcript string, inTime bool) {
	s := newTestEnv(t, newBackend(t, sweeps.Embedded, nil))
	process := s.headless(s.options(v.source(t, 2), "limits:\n  calls_per_second: 100000\n  running_experiments: 2\n  workers: 4\n")...)
	p := &prober{Agent: s.agent("claude")}
	j := newJob(t, "")
	j.step(p.Call, sweeps.ListBundles)
	j.step(p.Call, sweeps.UploadBundle)
	submit := func(name string) string {
		j.values = j.values.named(name)
		return j.step(p.Call, sweeps.SubmitExperiment).ExperimentID
	}
	watched, cancelled := submit("watched"), submit("cancelled")
	p.running = []string{watched, cancelled}

	var started []time.Time
	for _, id := range p.running {
		p.Must(sweeps.StartExperiment, experimentArgs(id), nil)
		var row sweeps.Row
		p.Must(sweeps.GetExperiment, experimentArgs(id), &row)
		started = append(started, time.UnixMilli(*row.StartedOn))
		p.request(id, glados.Logs)
	}
	checkpoint := started[0].Add(stepEnd)
	p.probe()

	// A log is sealed into the home once its run has really ended.
	testkit.Eventually(t, "both runs to end", func() bool {
		logs, err := filepath.Glob(filepath.Join(s.Dir.Sealed(), "artifacts", "content_*"))
		return err == nil && len(logs) == len(p.running)
	})
	p.probe()
	p.request(watched, glados.Results)
	_, cancelFailed := p.Call(sweeps.CancelExperiment, experimentArgs(cancelled))
	if !time.Now().Before(checkpoint) {
		process.Kill()
		return anonymous(p.Transcript()), false
	}
	if before := p.Transcript(); cancelFailed || strings.Contains(before, string(glados.Completed)) {
		t.Errorf("the end showed before its checkpoint:\n%s", before)
	}

	var last reply
	p.Must(sweeps.GetExperiment, fmt.Sprintf(`{"experiment_id":%q,"wait_seconds":40}`, watched), &last)
	if early := time.Until(checkpoint); last.Status != glados.Completed || early > 0 {
		t.Errorf("the wait gave %s, %v before the checkpoint", last.Status, early)
	}
	p.probe()
	p.Call(sweeps.CancelExperiment, experimentArgs(watched))
	must(t, process.Stop())
	v.checkFailures(s.openLocal(), watched)
	return anonymous(p.Transcript()), true
}
