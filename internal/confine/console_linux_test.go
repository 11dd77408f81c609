package confine_test

import (
	"crypto/ed25519"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/internal/examples"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// tmux is a command line for the world's own tmux server.
func (w *world) tmux() string { return "tmux -S " + w.root + "/tmux.sock -f /dev/null " }

// startConsole stages source in a console under tmux, and returns its process id and its pty.
func (w *world) startConsole(source string) (pid, pty string) {
	if _, err := exec.LookPath("tmux"); err != nil {
		w.t.Skip(err)
	}
	pane := w.expect(w.command("/bin/sh", "-c", w.tmux()+`new-session -d -x 100 -y 30 -P -F '#{pane_pid} #{pane_tty}' "$@"`, "-",
		testkit.Binary(w.t), "--passphrase-file", w.PassphraseFile, "--listen", "127.0.0.1:0", "--stage", source), 0)
	w.t.Cleanup(func() { _ = w.command("/bin/sh", "-c", w.tmux()+"kill-server").Run() })
	pid, pty, _ = strings.Cut(strings.TrimSpace(pane), " ")
	return pid, pty
}

func TestAgainstARunningConsole(t *testing.T) {
	w := newWorld(t)
	check(t, examples.Write(w.user+"/experiments"))
	source := w.user + "/experiments/addnums"
	w.write("user/.config/gh/hosts.yml", "token")
	w.env = append(w.env, "SHELL=/bin/sh")
	_, other, err := ed25519.GenerateKey(nil)
	check(t, err)
	check(t, keys.SaveAgentKey(w.Dir.AgentKey("other"), other))

	// The agent starts first, so it must find a socket that is made later.
	agent := testkit.Connect(t, w.confine(testkit.Binary(t), "mcp"))
	if text, _ := agent.Call("list_bundles", ""); !strings.HasPrefix(text, "console_not_running") {
		t.Fatalf("with no console: %s", text)
	}
	pid, pty := w.startConsole(source)
	testkit.Eventually(t, "the staged bundle", func() bool {
		text, _ := agent.Call("list_bundles", "")
		return strings.Contains(text, "bundle_id")
	})
	testkit.Eventually(t, "the call on the console's screen", func() bool {
		screen, _ := w.command("/bin/sh", "-c", w.tmux()+"capture-pane -p").Output()
		return strings.Contains(string(screen), "list_bundles")
	})

	w.expect(w.shell("test $(id -u) != 0 && echo written >file"), 0)
	w.expect(w.command("/bin/cat", "file"), 0, "written")
	w.expect(w.shell("bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev echo inner sandbox"), 0, "inner sandbox")
	for _, script := range []string{
		"cat " + w.Dir.Vault(),
		"cat " + w.Dir.State(),
		"cat " + w.Dir.AgentKey("other"),
		"cat " + w.PassphraseFile,
		"cat " + source + "/manifest.yml",
		"cat " + w.user + "/.config/gh/hosts.yml",
		"grep -e '--stag[e]' /proc/" + pid + "/cmdline",
		"kill -0 " + pid,
		w.tmux() + "capture-pane -p",
		"stty size <" + pty,
		"touch " + string(w.Dir) + "/new",
		"touch " + filepath.Dir(w.Dir.Socket()) + "/new",
	} {
		w.cannot(script)
	}
	w.expect(w.shell("for d in / /usr /etc; do ! test -w $d || exit; done; echo >"+w.user+"/new; echo >"+w.root+"/new"), 0)
	w.expect(w.command("/bin/sh", "-c", "! test -e "+w.user+"/new && ! test -e "+w.root+"/new"), 0)

	inSource := w.confine()
	inSource.Dir = source
	w.refused(inSource, "staged source")
}
