package confine_test

import (
	"crypto/ed25519"
	"os/exec"
	"strings"
	"testing"

	"glados-agent/internal/examples"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// tmux is a command line for the fixture's own tmux server.
func (f *fixture) tmux() string { return "tmux -S " + f.root + "/tmux.sock -f /dev/null " }

// startConsole stages source in a console under tmux, and returns its process id and its pty.
func (f *fixture) startConsole(source string) (pid, pty string) {
	if _, err := exec.LookPath("tmux"); err != nil {
		f.t.Skip(err)
	}
	pane := f.expect(f.command("/bin/sh", "-c", f.tmux()+`new-session -d -x 100 -y 30 -P -F '#{pane_pid} #{pane_tty}' "$@"`, "-",
		testkit.Binary(f.t), "--passphrase-file", f.PassphraseFile, "--listen", "127.0.0.1:0", "--stage", source), 0)
	f.t.Cleanup(func() { _ = f.command("/bin/sh", "-c", f.tmux()+"kill-server").Run() })
	pid, pty, _ = strings.Cut(strings.TrimSpace(pane), " ")
	return pid, pty
}

func TestAgainstARunningConsole(t *testing.T) {
	f := newFixture(t)
	check(t, examples.Write(f.user+"/experiments"))
	source := f.user + "/experiments/addnums"
	f.write("user/.config/gh/hosts.yml", "token")
	f.env = append(f.env, "SHELL=/bin/sh")
	_, other, err := ed25519.GenerateKey(nil)
	check(t, err)
	check(t, keys.SaveAgentKey(f.Dir.AgentKey("other"), other))

	// The agent starts first, so it must find a socket that is made later.
	agent := testkit.Connect(t, f.confine(testkit.Binary(t), "mcp"))
	if text, _ := agent.Call("list_bundles", ""); !strings.HasPrefix(text, "console_not_running") {
		t.Fatalf("with no console: %s", text)
	}
	pid, pty := f.startConsole(source)
	testkit.Eventually(t, "the staged bundle", func() bool {
		text, _ := agent.Call("list_bundles", "")
		return strings.Contains(text, "bundle_id")
	})
	testkit.Eventually(t, "the call on the console's screen", func() bool {
		screen, _ := f.command("/bin/sh", "-c", f.tmux()+"capture-pane -p").Output()
		return strings.Contains(string(screen), "list_bundles")
	})

	f.expect(f.shell("test $(id -u) != 0 && echo written >file"), 0)
	f.expect(f.command("/bin/cat", "file"), 0, "written")
	f.expect(f.shell("bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev echo inner sandbox"), 0, "inner sandbox")
	for _, script := range []string{
		"cat " + f.Dir.Vault(),
		"cat " + f.Dir.State(),
		"cat " + f.Dir.AgentKey("other"),
		"cat " + f.PassphraseFile,
		"cat " + source + "/manifest.yml",
		"cat " + f.user + "/.config/gh/hosts.yml",
		"grep -e '--stag[e]' /proc/" + pid + "/cmdline",
		"kill -0 " + pid,
		f.tmux() + "capture-pane -p",
		"stty size <" + pty,
		"touch " + string(f.Dir) + "/new",
	} {
		f.cannot(script)
	}
	f.expect(f.shell("for d in / /usr /etc; do ! test -w $d || exit; done; echo >"+f.user+"/new; echo >"+f.root+"/new"), 0)
	f.expect(f.command("/bin/sh", "-c", "! test -e "+f.user+"/new && ! test -e "+f.root+"/new"), 0)

	inSource := f.confine()
	inSource.Dir = source
	f.refused(inSource, "staged source")
}
