package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/facade/gateway"
	"glados-agent/internal/confine"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/home"
	"glados-agent/internal/hosts"
	"glados-agent/internal/test/testkit"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, text string, path ...string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(filepath.Join(path...)), 0o700))
	check(t, os.WriteFile(filepath.Join(path...), []byte(text), 0o700))
}

// bareMachine has a home, and nothing in HOME, on PATH or in the working folder.
func bareMachine(t *testing.T) Setup {
	for _, name := range []string{"XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	t.Setenv(confine.BubblewrapEnvVar, "/missing")
	t.Chdir(t.TempDir())
	return Setup{
		Gateway: hosts.Gateway{Binary: "/bin/sh", Home: testkit.NewHome(t).Dir, Agent: "agent"},
		Dial:    gateway.DialUnix,
		Login:   func(context.Context) (string, error) { return "logged out", nil },
	}
}

// expect looks for a finding whose level, subject, text and remedy hold the given parts.
func expect(t *testing.T, s Setup, wantFaults int, start string, parts ...string) {
	t.Helper()
	var out strings.Builder
	faults := Print(&out, Examine(t.Context(), s), 0)
	for row := range strings.Lines(strings.ReplaceAll(out.String(), "\n ", " ")) {
		row = strings.Join(strings.Fields(row), " ")
		matches := strings.HasPrefix(row, start)
		for _, part := range parts {
			matches = matches && strings.Contains(row, part)
		}
		if matches && faults == wantFaults && !strings.Contains(out.String(), "SECRET") {
			return
		}
	}
	t.Errorf("want %d faults and %q with %q, got:\n%s", wantFaults, start, parts, &out)
}

func TestWhatIsMerelyAbsentIsNoFault(t *testing.T) {
	s := bareMachine(t)
	expect(t, s, 0, "note claude not installed")
	expect(t, s, 0, "warning confine", "unconfined agent can", "→")
	expect(t, s, 0, "warning python3", "→ install")
	write(t, "#!/bin/sh\necho Python 3.0", os.Getenv("PATH"), "python3")
	expect(t, s, 0, "ok python3 Python 3.0")
	s.Gateway.Home += "/new"
	expect(t, s, 0, "note home", "does not exist")
	if _, err := os.Stat(string(s.Gateway.Home)); err == nil {
		t.Error("doctor made the home")
	}
}

func TestHomeAndConsole(t *testing.T) {
	s := bareMachine(t)
	check(t, os.Mkdir(filepath.Dir(s.Gateway.Home.Socket()), 0o700))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.Gateway.Home.Socket()})
	check(t, err)
	expect(t, s, 0, "ok broker running")
	listener.SetUnlinkOnClose(false)
	check(t, listener.Close())
	expect(t, s, 0, "note broker not running")
	check(t, os.Chmod(string(s.Gateway.Home), 0o755))
	expect(t, s, 1, "fault home", "→ chmod 700 ")
}

func TestWhatSystemdEndsAtLogout(t *testing.T) {
	s := bareMachine(t)
	loginctl := func(kills, lingers string) {
		write(t, "#!/bin/sh\ncase $1 in show-session) echo "+kills+";; show-user) echo "+lingers+";; esac", os.Getenv("PATH"), "loginctl")
	}
	loginctl("yes", "yes")
	expect(t, s, 0, "warning after logout", "the broker too", "systemd-run")
	loginctl("no", "yes")
	expect(t, s, 0, "ok after logout")
	if loginctl("no", "no"); os.Getuid() != 0 {
		expect(t, s, 0, "warning after logout", "running trials", "enable-linger")
	}
}

func TestLogin(t *testing.T) {
	s := bareMachine(t)
	s.Login = func(context.Context) (string, error) { return "", errors.New("unknown CA\x1b\nhint: pass --ca") }
	expect(t, s, 1, "fault login and TLS unknown CA␛ → pass --ca")
	expect(t, Setup{Gateway: s.Gateway, Login: s.Login, Dial: s.Dial, Unattended: true}, 0, "note login and TLS", "--passphrase-file")
	s.Login = func(context.Context) (string, error) { return "", fmt.Errorf("%w (here)", home.ErrBusy) }
	expect(t, s, 0, "note login and TLS", "another command")
}

