package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func stdoutOf(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func shellSweep(t *testing.T, parameters, more, program string) string {
	return testkit.Project(t, map[string]string{
		"main.sh": "#!/bin/sh\n" + program + "\n",
		"sweep.yaml": "name: tune\nprogram: main.sh\nmethod: grid\nmetric: {name: loss, goal: minimize}\n" +
			"command: ['${program}', '${x}']\nparameters: " + parameters + "\n" + more + "\n",
	})
}

func TestRunEndsWithTheBestTrialAndResultsRanksThem(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	source := shellSweep(t, "{x: {values: [1, 2, 3, 4]}}", "", `[ $1 = 4 ] && { echo "error: no luck" >&2; exit 1; }; echo loss=$(( ($1-2)*($1-2)*$1 ))`)
	contains(t, run(t, h.Command("results", "last"), false), "no experiment has been run")
	contains(t, run(t, h.Command("run", source, "--trials", "3"), false), "for the methods random and bayes")
	contains(t, stdoutOf(t, h.Command("run", source)), "3 of 4 trials passed, 1 failed", "error: no luck", "Best: loss = 0, in trial 1\n  x  2\n")
	if h.BrokerPID() != 0 {
		t.Error("the broker outlived its only run")
	}
	var outcome struct {
		ID   string
		Best struct{ Parameters map[string]string }
	}
	must(t, json.Unmarshal([]byte(stdoutOf(t, h.Command("run", source, "--json", "--name", "other", "--goal", "maximize"))), &outcome))
	if outcome.Best.Parameters["x"] != "3" {
		t.Errorf("maximized: %+v", outcome)
	}
	const header = "Experiment Run,loss,x,Trial Status\n"
	for args, want := range map[string]string{
		"tune":                               header + "0,1,1,passed\n1,0,2,passed\n2,3,3,passed\n3,,4,failed\n",
		"tune --best 9":                      header + "1,0,2,passed\n0,1,1,passed\n2,3,3,passed\n",
		"last --best 1":                      header + "2,3,3,passed\n",
		outcome.ID[:10] + " --best 1 --json": `[{"Experiment Run":"2","loss":"3","x":"3","Trial Status":"passed"}]` + "\n",
	} {
		if got := stdoutOf(t, h.Command(strings.Fields("results "+args)...)); got != want {
			t.Errorf("results %s:\n%s", args, got)
		}
	}
	contains(t, run(t, h.Command("results", "nothing"), false), `no experiment has the name "nothing"`)
	contains(t, run(t, h.Command("run", shellSweep(t, "{x: {values: [1]}}", "", "echo error: broken >&2; exit 1")), false), "no trial passed", "broken")
}

func TestRepeatedTrialsAreRankedByTheirMean(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	source := shellSweep(t, "{x: {values: [1, 2]}, seed: {values: [1, 2]}}", "glados: {env: {SEED: '${seed}'}}", `case $1$SEED in 11) l=0;; 12) l=10;; *) l=4;; esac; echo loss=$l`)
	contains(t, stdoutOf(t, h.Command("run", source, "--repeat-over", "seed")), "Best: loss = 4, the mean over seed")
	if got := stdoutOf(t, h.Command("results", "last", "--best", "1", "--json")); strings.Count(got, `"loss":"4"`) != 2 || strings.Contains(got, `"x":"1"`) {
		t.Error(got)
	}
}

func TestRunShowsProgressAndOnlyCtrlCCancelsIt(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	source := shellSweep(t, "{x: {values: [1, 2]}}", "", `[ $1 = 2 ] && sleep 600; echo loss=7`)
	lost := testkit.StartTerminal(t, h.Command("run", source, "--name", "lost"), 80, 24)
	lost.WaitFor("░ 1/2  best loss 7")
	lost.HangUp()
	lost.Wait()
	contains(t, run(t, h.Command("status"), true), "lost: 1 of 2 trials")
	contains(t, run(t, h.Command("results", "lost"), true), "0,7,1\n", "so far")
	contains(t, run(t, h.Command("cancel", "lost"), true), "Cancelled lost")

	watched := testkit.StartTerminal(t, h.Command("run", source), 80, 24)
	watched.WaitFor("1/2")
	watched.Type("\x03")
	watched.WaitFor("Cancelled; the finished trials are kept. 1 of 2 trials passed")
	if code := watched.Wait(); code != 130 {
		t.Errorf("it exited with %d", code)
	}
	contains(t, run(t, h.Command("status"), true), "not running", "none")
}

func TestAnExportedTrialRunsAgainAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	h, secret, variable := testkit.NewHome(t), testkit.NewNeedle("secret"), testkit.NewNeedle("variable")
	const hostile = `=it's $(touch pwned) "x"`
	source := shellSweep(t, fmt.Sprintf("{x: {values: [a, %q]}}", hostile),
		"glados: {secrets: [TOKEN], env: {PLACE: 'in ${envvar:WHERE}', PIN: '${envvar:SHORT}'}, keep: [model]}",
		`mkdir -p model; printf %s "$1" >model/best.pt; printf '\0%s' "$TOKEN" >model/args.bin; printf '\0' >model/other.bin; echo "given $TOKEN $PLACE $PIN"; echo loss=${#1}`)
	set := h.Command("secret", "set", "TOKEN")
	set.Stdin = strings.NewReader(string(secret))
	run(t, set, true)
	start := func() *exec.Cmd {
		cmd := h.Command("run", source)
		cmd.Env = append(os.Environ(), "WHERE="+string(variable), "SHORT=zq9zq")
		return cmd
	}
	contains(t, run(t, start(), false), "needs your token")
	terminal := testkit.StartTerminal(t, start(), 120, 30)
	terminal.Type(terminal.WaitMatch(`Type (\S+) to allow`)[1] + "\r")
	terminal.WaitFor("2 of 2 trials passed")
	terminal.Wait()
	writeFile(t, filepath.Join(source, "main.sh"), "edited")

	out := filepath.Join(t.TempDir(), "out")
	contains(t, run(t, h.Command("export", "last", out, "--trial", "2"), false), "no trial 2")
	if _, err := os.Stat(out); err == nil {
		t.Error("a failed export left its folder")
	}
	contains(t, run(t, h.Command("export", "last", out, "--trial", "1"), true), "break it: trial1/model/args.bin;")
	contains(t, textOf(t, out, "trials/1/files/model/other.bin"), "\x00")
	contains(t, run(t, h.Command("export", "last", out), false), "overwrites nothing")
	if found := testkit.Search(t, out, secret, variable, "zq9zq"); found != nil {
		t.Errorf("a value is in %q", found)
	}
	if trials, _ := os.ReadDir(filepath.Join(out, "trials")); len(trials) != 1 || textOf(t, out, "trials/1/files/model/best.pt") != hostile {
		t.Errorf("exported %v", trials)
	}
	contains(t, textOf(t, out, "results.csv"), `"'=it's`)
	contains(t, stdoutOf(t, h.Command("results", "last")), `"'=it's`)

	again := exec.Command(filepath.Join(out, "trials/1/run.sh"))
	contains(t, run(t, again, false), "set it first")
	again = exec.Command(again.Path)
	again.Env = append(os.Environ(), "TOKEN=t", "WHERE=w", "SHORT=s")
	if got := stdoutOf(t, again); got != fmt.Sprintf("given t in w s\nloss=%d\n", len(hostile)) || textOf(t, out, "code/model/best.pt") != hostile {
		t.Errorf("run again, it printed %q", got)
	}
}

func TestAManifestsTrialIsExportedAndItsResultsStayText(t *testing.T) {
	t.Parallel()
	h, out := testkit.NewHome(t), t.TempDir()
	source := rig.Source(t, rig.Manifest, "#!/usr/bin/env python3\nimport sys\nprint(open(sys.argv[1]).read())\nopen('out.csv', 'w').write('x\\n\\x1b]0;title\\x07\\n')\n")
	contains(t, stdoutOf(t, h.Command("run", source)), "3 of 3 trials passed", "No metric was named")
	terminal := testkit.StartTerminal(t, h.Command("results", "last"), 80, 24)
	if terminal.WaitFor("]0;title"); terminal.Wait() != 0 || terminal.Title() != "" {
		t.Error("the terminal obeyed a result")
	}
	contains(t, stdoutOf(t, h.Command("results", "last", "--json")), `"x.1":"3"`)
	run(t, h.Command("export", "last", out), true)
	contains(t, stdoutOf(t, exec.Command(filepath.Join(out, "trials/2/run.sh"))), "x = 3")
}
