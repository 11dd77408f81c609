package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"glados-agent/internal/test/testkit"
)

const wideningSweep = `program: train.py
method: grid
parameters: {x: {values: [1, 2]}, hidden: {value: constant}}
glados: {env: {WHO: "${envvar:STAGING_TEST}"}}
`

// wideningProject reads a linked folder, and prints a variable of the operator's.
func wideningProject(t *testing.T) string {
	source, data := t.TempDir(), t.TempDir()
	program := "import os, sys\nprint('who', os.environ['WHO'])\nprint('loss=' + open('data/n').read() + sys.argv[1][-1])\n"
	if err := errors.Join(os.WriteFile(filepath.Join(source, "sweep.yaml"), []byte(wideningSweep), 0o600), os.WriteFile(filepath.Join(source, "train.py"), []byte(program), 0o600),
		os.WriteFile(filepath.Join(data, "n"), []byte("7"), 0o600), os.Symlink(data, filepath.Join(source, "data"))); err != nil {
		t.Fatal(err)
	}
	return source
}

func TestASweepFileWaitsForItsToken(t *testing.T) {
	variable := testkit.NewNeedle("variable")
	t.Setenv("STAGING_TEST", string(variable))
	h, source := testkit.NewHome(t), wideningProject(t)
	console := h.Console("--stage", source)
	agent := h.Agent("claude")
	console.WaitFor("Queue (1)")
	if text, _ := agent.Call("list_bundles", ""); strings.Contains(text, "bundle_id") {
		t.Fatalf("staged with no token: %s", text)
	}
	console.Press("r")
	token := console.Token()
	console.WaitFor("the linked folder")
	console.WaitFor("your variable STAGING_TEST")
	console.Type(token + "\r")
	console.WaitFor("✓ staged")

	job := agent.Run(`"name":"grid"`)
	id := agent.Request(job.ExperimentID, "results", "")
	console.WaitFor("Queue (1)")
	console.Confirm()
	if got := agent.Read(id).Content; got != "Experiment Run,loss,x\n0,71,1\n1,72,2\n" {
		t.Errorf("results: %q", got)
	}
	if variable.In([]byte(agent.Transcript())) || strings.Contains(agent.Transcript(), "constant") || testkit.Search(t, string(h.Dir), variable) != nil {
		t.Error("the variable or the constant has got out")
	}
}

func TestStagingWithNoConsoleAsksOnTheTerminal(t *testing.T) {
	t.Setenv("STAGING_TEST", "someone")
	h, source := testkit.NewHome(t), wideningProject(t)
	args := []string{"--headless", "--listen", "127.0.0.1:0", "--stage", source}
	refused := func(want string) {
		t.Helper()
		cmd := h.Command(args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // with no terminal
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Fatalf("want %q, got %v: %s", want, err, out)
		}
	}
	refused("the linked folder")

	terminal := testkit.StartTerminal(t, h.Command(args...), 80, 24)
	terminal.Type(terminal.WaitMatch(`Type (\S+) to allow`)[1] + "\r")
	terminal.WaitFor("ready: ")
	terminal.Press("ctrl+c")
	terminal.Wait()
	if err := h.Headless("--stage", source).Stop(); err != nil { // once is enough
		t.Fatal(err)
	}

	for more, want := range map[string]string{"network: true": "It asks for the network", "secrets: [HF_TOKEN]": "secret set HF_TOKEN"} {
		if err := os.WriteFile(filepath.Join(source, "sweep.yaml"), []byte(strings.Replace(wideningSweep, "{env:", "{"+more+", env:", 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		refused(want)
	}
}