func TestClients(t *testing.T) {
	for _, tc := range []struct {
		entry, want, remedy string
		faults              int
	}{
		{`"other": {}`, "note cursor not connected", "connect cursor", 0},
		{`"glados": {"command": "/bin/sh", "args": ["mcp", "--home=HOME", "--agent", "b"]}`, `ok cursor connected as "b"`, "", 0},
		{`"glados": {"command": "/gone", "args": ["mcp", "--agent", "b"]}`, "fault cursor it starts /gone", "--agent b", 1},
		{`"glados": {"command": "/bin/ls"}`, "warning cursor it starts another", "connect cursor", 0},
		{`"glados": {"command": "/bin/sh"}`, "warning cursor it names no home", "connect cursor", 0},
		{`"glados": {"command": "/bin/sh", "args": ["--home", "/other"]}`, "warning cursor it uses another home", "connect cursor", 0},
		{`"glados": {"command": "/bin/sh", "disabled": true}`, "warning cursor connected, but switched off", "enable", 0},
		{`"glados": {}`, "fault cursor its entry", "connect cursor", 1},
		{`"glados": {"url": "u", "headers": {"authorization": "Bearer SECRET"}}`, "fault cursor a bearer", "revoke", 1},
		{`"glados": {"url": "u", "headers": {"Authorization": "Bearer ${env:T}"}}`, "ok cursor connected over HTTP", "", 0},
		{`"glados": SECRET`, "fault cursor reading", "fix", 1},
	} {
		s := bareMachine(t)
		write(t, `{"mcpServers": {`+strings.ReplaceAll(tc.entry, "HOME", string(s.Gateway.Home))+`}}`, os.Getenv("HOME"), ".cursor", "mcp.json")
		expect(t, s, tc.faults, tc.want, tc.remedy)
	}
	s := bareMachine(t)
	write(t, "[mcp_servers.glados]\nurl = 'u'\nhttp_headers = {Authorization = 'Bearer SECRET'}", os.Getenv("HOME"), ".codex", "config.toml")
	expect(t, s, 1, "fault codex a bearer")
}

func TestStrayTokens(t *testing.T) {
	s := bareMachine(t)
	expect(t, s, 0, "ok stray tokens")
	source := t.TempDir()
	write(t, "", source, "program.py")
	check(t, s.Gateway.Home.WriteStaged([]string{filepath.Join(source, "program.py"), source, "/gone"}))
	for i, folder := range []string{source, "a/b", os.Getenv("HOME") + "/my work"} {
		write(t, "SECRET", folder, tokenFile)
		expect(t, s, i+1, "fault stray tokens", folder+"/"+tokenFile, "→ rm ")
	}
}

func TestSearchIsBounded(t *testing.T) {
	root := t.TempDir()
	write(t, "", root, "a", "b", "c", tokenFile)
	check(t, os.Symlink(root, filepath.Join(root, "loop")))
	for budget, want := range map[int]int{2: 0, 100: 1} {
		s := search{ctx: t.Context(), seen: map[string]bool{}}
		if complete := s.under(root, budget); len(s.found) != want || complete != (want == 1) {
			t.Errorf("budget %d: complete %v, found %q", budget, complete, s.found)
		}
	}
}

func TestWrappingKeepsFlagsWhole(t *testing.T) {
	var out strings.Builder
	Print(&out, []Finding{{OK, "s", strings.Repeat("see --some-long-flag ", 9), ""}}, 80)
	if strings.Count(out.String(), "--some-long-flag") != 9 || strings.Count(out.String(), "\n") < 4 {
		t.Errorf("got:\n%s", &out)
	}
}
