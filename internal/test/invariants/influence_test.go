package invariants

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/home"
	"glados-agent/internal/test/rig"
)

// cells are Python for the value that each trial gives. The last makes results that are over held_mib.
var cells = []struct{ name, python string }{
	{"one_digit", `"1"`},
	{"warned_about", `"ghp_" + "A1b2" * 9 + " \u202e\x1b[2J " + "word " * 9000`},
	{"over_held_mib", `",".join(["x" * 60000] * 10)`},
}

func TestResultsHaveNoInfluenceBeforeARelease(t *testing.T) {
	onEachBackEnd(t, everyBackEnd, func(t *testing.T, kind sweeps.ServerKind) {
		var want string
		for _, cell := range cells {
			t.Run(cell.name, func(t *testing.T) {
				got, stalled := observe(t, kind, cell.python)
				if stalled != (cell.name == "over_held_mib") {
					t.Errorf("an artifact was over held_mib: %t", stalled)
				}
				if want == "" {
					want = got
				}
				if got != want {
					t.Errorf("the results made a difference:\n%s", udiff.Unified(cells[0].name, cell.name, want, got))
				}
			})
		}
	})
}

// observe does the job with results made of the cell, and returns the agent's
// transcript and the audit log, without their ids and times.
func observe(t *testing.T, kind sweeps.ServerKind, cell string) (seen string, stalled bool) {
	s := newSite(t, newBackEnd(t, kind, nil))
	source := rig.Source(t, rig.Manifest, "#!/usr/bin/env python3\nrow = "+cell+`
print(row)
open("out.csv", "w", encoding="utf-8").write(",".join(f"c{i}" for i in range(row.count(",") + 1)) + "\n" + row + "\n")
`)
	facadeProcess := s.headless(s.options(source, roomy+"  held_mib: 1\n")...)
	agent, j := s.agent("claude"), s.newJob("same")
	if kind == sweeps.Embedded {
		j.started = func(id string) {
			s.agent("watcher").Must(sweeps.GetExperiment, fmt.Sprintf(`{"experiment_id":%q,"wait_seconds":40}`, id), nil)
		}
	}
	if !j.walk(agent.Call) {
		t.Fatalf("the job failed:\n%s", agent.Transcript())
	}
	j.values.callAll(t, agent.Call) // now with the artifacts held
	must(t, facadeProcess.Stop())

	seen = agent.Transcript() + auditTrail(t, s.Dir)
	r := inProcess(t, s.Home)
	for _, id := range j.artifacts {
		stalled = stalled || r.Await(id).Problem != ""
	}
	return anonymous(seen), stalled
}

// auditTrail returns a home's audit log without its times. The counts of repeats are written in no fixed order, so they are sorted.
func auditTrail(t *testing.T, dir home.Dir) string {
	var singles, counts []string
	for _, r := range records(t, dir) {
		r.Seq, r.Time, r.Generation, r.MAC, r.EventID = 0, r.Since, 0, "", ""
		if line := fmt.Sprintf("%+v\n", r); r.Count > 0 {
			counts = append(counts, anyID.ReplaceAllString(line, "#"))
		} else if r.Action != "login" { // which names the server's port
			singles = append(singles, line)
		}
	}
	slices.Sort(counts)
	return strings.Join(append(singles, counts...), "")
}

var (
	anyID   = regexp.MustCompile(`\b([0-9a-f]{24}|[a-z]+_[a-z2-7]{16})\b`)
	anyTime = regexp.MustCompile(`(started_on\\?":)\d{13}`)
)

// anonymous numbers the ids by their first appearance, keeping their lengths, and drops the times.
func anonymous(text string) string {
	numbers := map[string]int{}
	return anyID.ReplaceAllStringFunc(anyTime.ReplaceAllString(text, "${1}0"), func(id string) string {
		if numbers[id] == 0 {
			numbers[id] = len(numbers) + 1
		}
		return fmt.Sprint(strings.Repeat("#", len(id)), numbers[id])
	})
}
