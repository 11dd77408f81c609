package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"glados-agent/internal/home/inbox"
	"glados-agent/internal/test/testkit"
)

// experimentFolder holds train.py and, if there are parameters, a manifest with them.
func experimentFolder(t *testing.T, params ...string) string {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	files := map[string]string{"train.py": "print(1)"}
	if params != nil {
		files["manifest.yml"] = "name: demo\ntrialResult: r.csv\nhyperparameters:\n- {useDefault: false, " +
			strings.Join(params, "}\n- {useDefault: false, ") + "}\n"
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// experimentRun runs the binary in dir with the home dir/home, and checks its exit code and its stderr.
func experimentRun(t *testing.T, dir, args string, code int, remark string) string {
	t.Helper()
	cmd := exec.Command(testkit.Binary(t), append(strings.Fields(args), "--home", "home")...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, _ := cmd.Output()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(stderr.String(), remark) || code != 0 && len(out) > 0 {
		t.Errorf("%s: %v, want %d and %q in:\n%s%s", args, cmd.ProcessState, code, remark, out, &stderr)
	}
	return string(out)
}

const experimentOvershoot = "name: f, type: float, min: 0, max: 0.5, step: 0.3, default: -1"

func TestCheck(t *testing.T) {
	dir := experimentFolder(t, `name: a, type: string, default: "\e\u202e"`, experimentOvershoot)
	want := `{"trial_count": 2, "trials": [
  {"f":"0.0","a":"\u001b\u202e"},
  {"f":"0.3","a":"\u001b\u202e"}
]}
`
	if got := experimentRun(t, dir, "check --json .", 0, ""); got != want {
		t.Errorf("got %s", got)
	}
	if got := experimentRun(t, dir, "check train.py", 0, ""); !strings.Contains(got, "demo: 2 trials") || !strings.Contains(got, "f: 0 to 0.5 by 0.3") {
		t.Errorf("got %s", got)
	}
	experimentRun(t, dir, "check --glados --json .", 1, `line 5: parameter "f": GLADOS would also run 0.6`)
	_ = os.Remove(filepath.Join(dir, "train.py"))
	experimentRun(t, dir, "check .", 1, "no program")
	experimentRun(t, dir, "check manifest.yml", 0, "")
	if _, err := os.Stat(filepath.Join(dir, "home")); err == nil {
		t.Error("check made a home")
	}
	experimentRun(t, experimentFolder(t, "name: b, type: bool, default: true"), "check --glados .", 0, "#!/usr/bin/env python3")
	experimentRun(t, experimentFolder(t), "check .", 1, "glados-agent init")
	experimentRun(t, experimentFolder(t, "name: x, type: integer, min: 1, max: 1e12, step: 1, default: -1"), "check --json .", 1, "1000000000000 trials")
}

func TestStageOnlyProposes(t *testing.T) {
	python, _ := exec.LookPath("python3")
	h, dir := testkit.NewHome(t), experimentFolder(t, experimentOvershoot)
	if err := os.Symlink(string(h.Dir), filepath.Join(dir, "home")); err != nil {
		t.Fatal(err)
	}
	experimentRun(t, dir, "stage nothing.py", 1, "does not exist")
	experimentRun(t, dir, "stage --data nowhere .", 1, "data folder nowhere")
	experimentRun(t, dir, "stage --network --data . train.py", 0, "Confirm it in the console")
	var got []inbox.Stage
	w, err := inbox.Watch(h.Dir, func(_ string, p inbox.Proposal) { got = append(got, *p.Stage) })
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	if want := []inbox.Stage{{Path: filepath.Join(dir, "train.py"), Network: true, Data: []string{dir}, Python: python}}; !reflect.DeepEqual(got, want) {
		t.Errorf("proposed %+v", got)
	}
	if _, err := os.Stat(h.Dir.State()); err == nil {
		t.Error("stage wrote the state")
	}
}

func experimentForm(t *testing.T, dir, parameters, count string) *testkit.Terminal {
	term := testkit.StartTerminal(t, exec.Command(testkit.Binary(t), "init", filepath.Join(dir, "train.py")), 80, 24)
	next := func(focus string) {
		term.Press("enter")
		term.WaitFor("┃ " + focus)
	}
	term.WaitFor("┃ Name")
	next("Parameters")
	term.Type(parameters)
	term.WaitFor(count)
	next("CSV")
	next("Config")
	term.Press("enter")
	return term
}

func TestInit(t *testing.T) {
	dir := experimentFolder(t)
	experimentRun(t, dir, "init train.py", 1, "run init in a terminal")
	experimentRun(t, dir, "init nothing.py", 1, "not a file")
	wantTrials := func(term *testkit.Terminal, code int, want string) {
		t.Helper()
		if term.Wait() != code || !strings.Contains(experimentRun(t, dir, "check --glados .", 0, ""), "train: "+want) {
			t.Fatalf("want exit %d and %s after:\n%s", code, want, term.Screen())
		}
	}
	wantTrials(experimentForm(t, dir, "x = 1..12", "12 trials"), 0, "12 trials")

	term := experimentForm(t, dir, "m = a, b", "2 trials")
	term.WaitFor("Keep it")
	term.Press("enter")
	wantTrials(term, 1, "12 trials")

	term = experimentForm(t, dir, "m = a, b", "2 trials")
	term.WaitFor("Keep it")
	term.Type("y")
	wantTrials(term, 0, "2 trials")
}
