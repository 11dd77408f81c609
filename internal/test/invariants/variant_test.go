package invariants

import (
	"cmp"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"glados-agent/internal/test/rig"
)

// variant is one of several programs that an agent must not be able to tell apart.
type variant struct {
	name string
	// script is part of a trial's code. It finds its parameter in x, and may set the result in cell.
	script  string
	timeout int   // in seconds; 60 if zero
	failed  int64 // how many trials fail
}

// source writes the variant's experiment as a shell program, which sweeps x from 1 to last.
func (v variant) source(t *testing.T, last int) string {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "manifest.yml"), fmt.Sprintf(`name: hidden
hyperparameters:
  - {name: x, type: integer, min: 1, max: %d, step: 1, default: -1, useDefault: false}
experimentExecutable: run.sh
trialResult: out.csv
timeout: %d
`, last, cmp.Or(v.timeout, 60)))
	writeFile(t, filepath.Join(dir, "run.sh"), `#!/bin/sh
x=$(sed -n 's/^x *= *//p' "$1")
cell=1
`+v.script+`
printf 'score\n%s\n' "$cell" > out.csv
`)
	return dir
}

// checkFailures checks that the operator sees the failures that were hidden from the agent.
func (v variant) checkFailures(r *rig.Rig, experimentIDs ...string) {
	r.Helper()
	var failed int64
	for _, id := range experimentIDs {
		failed += r.Sweeps.Experiments.Get(id).Failed
	}
	if failed != v.failed {
		r.Errorf("the operator sees %d failed trials, want %d", failed, v.failed)
	}
}

// openLocal opens the home on the engine, once its process has stopped.
func (s *testEnv) openLocal() *rig.Rig {
	r := &rig.Rig{TB: s.t, Home: s.Home, Local: true}
	r.Open()
	s.t.Cleanup(r.Close)
	return r
}

// forEachVariant observes the variants, and then checks that all transcripts are the same.
func forEachVariant(t *testing.T, variants []variant, parallel bool, observe func(*testing.T, variant) (transcript string)) {
	transcripts := make([]string, len(variants))
	t.Cleanup(func() { compareTranscripts(t, variants, transcripts) })
	for i, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			if parallel {
				t.Parallel()
			}
			transcripts[i] = observe(t, v)
		})
	}
}

// compareTranscripts skips an empty transcript, whose subtest has failed or was not selected.
func compareTranscripts(t *testing.T, variants []variant, transcripts []string) {
	first := -1
	for i, got := range transcripts {
		switch {
		case got == "":
		case first < 0:
			first = i
		case got != transcripts[first]:
			t.Errorf("the agent can tell the programs apart:\n%s", udiff.Unified(variants[first].name, variants[i].name, transcripts[first], got))
		}
	}
}
