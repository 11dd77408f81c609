package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

// hostUser runs the binary with a HOME and a PATH that are empty at first, so that no real client is touched.
type hostUser struct {
	testkit.Home
	t        *testing.T
	userHome string
}

func newHostUser(t *testing.T) hostUser { return hostUser{testkit.NewHome(t), t, t.TempDir()} }

func (u hostUser) expect(code int, want string, args ...string) {
	u.t.Helper()
	cmd := u.Command(args...)
	cmd.Dir, cmd.Env = u.userHome, []string{"HOME=" + u.userHome, "PATH=" + u.userHome}
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), want) {
		u.t.Errorf("%q: %v, want %d and %q in:\n%s", args, cmd.ProcessState, code, want, out)
	}
}

func TestConnectCommand(t *testing.T) {
	u := newHostUser(t)
	u.expect(0, "claude mcp add -s user glados -- /", "connect", "claude", "--print")
	u.expect(1, "claude, codex, gemini", "connect")
	u.expect(1, "unknown client", "connect", "emacs")
	u.expect(1, "an agent's name", "connect", "claude", "--agent", "A b")
	if made, _ := os.ReadDir(u.userHome); len(made) > 0 {
		t.Fatalf("made %v", made)
	}
	u.expect(0, `Connected Claude Code as "agent"`, "connect", "claude")
	u.expect(0, "already connected", "connect", "claude")
	u.expect(0, "Updated", "connect", "claude", "--home", "relative")
	config, err := os.ReadFile(filepath.Join(u.userHome, ".claude.json"))
	if err != nil || !strings.Contains(string(config), `/relative"`) || strings.Contains(string(config), u.PassphraseFile) {
		t.Errorf("the config is %s, %v", config, err)
	}
}
