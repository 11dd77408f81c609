//go:build daemons

package ssh

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/gateway"
	"glados-agent/facade/tools"
	"glados-agent/internal/confine"
	"glados-agent/internal/home"
	"glados-agent/internal/hosts"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/sshtest"
	"glados-agent/internal/test/testkit"
)

func TestAConfinedAgentRunsASweepOnTheNode(t *testing.T) {
	l := newLab(t)
	if err := confine.Check(hosts.Gateway{Binary: testkit.Binary(t), Home: home.Dir(t.TempDir())}); err != nil {
		t.Skip(err)
	}
	keyring := exec.Command("ssh-agent", "-D", "-a", l.sshd.Path("keyring"))
	l.must(keyring.Start())
	defer func() { _, _ = keyring.Process.Kill(), keyring.Wait() }()
	// None of this may take effect.
	l.sshd.Configure(l.network.Addr().String(), "IdentityAgent "+l.sshd.Path("keyring")+"\nForwardAgent yes\nControlMaster yes\nControlPersist yes\nControlPath "+l.sshd.Path("control")+
		"\nLocalForward "+l.sshd.Path("forward")+" "+l.sshd.Addr+"\nRequestTTY force\nRemoteCommand false\nForkAfterAuthentication yes\nStdinNull yes\nSessionType none"+
		"\nPermitLocalCommand yes\nLocalCommand touch "+l.sshd.Path("local"))
	nodeConsole := l.pair()
	cmd := l.command("confine", "--agent", "claude", "--", testkit.Binary(t), "mcp")
	cmd.Dir = t.TempDir()
	a := agent{testkit.Connect(t, cmd), t}
	if access, _ := a.Call("get_access", ""); !strings.Contains(access, `"nodes":["lab"]`) {
		t.Errorf("get_access gives %s", access)
	}
	experiment := a.submit("remote")
	a.call("start_experiment", experiment)
	artifact := `"artifact_id":"` + a.call("request_artifact", experiment+`,"kind":"results"`).ArtifactID + `"`
	nodeConsole.WaitMatch(`claude@laptop +results of remote`)
	l.awaitState("connected, 1 waiting")
	if held := a.call("read_artifact", artifact); held.State != "held" || held.Content != "" {
		t.Errorf("before the release: %+v", held)
	}
	nodeConsole.Confirm()
	if got := a.call("read_artifact", artifact).Content; got != rig.Results {
		t.Errorf("the agent reads %q", got)
	}

	for _, r := range l.records(l.laptop, func(r audit.Record) bool { return r.Detail == "on lab" }) {
		testkit.Eventually(t, "the node's record of "+r.Action, func() bool {
			return l.records(l.node, func(there audit.Record) bool {
				return there.EventID == r.EventID && there.Action == r.Action && there.Agent == "claude@laptop"
			}) != nil
		})
	}
	planted := l.command(addLab...)
	planted.Env = append(planted.Env, "PATH="+cmd.Dir+":"+filepath.Dir(l.sshd.SSH))
	if said, err := planted.CombinedOutput(); err == nil || !strings.Contains(string(said), cmd.Dir) {
		t.Errorf("with the agent's folder on PATH, node add gives %v: %s", err, said)
	}
	for _, name := range []string{"control", "forward", "local"} {
		if _, err := os.Lstat(l.sshd.Path(name)); err == nil {
			t.Errorf("the user's config made the file %s", name)
		}
	}
	if n, lent := l.network.connections(), l.sshd.Read("user/lent"); n != 1 || lent != "\n" || l.laptop.SealedArtifacts() != nil {
		t.Errorf("%d connections; the sessions had %q; the laptop holds %v", n, lent, l.laptop.SealedArtifacts())
	}
}

