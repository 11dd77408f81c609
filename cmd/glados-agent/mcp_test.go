package main

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"glados-agent/facade/gateway"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/home"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// mcpMirror answers each call with who made it.
type mcpMirror struct{ gateway.Caller }

func (mcpMirror) Call(_ context.Context, who tools.Identity, _ string, _ []byte) ([]byte, *tools.Failure) {
	return fmt.Appendf(nil, `{"who":"%s:%x"}`, who.Name, []byte(who.Key)), nil
}

func mcpProcess(t *testing.T, dir home.Dir, args ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Binary(t), append([]string{"--home", string(dir), "mcp"}, args...)...)
	cmd.Env = []string{}
	return cmd
}

func TestMCPNeedsNoHome(t *testing.T) {
	dir := home.Dir(filepath.Join(t.TempDir(), "absent"))
	agent := testkit.Connect(t, mcpProcess(t, dir))
	if list, err := agent.Session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != len(rig.Catalog.Tools) {
		t.Fatalf("got %v, %v", list, err)
	}
	if text, isError := agent.Call(sweeps.ListBundles, ""); !isError || !strings.HasPrefix(text, "console_not_running: ") {
		t.Fatalf("got %q", text)
	}
	if err := agent.Session.Close(); err != nil || agent.Stderr.String() != "" {
		t.Fatalf("it ended with %v and said %q", err, &agent.Stderr)
	}
	if _, err := os.Stat(string(dir)); err == nil {
		t.Fatal("it made a home")
	}
}

func TestMCPNeedsOnlyTheSocketAndItsKey(t *testing.T) {
	dir := testkit.NewHome(t).Dir
	public, private, _ := ed25519.GenerateKey(nil)
	if err := os.Remove(dir.Vault()); err != nil {
		t.Fatal(err)
	}
	if err := keys.SaveAgentKey(dir.AgentKey("ada"), private); err != nil {
		t.Fatal(err)
	}
	server, err := gateway.ServeSocket(dir.Socket(), mcpMirror{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for want, args := range map[string][]string{keys.DefaultAgent + ":": nil, fmt.Sprintf("ada:%x", []byte(public)): {"--agent", "ada"}} {
		var got struct{ Who string }
		if testkit.Connect(t, mcpProcess(t, dir, args...)).Must(tools.GetAccess, "", &got); got.Who != want {
			t.Errorf("with %q the broker saw %s, want %s", args, got.Who, want)
		}
	}
}

func TestMCPRefusesABadName(t *testing.T) {
	out, err := mcpProcess(t, home.Dir(t.TempDir()), "--agent", "../vault").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "an agent's name is") {
		t.Fatalf("got %v: %s", err, out)
	}
}

func TestMCPEndsOnASignal(t *testing.T) {
	cmd := mcpProcess(t, home.Dir(t.TempDir()))
	agent := testkit.Connect(t, cmd)
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	_ = agent.Session.Wait()
	if err := agent.Session.Close(); err != nil || agent.Stderr.String() != "" {
		t.Fatalf("it ended with %v and said %q", err, &agent.Stderr)
	}
}
