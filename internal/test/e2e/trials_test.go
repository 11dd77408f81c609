package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"glados-agent/internal/test/testkit"
)

func printingSweep(t *testing.T, script, keys string) string {
	return testkit.Project(t, map[string]string{
		"train.sh":   `export "$@"; ` + script,
		"sweep.yaml": "program: train.sh\ncommand: [sh, train.sh, '${args_no_hyphens}']\nmetric: {name: loss, goal: minimize}\n" + keys,
	})
}

func TestTheOperatorStopsRetriesAndExportsTrialsUnseen(t *testing.T) {
	t.Parallel()
	h, source := testkit.NewHome(t), printingSweep(t, `echo "epoch=1 loss=9"; echo "epoch=2 loss=$x"; echo "weights $x" >model.pt
case $x in 1) echo "still going"; sleep 50;; 2) echo "KeyError: two" >&2; exit 1;; esac`,
		"method: grid\nparameters: {x: {values: [3, 2, 1]}}\nglados: {keep: [model.pt]}\n")
	s := session{h, h.Console("--stage", source), source, h.Agent("claude")}
	id := s.agent.Request(s.agent.Start(`"name":"tune"`).ExperimentID, "results", "")
	s.WaitMatch(`(?s)tune .*2/3.*★ loss 3 +x=3.*start_experiment +✓ ok tune`)
	s.Press("2", "enter")
	s.WaitMatch(`(?s)▸ +2 +● running +1 .*loss by step.*still going`)
	s.Press("r")
	s.WaitFor("row 1/2")
	s.Press("esc", "x", "y")
	s.WaitMatch(`(?s)▸ +0 +✓ passed +★ 3 .*2 +■ stopped +1 `)

	folder := filepath.Join(t.TempDir(), "best")
	s.Press("e", "ctrl+u")
	s.Type(folder + "\r")
	s.WaitFor("exported")
	contains(t, readFile(t, filepath.Join(folder, "trials/0/files/model.pt")), "weights 3")

	s.Press("F", "y")
	s.WaitMatch(`(?s)tune, retry.*0 +✗ failed +2 .*KeyError: two`)
	s.Press("esc", "A", "y")
	s.WaitMatch(`(?s)tune, trial 0 again.*0 +✓ passed +★ 3 `)
	s.Press("esc", "esc", "b")
	s.WaitFor("3 experiments, 5 trials")
	if listing, _ := s.agent.Call("list_experiments", "{}"); strings.Count(listing, "tune") != 1 {
		t.Errorf("the agent was shown %s", listing)
	}
	contains(t, readFile(t, filepath.Join(string(h.Dir), "glados_audit.log")), `"stop_trial"`, `"rerun"`, `"export"`)

	s.Press("esc", "1")
	s.WaitFor("▸ artifact")
	s.Confirm()
	s.WaitFor("Requests for results appear here")
	if got := s.agent.Read(id).Content; !strings.HasPrefix(strings.SplitN(got, "\n", 2)[1], "0,3,") || strings.Count(got, "\n") != 4 {
		t.Errorf("the stopped trial must not lead the three:\n%s", got)
	}
}

func TestASearchOutlivesItsTerminalWithEveryTrialRunOnce(t *testing.T) {
	t.Parallel()
	h, data := testkit.NewHome(t), t.TempDir()
	path := filepath.Join(data, "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	defer pipe.Close()
	// Each start of a trial uses up one digit from the pipe, and reports it.
	source := printingSweep(t, `echo waiting; echo loss=$(dd if=`+path+` bs=1 count=1 2>/dev/null)`, "method: grid\nparameters: {x: {min: 1, max: 99}}\n")
	policy := writeFile(t, filepath.Join(t.TempDir(), "policy.yml"), "limits: {workers: 1}\n")
	first, agent := h.Console("--stage", source, "--data", data, "--policy", policy), h.Agent("claude")
	id := agent.Request(agent.Start(`"name":"night","method":"bayes","trials":6`).ExperimentID, "results", "")
	_, err = pipe.WriteString("65")
	must(t, err)
	first.Press("2", "enter")
	first.WaitMatch(`(?s)★ loss 5.*▸ +2 +● running.*waiting`)

	first.HangUp()
	first.Wait()
	_, err = pipe.WriteString("43219")
	must(t, err)
	testkit.Eventually(t, "the results to wait", func() bool { return len(statusOf(t, h).Waiting) == 1 })
	second := h.Console()
	second.WaitMatch(`While you were away .*: night ended`)
	second.Confirm()
	second.WaitFor("Nothing waits")
	var got []string
	for row := range strings.Lines(agent.Read(id).Content) {
		got = append(got, row[:strings.LastIndex(row, ",")])
	}
	if want := []string{"Experiment Run,loss", "5,1", "4,2", "3,3", "2,4", "1,5", "0,6"}; !slices.Equal(got, want) {
		t.Errorf("released %q, want %q", got, want)
	}
}