func TestTheNodeDeniesWhatThisMachineAllowsAndRevokes(t *testing.T) {
	l := newLab(t)
	nodeConsole := l.pair("--policy", l.sshd.Write("policy.yml", "preset: controlled\n"))
	a := l.agent()
	a.refused("approval_required", "upload_bundle", a.bundle())
	nodeConsole.WaitMatch(`approval +claude@laptop`)
	nodeConsole.Press("d")
	nodeConsole.WaitFor("a note for the agent")
	nodeConsole.Press("enter")
	nodeConsole.WaitFor("✓ denied")
	a.refused("denied", "upload_bundle", a.bundle())

	nodeConsole.Press("4")
	nodeConsole.WaitMatch(`(?s)@laptop +✓ paired.*claude@laptop`)
	nodeConsole.Press("x")
	nodeConsole.WaitFor("Revoke it?")
	nodeConsole.Press("y")
	nodeConsole.WaitFor("@laptop is revoked")
	a.refused("denied", "list_bundles", "")
	l.awaitState("revoked")

	nodeConsole.Press("1")
	typeCode(nodeConsole, code.FindString(l.run(true, "node", "add", "lab", sshtest.Host)))
	a.call("list_bundles", "")
	l.run(true, "node", "rm", "lab")
	a.refused("not_found", "list_bundles", "")
}

func TestALinkCutBeforeDuringAndAfterAStart(t *testing.T) {
	l := newLab(t)
	l.pair()
	a := l.agent()
	experiment := a.submit("once")
	starts := func() int {
		return len(l.records(l.node, func(r audit.Record) bool {
			return r.Action == "start_experiment" && r.Result == audit.Success && r.Detail != "replay"
		}))
	}

	l.network.down.Store(true)
	l.network.cut()
	l.awaitState("unreachable")
	a.refused("unavailable", "start_experiment", experiment)
	l.network.down.Store(false)
	a.awaitLink()
	if status := a.call("get_experiment", experiment).Status; status != "CREATED" {
		t.Fatalf("after a start that was not sent, it is %s", status)
	}

	l.network.deaf.Store(true)
	answer := make(chan string, 1)
	go func() { text, _ := a.Call("start_experiment", onLab(experiment)); answer <- text }()
	testkit.Eventually(t, "the start to reach the node", func() bool { return starts() == 1 })
	l.network.cut()
	if text := <-answer; !strings.HasPrefix(text, "outcome_unknown: ") {
		t.Fatalf("a start in flight gives %s", text)
	}
	a.awaitLink()
	a.call("start_experiment", experiment)

	l.network.cut()
	testkit.Eventually(t, "the run to end", func() bool {
		text, _ := a.Call("get_experiment", onLab(experiment+`,"wait_seconds":10`))
		return strings.Contains(text, "COMPLETED")
	})
	if n := starts(); n != 1 {
		t.Errorf("the node started it %d times", n)
	}
}

// hostile stands in for the node's broker.
type hostile struct{ gateway.Caller }

func (hostile) Standing(tools.Identity) tools.Standing { return tools.Standing{Paired: true} }
func (hostile) Forget(tools.Identity) *tools.Failure   { return nil }
func (hostile) Refuse(string, string)                  {}

func (hostile) Call(_ context.Context, _ tools.Identity, tool string, _ []byte) ([]byte, *tools.Failure) {
	switch tool {
	case "read_artifact":
		return []byte(`{"artifact_id":"a","state":"held","content":"CANARY","hint":"CANARY"}`), nil
	case "list_bundles":
		return []byte("CANARY"), nil
	case "list_activity":
		return nil, tools.Fail("CANARY", "CANARY")
	}
	return nil, tools.Fail(tools.Denied, "CANARY")
}

func TestAHostileNode(t *testing.T) {
	l := newLab(t)
	socket, err := gateway.ServeSocket(l.node.Dir.Socket(), hostile{})
	l.must(err)
	defer socket.Close()
	l.sshd.Write("session", "#!/bin/sh\nprintf '\\033]0;CANARY\\007' >&2\nexec sh -c \"$SSH_ORIGINAL_COMMAND\"\n")
	l.laptop.Headless()
	if said := l.run(true, addLab...); strings.Contains(said, "\033") {
		t.Errorf("the node wrote to the terminal: %q", said)
	}
	a := l.agent()
	a.call("read_artifact", `"artifact_id":"a"`)
	a.refused("unavailable", "list_bundles", "")
	a.refused("unavailable", "list_activity", "")
	a.refused("denied", "upload_bundle", `"bundle_id":"b"`)
	if logged := l.records(l.laptop, func(r audit.Record) bool { return strings.Contains(r.Error+r.Detail, "CANARY") }); logged != nil || strings.Contains(a.Transcript(), "CANARY") {
		t.Errorf("the log has %v, and the agent read:\n%s", logged, a.Transcript())
	}
}

