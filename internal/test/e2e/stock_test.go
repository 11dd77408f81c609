package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

// onStock is a session that is logged in to stock GLADOS.
func onStock(t *testing.T, source string) (session, *stocktest.Server) {
	t.Parallel()
	stock, h := stocktest.Start(t), testkit.NewHome(t)
	login := h.Command("login", stock.URL, "--with-token", "--ca", stock.CAFile)
	login.Stdin = strings.NewReader(stocktest.Token)
	run(t, login, true)
	return session{h, h.Console("--stage", source), source, h.Agent("claude")}, stock
}

// settled runs the bundle on the stand-in, and requests its results.
func (s session) settled(stock *stocktest.Server, name string) (artifactID string) {
	job := s.agent.Start(`"name":"` + name + `"`)
	stock.Settle()
	s.agent.Must("get_experiment", fmt.Sprintf(`{"experiment_id":%q}`, job.ExperimentID), nil)
	return s.agent.Request(job.ExperimentID, "results", "")
}

// export has the console export the selected artifact, and returns its content.
func (s session) export(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "mine.csv")
	s.Press("e", "ctrl+u")
	s.Type(path + "\r")
	s.WaitFor("exported")
	return readFile(t, path)
}

func TestAServersResultsAreCompletedFromTheSweep(t *testing.T) {
	password := testkit.NewNeedle("pw")
	manifest := strings.Replace(rig.Manifest, "trialResult", "  - {name: key, type: string, default: "+string(password)+", useDefault: false}\nconfigFileFormat: yaml\ntrialResult", 1)
	s, stock := onStock(t, rig.Source(t, manifest, `#!/usr/bin/env python3
import sys
x = int(open(sys.argv[1]).read().split("x: ")[-1])
open("out.csv", "w").write(f"square\n{x * x}\n")
`))
	id := s.settled(stock, "yaml")
	s.WaitMatch(`▸ artifact .*filled in`)
	if got := s.export(t); got != "Experiment Run,square\n0,1\n1,4\n2,9\n" {
		t.Errorf("exported: %q", got)
	}
	s.Press("enter")
	s.WaitFor("no parameter columns (key, x)")
	s.Confirm()
	s.WaitFor("Nothing waits")
	if got := s.agent.Read(id).Content; got != rig.Results || password.In([]byte(s.agent.Transcript())) {
		t.Errorf("released: %q", got)
	}

	stock.Race()
	id = s.settled(stock, "raced")
	s.WaitFor("race on its first config")
	if page := s.agent.Read(id); page.State != "held" || strings.Contains(s.agent.Transcript(), "no trial") {
		t.Errorf("the agent was told: %s", s.agent.Transcript())
	}
}

func TestARowThatGLADOSCutShortIsCompleted(t *testing.T) {
	s, stock := onStock(t, rig.Source(t, rig.Manifest, rig.Program))
	stock.Race()
	id := s.settled(stock, "cut")
	s.WaitMatch(`▸ artifact .*filled in`)
	if got, want := s.export(t), strings.Replace(rig.Results, "1,4,2", "1,4", 1); got != want || got == rig.Results {
		t.Errorf("exported: %q", got)
	}
	s.Press("enter")
	s.WaitFor("cut off the parameters of 1 run (1)")
	s.Confirm()
	s.WaitFor("Nothing waits")
	if got := s.agent.Read(id).Content; got != rig.Results {
		t.Errorf("released: %q", got)
	}
}

func TestABundleReachesGLADOSWholeAndCheckSaysWhatDiffers(t *testing.T) {
	source := rig.Source(t, rig.Manifest, rig.Program+"import os\nassert os.path.isdir('../empty') and os.path.isdir('../made') and not os.access('../tool', os.X_OK)\nsys.exit(3)\n")
	for _, folder := range []string{"META-INF", "empty"} {
		must(t, os.Mkdir(filepath.Join(source, folder), 0o700))
	}
	writeFile(t, filepath.Join(source, "META-INF", "MANIFEST.MF"), "Manifest-Version: 1.0\n")
	writeFile(t, filepath.Join(source, "commandsToRun.txt"), "mkdir made\n")
	must(t, os.Chmod(writeFile(t, filepath.Join(source, "tool"), "#!/bin/sh\n"), 0o700))
	s, stock := onStock(t, source)
	contains(t, run(t, s.Command("check", "--glados", source), true), "only at ../", "cannot start tool", "commandsToRun.txt", "ignores its exit code")
	id := s.settled(stock, "whole")
	s.WaitFor("▸ artifact")
	s.Confirm()
	s.WaitFor("Nothing waits")
	if got := s.agent.Read(id).Content; got != rig.Results {
		t.Errorf("released: %q", got)
	}
}

func TestTheOperatorsRunIsListedAmongAServersExperiments(t *testing.T) {
	s, stock := onStock(t, rig.Source(t, rig.Manifest, rig.Program))
	s.settled(stock, "theirs")
	run(t, s.Command("run", shellSweep(t, "{x: {values: [7]}}", "", "echo loss=$1")), true)
	s.Press("2")
	s.WaitMatch(`(?s) tune .* theirs `)
	s.Press("home", "enter")
	s.WaitFor("lowest loss first")
}
