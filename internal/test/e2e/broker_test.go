package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/facade/gateway"
	"glados-agent/internal/confine"
	"glados-agent/internal/home"
	"glados-agent/internal/hosts"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// gatedProgram reports a word that it takes from a pipe, so that each start of a trial uses one up.
const gatedProgram = `#!/usr/bin/env python3
open("out.csv", "w").write("word\n" + open("PIPE", "rb", buffering=0).read(1).decode() + "\n")
`

type brokerStatus struct {
	Running, Console bool
	PID              int
	Runs             []struct {
		Name             string
		Finished, Trials int
	}
	Waiting []struct{ Title string }
}

func statusOf(t *testing.T, h testkit.Home) (s brokerStatus) {
	t.Helper()
	must(t, json.Unmarshal([]byte(run(t, h.Command("status", "--json"), true)), &s))
	return s
}

func TestASweepOutlivesItsTerminalWithEveryTrialRunOnce(t *testing.T) {
	t.Parallel()
	h, data := testkit.NewHome(t), t.TempDir()
	path := filepath.Join(data, "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	policy := writeFile(t, filepath.Join(t.TempDir(), "policy.yml"), "limits: {workers: 1}\n")
	first := h.Console("--stage", rig.Source(t, rig.Manifest, strings.Replace(gatedProgram, "PIPE", path, 1)), "--data", data, "--policy", policy)
	agent := h.Agent("claude")
	id := agent.Request(agent.Start(`"name":"night"`).ExperimentID, "results", "")
	var pipe *os.File
	testkit.Eventually(t, "the first trial to run", func() bool {
		pipe, _ = os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	defer pipe.Close()

	first.HangUp()
	first.Wait()
	if s := statusOf(t, h); !s.Running || s.Console || s.PID != h.BrokerPID() || len(s.Runs) != 1 || s.Runs[0].Trials != 3 {
		t.Fatalf("without a terminal: %+v", s)
	}
	if _, err := pipe.WriteString("abc"); err != nil {
		t.Fatal("the trial ended with the terminal: ", err)
	}
	testkit.Eventually(t, "the results to wait", func() bool { return len(statusOf(t, h).Waiting) == 1 })

	second := h.Console()
	second.WaitMatch(`While you were away .*: night ended; 1 item arrived`)
	second.Confirm()
	if got := agent.Read(id).Content; got != "Experiment Run,word,x\n0,a,1\n1,b,2\n2,c,3\n" {
		t.Errorf("released:\n%s", got)
	}
	second.HangUp()
	if second.Wait(); h.BrokerPID() != 0 {
		t.Error("a broker with no work outlived its console")
	}
}

func TestQuittingWithWorkOffersToLeaveItRunning(t *testing.T) {
	s := newSession(t, sleeper)
	s.agent.Start(`"name":"slow"`)
	s.Press("q")
	s.WaitFor("leave it running")
	s.Press("y")
	s.WaitFor("The broker goes on, with 1 run")
	s.Wait()
	contains(t, run(t, s.Command("status"), true), "running since", "slow: 0 of 3 trials")

	s.Terminal = s.Console()
	s.Press("q", "s")
	s.WaitFor("The broker has stopped")
	s.Wait()
	run(t, s.Command("pair"), true)
	contains(t, run(t, s.Command("status"), true), "not running", "slow: 0 of 3 trials; paused", "pairing: ")
	contains(t, run(t, s.Command("stop"), true), "No broker runs")

	s.Terminal = s.Console()
	s.WaitFor("0/3")
	contains(t, run(t, s.Command("stop"), true), "has stopped")
	s.WaitFor("The broker has stopped")
}

func TestANewConsoleTakesOverWithoutTheOldOnesGrantOrToken(t *testing.T) {
	s := newSession(t, rig.Program)
	job, id := s.held("first", "")
	s.Press("4", "F", "down", "down", "down", "down", "space", "enter", "enter")
	s.Type(testkit.Passphrase + "\r")
	s.WaitFor("granted")
	s.Press("1", "r")
	token := s.Token()

	second := s.Console()
	s.WaitFor("Another console took over")
	s.refused(t, "approval_required", "delete_experiment", fmt.Sprintf(`{"experiment_id":%q}`, job.ExperimentID))
	second.Press("r")
	second.Token()
	second.Type(token + "\r")
	second.WaitFor("not the token")
	if s.Wait() != 0 || s.agent.Read(id).State != "held" {
		t.Error("the old console failed, or its token still released")
	}
}

func TestJoiningBringsItsOwnFlagsAndSettings(t *testing.T) {
	t.Parallel()
	h, folder := testkit.NewHome(t), t.TempDir()
	h.Dir = home.Dir(filepath.Join(string(h.Dir), strings.Repeat("long", 30)))
	must(t, os.Mkdir(string(h.Dir), 0o700))
	must(t, h.Vault.Save(h.Dir.Vault(), keys.NewSecret(testkit.Passphrase), 8))
	headless := h.Headless()
	must(t, headless.Cmd.Process.Signal(syscall.SIGHUP))

	moved := testkit.StartTerminal(t, h.Command("--listen", "127.0.0.1:1"), 200, 24)
	moved.WaitFor("not on 127.0.0.1:1")

	python, err := exec.LookPath("python3")
	must(t, err)
	venv := filepath.Join(t.TempDir(), "venv")
	run(t, exec.Command(python, "-m", "venv", "--without-pip", venv), true)
	must(t, os.Rename(rig.Source(t, rig.Manifest, "import sys\nopen('out.csv', 'w').write('prefix\\n' + sys.prefix)"), filepath.Join(folder, "sweep")))
	writeFile(t, filepath.Join(folder, "policy.yml"), "limits: {calls_per_second: 77}\n")
	cmd := h.Command("--stage", "sweep", "--policy", "policy.yml", "--listen", "127.0.0.1:0")
	cmd.Dir = folder
	cmd.Env = append(cmd.Environ(), "PATH="+venv+"/bin:"+os.Getenv("PATH"), "HOME="+folder, "NO_COLOR=1", "TZ=Asia/Kathmandu", "CUDA_VISIBLE_DEVICES=7")
	s := session{Home: h, Terminal: testkit.StartTerminal(t, cmd, 80, 24), agent: h.Agent("claude")}
	s.WaitFor("trials keep the broker's CUDA_VISIBLE_DEVICES")
	access, _ := s.agent.Call("get_access", "")
	contains(t, access, `"calls_per_second":77`)
	s.held("joined", "")
	for typed, file := range map[string]string{"here.csv": "here.csv", "~/home.csv": "home.csv"} {
		s.Press("e", "ctrl+u")
		s.Type(typed + "\r")
		testkit.Eventually(t, file, func() bool { _, err := os.Stat(filepath.Join(folder, file)); return err == nil })
		s.WaitFor("exported")
		contains(t, readFile(t, filepath.Join(folder, file)), venv)
	}
	if colour := regexp.MustCompile(`\x1b\[[0-9;]*[34]8;`).Find(s.Raw()); colour != nil {
		t.Errorf("in spite of NO_COLOR: %q", colour)
	}
	if _, err := time.LoadLocation("Asia/Kathmandu"); err == nil {
		s.Press("5")
		s.WaitFor("chain holds")
		s.WaitFor("▸")
		s.Press("enter")
		s.WaitFor("+05:45")
	}
	s.Resize(30, 10)
	s.WaitFor("needs at least")
	quit(t, s.Terminal)
	must(t, headless.Stop())
}

func TestCommandsWorkInARunningBroker(t *testing.T) {
	t.Parallel()
	h, stock := testkit.NewHome(t), stocktest.Start(t)
	console := h.Console()
	with := func(stdin string, args ...string) string {
		cmd := h.Command(args...)
		cmd.Dir, cmd.Stdin = filepath.Dir(stock.CAFile), strings.NewReader(stdin)
		return run(t, cmd, true)
	}
	contains(t, with(stocktest.Token, "login", stock.URL, "--with-token", "--ca", filepath.Base(stock.CAFile)), "Logged in")
	console.WaitFor("stock")
	contains(t, with("", "logout"), "Logged out")
	contains(t, with("", "token", "web"), "gla_")
	with("a piped value", "secret", "set", "PIPED")
	prompt := testkit.StartTerminal(t, h.Command("secret", "set", "TYPED"), 80, 24)
	prompt.WaitFor("TYPED")
	prompt.Type("a typed value\r")
	if prompt.Wait() != 0 || strings.Contains(string(prompt.Raw()), "typed value") {
		t.Fatal(prompt.Screen())
	}
	if got := with("", "secret", "list"); got != "PIPED\nTYPED\n" {
		t.Errorf("the secrets are %q", got)
	}
	contains(t, run(t, h.Command("secret", "rm", "NONE"), false), "error: ")
	with("a new passphrase", "passphrase", "--new-passphrase-file", "/dev/stdin")
	contains(t, run(t, h.Command("stop"), false), "wrong passphrase")
	quit(t, console)
}

func TestAnotherVaultAndAnotherVersionAreToldWhatToDo(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	headless := h.Headless()
	must(t, keys.NewVault().Save(h.Dir.Vault(), keys.NewSecret(testkit.Passphrase), 8))
	contains(t, run(t, h.Command("token", "web"), false), "does not hold this vault's key")
	testkit.Eventually(t, "the refusal's record", func() bool {
		return strings.Contains(readFile(t, filepath.Join(string(h.Dir), "glados_audit.log")), "without the vault's key")
	})

	fromOldRelease := func(args ...string) error {
		conn, err := gateway.DialUnix(h.Dir.OperatorSocket())
		must(t, err)
		return relay.Client{}.Run(t.Context(), conn, h.Vault, relay.Request{Version: "0.1", Args: args})
	}
	contains(t, fmt.Sprint(fromOldRelease()), "this is 0.1", `"glados-agent stop"`)
	must(t, fromOldRelease("stop"))
	must(t, headless.Cmd.Wait())
}

func TestAFailedStartSaysWhyAndLeavesNoBroker(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{"state.db": "state.db", "run/operator.sock": "the operator's socket", "run/agent.sock": "the agents' socket"} {
		h := testkit.NewHome(t)
		must(t, os.MkdirAll(filepath.Join(string(h.Dir), path), 0o700))
		console := testkit.StartTerminal(t, h.Command("--listen", "127.0.0.1:0"), 200, 24)
		console.WaitMatch("error: .*" + want)
		lock, err := h.Dir.Lock()
		if code := console.Wait(); code != 1 || err != nil {
			t.Fatalf("%s: exit code %d, and the home: %v", path, code, err)
		}
		must(t, lock.Close())
	}
}

func TestAStoppedConsoleComesBackAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	cmd := exec.Command("bash", "--norc")
	cmd.Env = append(cmd.Environ(), "PS1=shell> ", "HISTFILE=/dev/null")
	shell := testkit.StartTerminal(t, cmd, 80, 24)
	shell.Type(`sh -c 'echo "pid $$."; exec "$@"' - ` + strings.Join(h.Command("--listen", "127.0.0.1:0").Args, " ") + "\r")
	shell.WaitFor("Audit stream")
	var pid int
	_, err := fmt.Sscanf(regexp.MustCompile(`pid \d+`).FindString(string(shell.Raw())), "pid %d", &pid)
	must(t, err)
	// A key is read after the terminal's answers to the console's queries, so none of those is left for the shell.
	show := func(key, shows string) {
		shell.Press(key)
		shell.WaitFor(shows)
	}
	comeBack := func(key, shows string) {
		shell.Type("\x15clear; fg\r")
		shell.WaitMatch(`(?s)Queue.*embedded engine`)
		show(key, shows)
	}
	shell.WaitUntil("the query for its colour", func(string) bool { return strings.Contains(string(shell.Raw()), ansi.RequestBackgroundColor) })
	show("2", "No experiments yet")
	show("1", "Audit stream")
	shell.Press("ctrl+z")
	shell.WaitMatch(`(?s)Stopped.*shell>`)
	comeBack("2", "No experiments yet")

	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	shell.WaitFor("Stopped")
	shell.Type("\x15clear; echo cleared$?\r")
	shell.WaitFor("cleared0")
	comeBack("1", "Audit stream")

	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	shell.WaitFor("Stopped")
	h.Agent("claude").Must("get_access", "", nil)
	run(t, h.Command("stop"), true)
	shell.Type("\x15fg\r")
	shell.WaitFor("The broker has stopped")
}

func TestConfineHidesTheOperatorsSocket(t *testing.T) {
	t.Parallel()
	if err := confine.Check(hosts.Gateway{Binary: testkit.Binary(t), Home: home.Dir(t.TempDir())}); err != nil {
		t.Skip(err)
	}
	h := testkit.NewHome(t)
	h.Headless()
	cmd := h.Command("confine", "--", "ls", filepath.Dir(h.Dir.OperatorSocket()))
	cmd.Dir = t.TempDir()
	if inside := run(t, cmd, true); !strings.Contains(inside, "agent.sock") || strings.Contains(inside, "operator") {
		t.Errorf("the sandbox has:\n%s", inside)
	}
}
