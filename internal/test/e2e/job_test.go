package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"glados-agent/internal/examples"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func readFile(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(path)
	must(tb, err)
	return string(data)
}

func writeFile(tb testing.TB, path, text string) string {
	tb.Helper()
	must(tb, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func example(tb testing.TB, name string) string {
	dir, err := os.MkdirTemp("", "lab") // short, since screenshots show it
	must(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(tb, examples.Write(dir))
	return filepath.Join(dir, name)
}

// run runs a command to its end, and returns all that it printed.
func run(tb testing.TB, cmd *exec.Cmd, wantSuccess bool) string {
	tb.Helper()
	out, err := cmd.CombinedOutput()
	if (err == nil) != wantSuccess {
		tb.Fatalf("%s: %v\n%s", cmd.Args[1:], err, out)
	}
	return string(out)
}

func contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func quit(tb testing.TB, console *testkit.Terminal) {
	tb.Helper()
	console.Press("ctrl+c")
	if code := console.Wait(); code != 0 {
		tb.Fatalf("exit code %d:\n%s", code, console.Screen())
	}
}

func TestMainJobFromStagingToRelease(t *testing.T) {
	t.Parallel()
	inProgram, inResults := testkit.NewNeedle("program"), testkit.NewNeedle("results")
	source := rig.Source(t, rig.Manifest, "#!/usr/bin/env python3\n# "+string(inProgram)+"\n"+
		`open("out.csv", "w").write("value\n" + "`+string(inResults)+`" * 400 + "\n")`)
	h := testkit.NewHome(t)
	must(t, os.RemoveAll(string(h.Dir)))
	var stderr testkit.Output
	start := func(args ...string) *testkit.Terminal {
		cmd := exec.Command(testkit.Binary(t), append(args, "--home", string(h.Dir), "--listen", "127.0.0.1:0")...)
		cmd.Stderr = &stderr
		return testkit.StartTerminal(t, cmd, 80, 24)
	}

	agent := h.Agent("claude")
	if text, isError := agent.Call("list_bundles", ""); !isError || !strings.HasPrefix(text, "console_not_running: ") {
		t.Fatalf("with no console: %s", text)
	}
	console := start("--stage", source)
	console.WaitFor("Choose a passphrase")
	console.Type(testkit.Passphrase + "\r" + testkit.Passphrase + "\r")
	console.WaitFor("Nothing waits for you")

	job := agent.Run(`"name":"narrowed","parameters":[{"name":"x","min":"2"}]`)
	id := agent.Request(job.ExperimentID, "results", "to see")
	console.WaitFor("results of narrowed")
	console.WaitFor("request_artifact")
	console.Press("enter")
	console.WaitFor("x from 2")
	console.Press("r")
	token := console.Token()

	wantNoLeak := func(places map[string]string) {
		t.Helper()
		for _, needle := range []testkit.Needle{inProgram, inResults, testkit.Needle(token)} {
			for place, text := range places {
				if needle.In([]byte(text)) {
					t.Errorf("%s is in %s", needle, place)
				}
			}
			if paths := testkit.Search(t, string(h.Dir), needle); paths != nil {
				t.Errorf("%s is in %s", needle, paths)
			}
		}
	}
	if page := agent.Read(id); page.State != "held" || page.Content != "" {
		t.Fatalf("before the release: %+v", page)
	}
	wantNoLeak(map[string]string{"the replies": agent.Transcript(), "stderr": stderr.String() + agent.Stderr.String()})

	console.Type(token + "\r")
	console.WaitFor("released to claude")
	cell := strings.Repeat(string(inResults), 400)
	want := "Experiment Run,value,x\n0," + cell + ",2\n1," + cell + ",3\n"
	if got := agent.Read(id).Content; got != want || !strings.Contains(agent.Transcript(), "next_cursor") {
		t.Fatalf("released, in pages: %.200q", got)
	}
	quit(t, console)

	console = start()
	console.WaitFor("Passphrase")
	console.Type(testkit.Passphrase + "\r")
	console.WaitFor("Audit stream")
	if got := agent.Read(id).Content; got != want {
		t.Fatalf("after a restart: %.200q", got)
	}

	logs := agent.Request(job.ExperimentID, "logs", "")
	console.WaitFor("logs of narrowed")
	console.Type("dnot this time\r")
	console.WaitFor("✓ denied")
	if page := agent.Read(logs); page.State != "denied" || page.Note != "not this time" || page.Content != "" {
		t.Fatalf("denied: %+v", page)
	}
	quit(t, console)
	wantNoLeak(map[string]string{"stderr": stderr.String() + agent.Stderr.String()})
	run(t, h.Command("audit", "verify"), true)
	contains(t, run(t, h.Command("audit", "tail", "--json", "--action", "release", "--result", "success"), true), `"user_approval":true`, `"review_ms"`, `"shown_percent"`)
}

func TestAddNumsEqualsWhatGLADOSProduced(t *testing.T) {
	t.Parallel()
	source, h := example(t, "addnums"), testkit.NewHome(t)
	writeFile(t, filepath.Join(source, "manifest.yml"), readFile(t, "testdata/addNums/manifest.yml"))
	headless, agent := h.Headless("--stage", source), h.Agent("claude")
	id := agent.Request(agent.Run(`"name":"addNums"`).ExperimentID, "results", "")
	must(t, headless.Stop())

	console := h.Console()
	console.WaitFor("results of addNums")
	console.Confirm()
	if got := agent.Read(id).Content; got != readFile(t, "testdata/addNums/results.csv") {
		t.Errorf("released:\n%s", got)
	}
}

func TestBadStartsSayWhyAndChangeNothing(t *testing.T) {
	t.Parallel()
	good := rig.Source(t, rig.Manifest, rig.Program)
	for name, c := range map[string]struct {
		args []string
		path string
		want string
	}{
		"no terminal":     {want: "needs a terminal"},
		"no manifest":     {args: []string{"--headless", "--stage", t.TempDir()}, want: "glados-agent init"},
		"broken manifest": {args: []string{"--headless", "--stage", rig.Source(t, strings.Replace(rig.Manifest, "max: 3", "max: 0", 1), rig.Program)}, want: "3"},
		"no Python":       {args: []string{"--headless", "--stage", good}, path: t.TempDir(), want: "python3"},
		"bad policy":      {args: []string{"--headless", "--policy", writeFile(t, filepath.Join(t.TempDir(), "p"), "prest: x")}, want: `unknown key "prest"`},
		"open address":    {args: []string{"--headless", "--listen", "0.0.0.0:0"}, want: "loopback"},
		"unknown command": {args: []string{"dmeo"}, want: "\n  demo"},
		"no argument":     {args: []string{"stage"}, want: "stage takes one PATH"},
		"no data folder":  {args: []string{"--headless", "--stage", good, "--data", filepath.Join(good, "none")}, want: "data folder"},
	} {
		t.Run(name, func(t *testing.T) {
			h := testkit.NewHome(t)
			must(t, os.RemoveAll(string(h.Dir)))
			cmd := h.Command(c.args...)
			if c.path != "" {
				cmd.Env = append(cmd.Environ(), "PATH="+c.path)
			}
			contains(t, run(t, cmd, false), "error: ", c.want)
			if _, err := os.Stat(string(h.Dir)); err == nil {
				t.Error("the home was created")
			}
		})
	}
}

func TestWrongPassphraseAndSecondBroker(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	first := h.Headless()
	contains(t, run(t, h.Command("--headless"), false), "another glados-agent is using this home", "hint: ")
	h.Agent("a").Must("get_access", "", nil)
	must(t, first.Stop())

	log := readFile(t, filepath.Join(string(h.Dir), "glados_audit.log"))
	saved := writeFile(t, filepath.Join(t.TempDir(), "new"), "\ufeffa new passphrase\r\n")
	contains(t, run(t, h.Command("--headless", "--passphrase-file", saved), false), "wrong passphrase")
	if readFile(t, filepath.Join(string(h.Dir), "glados_audit.log")) != log {
		t.Error("a wrong passphrase changed the log")
	}

	run(t, h.Command("passphrase", "--new-passphrase-file", saved), true)
	contains(t, run(t, h.Command("audit", "verify"), false), "wrong passphrase")
	writeFile(t, h.PassphraseFile, "a new passphrase")
	run(t, h.Command("audit", "verify"), true)
}

func TestASignalAtThePassphraseFreesTheHome(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	for _, signal := range []os.Signal{syscall.SIGHUP, syscall.SIGTERM} {
		cmd := exec.Command(testkit.Binary(t), "--home", string(h.Dir))
		console := testkit.StartTerminal(t, cmd, 80, 24)
		console.WaitFor("Passphrase")
		must(t, cmd.Process.Signal(signal))
		if code := console.Wait(); code != 1 {
			t.Errorf("after %s: exit code %d", signal, code)
		}
	}
}
