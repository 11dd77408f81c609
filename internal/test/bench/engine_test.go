package bench

import (
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/test/testkit"
)

// sweepTime runs a new experiment of the bundle, and times it from the start until its results are sealed.
// That is its real end: get_experiment shows an end only at the next checkpoint.
func (f fixture) sweepTime(agent *client, bundleID string, trials int) time.Duration {
	id := agent.submit(bundleID)
	elapsed, content := f.timeUntilSealed(func() {
		agent.startExperiment(id)
		agent.requestArtifact(id, "results")
	})
	defer content.Close()
	rows, err := csv.NewReader(content).ReadAll()
	must(f.b, err)
	if len(rows) != 1+trials || slices.Contains(rows[0], "Trial Status") {
		f.b.Fatalf("not all %d trials passed: the results have %d lines, and begin %q", trials, len(rows), rows[:min(len(rows), 2)])
	}
	return elapsed
}

const trainScript = `import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=int)
x = parser.parse_args().x
for epoch in range(1, 11):
    print(f"epoch: {epoch} loss: {x / epoch:.4f}")
`

const trainSweep = `program: train.py
method: grid
metric: {name: loss, goal: minimize}
parameters: {x: {min: 0, max: 99}}
`

func BenchmarkEngineSmallBundle(b *testing.B) {
	compareWithXargs(b, "100 trials of an argparse script, with 10 files in the bundle", 8)
}

func BenchmarkEngineLargeBundle(b *testing.B) {
	compareWithXargs(b, "100 trials of an argparse script, with 10,000 files in the bundle", 9_998)
}

// compareWithXargs gives xargs the interpreter itself, not a shim, and the engine's limits on threads.
func compareWithXargs(b *testing.B, title string, dataFiles int) {
	if !onPath("python3") {
		skip(b, "no python3")
	}
	python := run(b, exec.Command("python3", "-c", "import sys; print(sys.executable)"))
	var arguments strings.Builder
	for x := range 100 {
		fmt.Fprintf(&arguments, "--x=%d\n", x)
	}
	s := newFixture(b)
	bundle := testkit.Project(b, map[string]string{"train.py": trainScript, "sweep.yaml": trainSweep})
	for n := range dataFiles {
		name := filepath.Join(bundle, "data", fmt.Sprint(n/100), fmt.Sprint(n))
		must(b, os.MkdirAll(filepath.Dir(name), 0o700))
		must(b, os.WriteFile(name, []byte(name), 0o600))
	}
	s.serve("--stage", bundle)
	agent := s.agent()
	bundleID := agent.upload()
	compare(title, 5, func() time.Duration { return s.sweepTime(agent, bundleID, 100) }, timed(func() {
		xargs := exec.Command("xargs", "-n1", "-P", fmt.Sprint(runtime.NumCPU()), python, "train.py")
		xargs.Dir, xargs.Stdin = bundle, strings.NewReader(arguments.String())
		xargs.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1")
		run(b, xargs)
	}), "xargs -P", atMost(1.15))
}

// source writes an experiment of so many trials, whose program is a trivial native one.
func source(b *testing.B, trials int) string {
	if !onPath("cc") {
		skip(b, "no cc")
	}
	dir := b.TempDir()
	compile := exec.Command("cc", "-x", "c", "-o", filepath.Join(dir, "main"), "-")
	compile.Stdin = strings.NewReader("#include <stdio.h>\n" + `int main(void) { return fputs("h\n1\n", fopen("r.csv", "w")) < 0; }`)
	run(b, compile)
	must(b, os.WriteFile(filepath.Join(dir, "manifest.yml"), fmt.Appendf(nil, `name: trivial
trialResult: r.csv
experimentExecutable: main
hyperparameters: [{name: x, type: integer, default: -1, min: 1, max: %d, step: 1, useDefault: false}]
`, trials), 0o600))
	return dir
}

func BenchmarkEngineScale(b *testing.B) {
	measure := func(trials int) (each, peak figure) {
		s := newFixture(b)
		broker := s.serve("--stage", source(b, trials))
		agent := s.agent()
		all := s.sweepTime(agent, agent.upload(), trials)
		return took(all / time.Duration(trials)), mib(process{b, broker.Cmd.Process.Pid}.peakMiB())
	}
	fewEach, fewPeak := measure(1_000)
	manyEach, manyPeak := measure(10_000)
	report("Time for each of 10,000 trivial trials", manyEach, fewEach, "of 1,000", atMost(flat))
	report("Peak memory for 10,000 trivial trials", manyPeak, fewPeak, "for 1,000", atMost(flat))
}
