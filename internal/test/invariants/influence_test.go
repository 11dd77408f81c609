package invariants

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/home"
	"glados-agent/internal/test/rig"
)

// outcomes are Python, which is all that the stand-in for stock GLADOS runs.
var outcomes = []variant{
	{name: "one_digit"},
	{name: "warned_about", script: `cell = "ghp_" + "A1b2" * 9 + " \u202e\x1b[2J " + "word " * 9000`},
	{name: overHeldMiB, script: `cell = ",".join(["x" * 60000] * 10)`},
	{name: "all_fail", script: `sys.exit("no score")`, failed: 2},
	{name: "first_fails", script: `assert x != 1`, failed: 1},
	{name: "last_fails", script: `assert x != 2`, failed: 1},
	{name: "timeout", script: `time.sleep(30)`, timeout: 1, failed: 2},
}

const overHeldMiB = "over_held_mib"

func TestResultsHaveNoInfluenceBeforeARelease(t *testing.T) {
	forEachBackend(t, allBackends, func(t *testing.T, kind sweeps.ServerKind) {
		parallel := kind != sweeps.Extended // the tests share one database server, and use it one at a time
		forEachVariant(t, outcomes, parallel, func(t *testing.T, v variant) string { return observe(t, kind, v) })
	})
}

func (v variant) pythonSource(t *testing.T) string {
	manifest := strings.Replace(rig.Manifest, "timeout: 60", fmt.Sprint("timeout: ", cmp.Or(v.timeout, 60)), 1)
	return rig.Source(t, manifest, `#!/usr/bin/env python3
import configparser, sys, time
config = configparser.ConfigParser()
config.read(sys.argv[1])
x, cell = config.getint("DEFAULT", "x"), "1"
`+v.script+`
print(cell)
open("out.csv", "w", encoding="utf-8").write(",".join(f"c{i}" for i in range(cell.count(",") + 1)) + "\n" + cell + "\n")
`)
}

// observe does the whole job with the variant, and returns the agent's transcript and the audit log, without their ids and times.
// The agent looks only once the end is shown; TestAnEndThatIsNotShownYetHasNoInfluence covers the time before.
func observe(t *testing.T, kind sweeps.ServerKind, v variant) string {
	s := newTestEnv(t, newBackend(t, kind, nil))
	process := s.headless(s.options(v.pythonSource(t), highLimits+"  held_mib: 1\n")...)
	agent, j := s.agent("claude"), s.newJob("same")
	if kind == sweeps.Embedded {
		j.started = func(id string) {
			s.agent("watcher").Must(sweeps.GetExperiment, fmt.Sprintf(`{"experiment_id":%q,"wait_seconds":40}`, id), nil)
		}
	}
	if !j.run(agent.Call) {
		t.Fatalf("the job failed:\n%s", agent.Transcript())
	}
	j.values.callAll(t, agent.Call) // now with the artifacts held
	must(t, process.Stop())
	seen := anonymous(agent.Transcript() + auditTrail(t, s.Dir))

	// The operator does see a difference. Stock GLADOS withholds the results if any trial failed,
	// and neither server has any if the first one did.
	r := &rig.Rig{TB: t, Home: s.Home, Local: kind == sweeps.Embedded}
	r.Open()
	defer r.Close()
	missing := false
	for _, id := range j.artifacts {
		missing = missing || r.Await(id).Problem != ""
	}
	withheld := v.failed > 0 && (kind == sweeps.Stock || kind == sweeps.Extended && v.name != "last_fails")
	if want := v.name == overHeldMiB || withheld; missing != want {
		t.Errorf("an artifact is missing: %t, want %t", missing, want)
	}
	if kind == sweeps.Embedded {
		v.checkFailures(r, j.values.text("experiment_id"))
	}
	return seen
}

// The points that a search chooses are results too.
func TestASearchHasNoInfluenceBeforeARelease(t *testing.T) {
	optima := []variant{
		{name: "low", script: `cell=$(( (x-3)*(x-3) ))`},
		{name: "high", script: `cell=$(( (x-37)*(x-37) ))`},
		{name: "none", script: `exit 1`},
	}
	var mu sync.Mutex
	chosen := map[string]bool{}
	t.Cleanup(func() {
		if len(chosen) != len(optima) {
			t.Errorf("the searches did not differ: %v", chosen)
		}
	})
	forEachVariant(t, optima, true, func(t *testing.T, v variant) string {
		s := newTestEnv(t, newBackend(t, sweeps.Embedded, nil))
		process := s.headless(s.options(v.source(t, 40), highLimits+"  workers: 1\n")...)
		agent, j := s.agent("claude"), s.newJob("same")
		j.values = j.values.with("method", "bayes").with("metric", "score").with("goal", "minimize")
		j.values["trials"], j.values["parameters"] = "16", ""
		j.started = func(id string) {
			s.agent("watcher").Must(sweeps.GetExperiment, fmt.Sprintf(`{"experiment_id":%q,"wait_seconds":40}`, id), nil)
		}
		if !j.run(agent.Call) {
			t.Fatalf("the job failed:\n%s", agent.Transcript())
		}
		j.values.callAll(t, agent.Call)
		must(t, process.Stop())
		seen := anonymous(agent.Transcript() + auditTrail(t, s.Dir))
		best := s.openLocal().Sweeps.Experiments.Get(j.values.text("experiment_id")).Best
		mu.Lock()
		defer mu.Unlock()
		chosen[fmt.Sprint(best)] = true
		return seen
	})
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