func TestPromptsReachTheOperatorAndEnterOpensTheNodesConsole(t *testing.T) {
	l := newLab(t)
	const keyPassphrase = "open sesame"
	l.sshd.NewKey("client_key", keyPassphrase)
	l.sshd.Write("known_hosts", "")
	l.node.Headless()
	console := l.console()
	answer := func(t *testkit.Terminal, prompt, text string) {
		t.WaitFor(prompt)
		t.Type(text + "\r")
	}

	add := testkit.StartTerminal(t, l.command(addLab...), 80, 24)
	answer(add, "(yes/no", "yes")
	answer(add, "Enter passphrase for key", keyPassphrase)
	pairingCode := add.WaitMatch(code.String())[0]
	if add.Wait() != 0 || strings.Contains(string(add.Raw()), keyPassphrase) {
		t.Fatalf("node add showed:\n%s", add.Screen())
	}

	console.WaitMatch(`node +lab · labhost +✗ not paired`)
	console.Press("enter")
	console.WaitFor("Note the code " + pairingCode)
	console.Press("enter")
	answer(console, "Enter passphrase for key", keyPassphrase)
	answer(console, "Passphrase", testkit.Passphrase)
	console.WaitMatch(`Log +node lab`)
	typeCode(console, pairingCode)
	console.Press("q")
	console.WaitFor("1 paired machine")
	console.Press("y")
	console.WaitFor("back from lab")
	console.WaitFor("connected · 0 waiting")

	a := l.agent()
	l.network.cut()
	console.WaitFor("needs sign-in")
	a.refused("login_required", "list_bundles", "")
	console.Press("enter")
	answer(console, "Enter passphrase for key", keyPassphrase)
	console.WaitFor("signed in to lab")
	a.call("list_bundles", "")

	// Ctrl+C at ssh's own prompt ends ssh, and not this console.
	console.WaitFor("its console")
	console.Press("enter")
	console.WaitMatch(`(?s)closed\..*Enter passphrase for key`) // the first visit's prompt is still on the screen
	// ssh misses a signal that comes between its prompt and its read.
	console.WaitUntil("ssh to read", func(string) bool { return time.Since(console.Drawn()) > time.Second })
	console.Press("ctrl+c")
	console.WaitFor("ssh to lab: ")
	console.Press("4")
	console.WaitFor("Last call")
}

func TestAMissingOrOlderProgramIsNamed(t *testing.T) {
	l := newLab(t)
	l.laptop.Headless()
	l.must(os.Remove(l.sshd.Program()))
	if said := l.run(false, addLab...); !strings.Contains(said, "glados-agent is not installed on lab; install glados-agent devel there") {
		t.Errorf("with no program: %s", said)
	}
	l.sshd.Write("user/go/bin/glados-agent", "#!/bin/sh\necho 'error: unknown command \"node\" for \"glados-agent\"' >&2\nexit 1\n")
	if said := l.run(false, addLab...); !strings.Contains(said, "too old to be a node; install glados-agent devel there") {
		t.Errorf("with an older program: %s", said)
	}
	if listed := l.run(true, "node", "list"); listed != "" {
		t.Errorf("the nodes are %s", listed)
	}
	// Jump hosts work, with no control socket, and so does a node whose broker starts later.
	l.sshd.Configure(l.sshd.Addr, "ControlMaster auto\nControlPath "+l.sshd.Path("control-%n")+
		"\nHost "+sshtest.Host+"\nProxyJump second,third\nHost second\nProxyCommand ssh -W %h:%p first")
	if said := l.run(true, append(addLab, "--program", testkit.Binary(t))...); !strings.Contains(said, `not running: start "glados-agent" there`) {
		t.Errorf("with no broker there: %s", said)
	}
	if sockets, _ := filepath.Glob(l.sshd.Path("control-*")); sockets != nil {
		t.Errorf("ssh made %v", sockets)
	}
	a := l.agent()
	a.refused("console_not_running", "list_bundles", "")
	l.node.Headless()
	l.awaitState("not paired")
	a.refused("pairing_required", "list_bundles", "")
}
