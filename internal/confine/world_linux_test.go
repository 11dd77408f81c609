package confine_test

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"glados-agent/internal/confine"
	"glados-agent/internal/test/testkit"
)

const nobody = 65534

// probes are what a shell cannot try by itself. The test binary runs them under the name "probe".
var probes = map[string]func(arg string) error{
	"dial": func(address string) error {
		_, err := net.Dial("unix", address)
		return err
	},
	"tcp": func(address string) error {
		_, err := net.Dial("tcp", address)
		return err
	},
	"findkey": func(name string) error {
		_, err := unix.KeyctlSearch(unix.KEY_SPEC_SESSION_KEYRING, "user", name, 0)
		return err
	},
}

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "probe" {
		os.Exit(m.Run())
	}
	if err := probes[os.Args[1]](os.Args[2]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a user who is not root, with a home folder, a working folder and a glados-agent home, all under root.
type world struct {
	testkit.Home
	t                *testing.T
	root, user, work string
	env              []string
}

func newWorld(t *testing.T) *world {
	if err := confine.Check(); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	h := testkit.NewHome(t)
	root := filepath.Dir(string(h.Dir))
	w := &world{Home: h, t: t, root: root, user: root + "/user", work: root + "/user/work"}
	w.env = []string{"HOME=" + w.user, "PATH=/usr/bin:/bin", "TERM=xterm", "TMUX_TMPDIR=" + root, "GLADOS_AGENT_HOME=" + string(h.Dir)}
	check(t, os.MkdirAll(w.work, 0o700))
	return w
}

// write makes a file, which may be run, at a path under root.
func (w *world) write(path, text string) string {
	w.t.Helper()
	path = filepath.Join(w.root, path)
	check(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(w.t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func (w *world) link(path, target string) {
	w.t.Helper()
	path = filepath.Join(w.root, path)
	check(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(w.t, os.Symlink(target, path))
}

func (w *world) copy(from, path string) string {
	w.t.Helper()
	data, err := os.ReadFile(from)
	check(w.t, err)
	syscall.ForkLock.RLock() // a process forked just now would hold the file open, and it could not be run
	defer syscall.ForkLock.RUnlock()
	return w.write(path, string(data))
}

func (w *world) installProbe() {
	self, err := os.Executable()
	check(w.t, err)
	w.copy(self, "user/work/probe")
}

// command runs as the user, who is first given all that the test has made.
func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = w.work, w.env
	if os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		_ = filepath.WalkDir(w.root, func(path string, _ fs.DirEntry, _ error) error {
			_ = os.Lchown(path, nobody, nobody) // a running process may have removed it
			return nil
		})
	}
	return cmd
}

func (w *world) confine(args ...string) *exec.Cmd {
	return w.command(append([]string{testkit.Binary(w.t), "confine"}, args...)...)
}

// shell is a confined script.
func (w *world) shell(script string, flags ...string) *exec.Cmd {
	return w.confine(append(flags, "--", "sh", "-c", script)...)
}

// expect runs cmd, and checks its exit code and that its output holds each part.
func (w *world) expect(cmd *exec.Cmd, code int, parts ...string) string {
	w.t.Helper()
	out, err := cmd.CombinedOutput()
	ok := cmd.ProcessState.ExitCode() == code
	for _, part := range parts {
		ok = ok && strings.Contains(string(out), part)
	}
	if !ok {
		w.t.Errorf("%q: want exit %d and %q, got %v:\n%s", cmd.Args[1:], code, parts, err, out)
	}
	return string(out)
}

// cannot checks that a script fails in the sandbox, and then that it works outside.
func (w *world) cannot(script string, flags ...string) {
	w.t.Helper()
	w.expect(w.shell("if ("+script+"); then echo could; else exit 42; fi", flags...), 42)
	w.expect(w.command("/bin/sh", "-c", script), 0)
}

// refused checks that confine gives the reasons and starts nothing.
func (w *world) refused(cmd *exec.Cmd, reasons ...string) {
	w.t.Helper()
	cmd.Args = append(cmd.Args, "--", "/bin/sh", "-c", "echo ran$?")
	if out := w.expect(cmd, 1, reasons...); strings.Contains(out, "ran0") {
		w.t.Errorf("%q started the command", cmd.Args[1:])
	}
}

// start runs cmd until the test ends, and returns its output so far.
func (w *world) start(cmd *exec.Cmd) *testkit.Output {
	w.t.Helper()
	var out testkit.Output
	cmd.Stdout, cmd.Stderr = &out, &out
	check(w.t, cmd.Start())
	w.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return &out
}

func (w *world) await(out *testkit.Output, text string) {
	w.t.Helper()
	testkit.Eventually(w.t, text, func() bool { return strings.Contains(out.String(), text) })
}
