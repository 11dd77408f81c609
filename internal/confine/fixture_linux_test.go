package confine_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/test/testkit"
)

const nobody = 65534

// probes are what a shell cannot try by itself. The test binary runs them under the name "probe".
var probes = map[string]func(arg string) error{
	"dial": func(address string) error {
		_, err := net.Dial("unix", address)
		return err
	},
	"get": func(address string) error { return get(nil, address) },
	"proxied": func(address string) error {
		proxy, err := url.Parse(os.Getenv("HTTP_PROXY"))
		return errors.Join(err, get(proxy, address))
	},
	"userns": func(how string) error {
		cmd := exec.Command("/bin/true")
		cmd.SysProcAttr = map[string]*syscall.SysProcAttr{
			"clone": {Cloneflags: unix.CLONE_NEWUSER}, "clone3": {Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWTIME}, "unshare": {Unshareflags: unix.CLONE_NEWUSER},
		}[how]
		return cmd.Run()
	},
	"findkey": func(name string) error {
		_, err := unix.KeyctlSearch(unix.KEY_SPEC_SESSION_KEYRING, "user", name, 0)
		return err
	},
}

func get(proxy *url.URL, address string) error {
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}
	answer, err := client.Get("http://" + address)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	_, err = io.Copy(os.Stdout, answer.Body)
	return err
}

func TestMain(m *testing.M) {
	sandbox.Main()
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

// fixture is a user who is not root, with a home folder, a working folder and a glados-agent home, all under root.
type fixture struct {
	testkit.Home
	t                *testing.T
	root, user, work string
	env              []string
	uid              uint32 // if the test runs as root
}

func newFixture(t *testing.T) *fixture {
	// Not confine.Check, with which a fault in the sandbox would skip every test.
	if out, err := exec.Command("/usr/bin/bwrap", "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", "/bin/true").CombinedOutput(); err != nil {
		t.Skipf("bubblewrap does not work here: %v %s", err, out)
	}
	t.Parallel()
	h := testkit.NewHome(t)
	root := filepath.Dir(string(h.Dir))
	f := &fixture{Home: h, t: t, root: root, user: root + "/user", work: root + "/user/work", uid: nobody}
	f.env = []string{"HOME=" + f.user, "PATH=/usr/bin:/bin", "TERM=xterm", "TMUX_TMPDIR=" + root, "GLADOS_AGENT_HOME=" + string(h.Dir)}
	check(t, os.MkdirAll(f.work, 0o700))
	return f
}

// write makes a file, which may be run, at a path under root.
func (f *fixture) write(path, text string) string {
	f.t.Helper()
	path = filepath.Join(f.root, path)
	check(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(f.t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func (f *fixture) link(path, target string) {
	f.t.Helper()
	path = filepath.Join(f.root, path)
	check(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(f.t, os.Symlink(target, path))
}

func (f *fixture) copy(from, path string) string {
	f.t.Helper()
	data, err := os.ReadFile(from)
	check(f.t, err)
	syscall.ForkLock.RLock() // a process forked just now would hold the file open, and it could not be run
	defer syscall.ForkLock.RUnlock()
	return f.write(path, string(data))
}

func (f *fixture) installProbe() {
	self, err := os.Executable()
	check(f.t, err)
	f.copy(self, "user/work/probe")
}

// command runs as the user, who is first given all that the test has made.
func (f *fixture) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = f.work, f.env
	if os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: f.uid, Gid: f.uid}}
		_ = filepath.WalkDir(f.root, func(path string, _ fs.DirEntry, _ error) error {
			_ = os.Lchown(path, int(f.uid), int(f.uid)) // a running process may have removed it
			return nil
		})
	}
	return cmd
}

func (f *fixture) confine(args ...string) *exec.Cmd {
	return f.command(append([]string{testkit.Binary(f.t), "confine"}, args...)...)
}

// shell is a confined script.
func (f *fixture) shell(script string, flags ...string) *exec.Cmd {
	return f.confine(append(flags, "--", "sh", "-c", script)...)
}

// expect runs cmd, and checks its exit code and that its output holds each part.
func (f *fixture) expect(cmd *exec.Cmd, code int, parts ...string) string {
	f.t.Helper()
	out, err := cmd.CombinedOutput()
	ok := cmd.ProcessState.ExitCode() == code
	for _, part := range parts {
		ok = ok && strings.Contains(string(out), part)
	}
	if !ok {
		f.t.Errorf("%q: want exit %d and %q, got %v:\n%s", cmd.Args[1:], code, parts, err, out)
	}
	return string(out)
}

// cannot checks that a script fails in the sandbox, and then that it works outside.
func (f *fixture) cannot(script string, flags ...string) {
	f.t.Helper()
	f.expect(f.shell("if ("+script+"); then echo could; else exit 42; fi", flags...), 42)
	f.expect(f.command("/bin/sh", "-c", script), 0)
}

// refused checks that confine gives the reasons and starts nothing.
func (f *fixture) refused(cmd *exec.Cmd, reasons ...string) {
	f.t.Helper()
	cmd.Args = append(cmd.Args, "--", "/bin/sh", "-c", "echo ran$?")
	if out := f.expect(cmd, 1, reasons...); strings.Contains(out, "ran0") {
		f.t.Errorf("%q started the command", cmd.Args[1:])
	}
}

// start runs cmd until the test ends, and returns its output so far.
func (f *fixture) start(cmd *exec.Cmd) *testkit.Output {
	f.t.Helper()
	var out testkit.Output
	cmd.Stdout, cmd.Stderr = &out, &out
	check(f.t, cmd.Start())
	f.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return &out
}

func (f *fixture) await(out *testkit.Output, text string) {
	f.t.Helper()
	testkit.Eventually(f.t, text, func() bool { return strings.Contains(out.String(), text) })
}

// useHome moves the files of h to the fixture's home.
func (f *fixture) useHome(h testkit.Home) {
	check(f.t, os.RemoveAll(string(f.Dir)))
	check(f.t, os.Rename(string(h.Dir), string(f.Dir)))
}

func (f *fixture) headless(args ...string) *exec.Cmd {
	return f.command(append([]string{testkit.Binary(f.t), "--headless", "--passphrase-file", f.PassphraseFile, "--listen", "127.0.0.1:0"}, args...)...)
}

// startHeadless returns once the console serves agents.
func (f *fixture) startHeadless(args ...string) (stop func()) {
	f.t.Helper()
	cmd := f.headless(args...)
	f.await(f.start(cmd), "ready: ")
	return func() { check(f.t, errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())) }
}
