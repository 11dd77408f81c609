package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

var testLimits = Limits{Memory: 512 << 20, Tasks: 40, Output: 1 << 20, Disk: 4 << 20}

// fixture is a home with a vault in it, and a supervisor.
type fixture struct {
	*testing.T
	home   string
	runner *Runner
}

// inBothModes runs a test with namespaces, where the machine has them, and without.
func inBothModes(t *testing.T, test func(b fixture)) {
	for name, namespaces := range map[string]bool{"namespaces": true, "plain": false} {
		t.Run(name, func(t *testing.T) {
			if namespaces && !Describe().Namespaces {
				t.Skip("this machine allows no namespaces")
			}
			b := fixture{T: t, home: filepath.Join(t.TempDir(), "home")}
			b.write(filepath.Join(b.home, "vault"), "the vault")
			var err error
			b.runner, err = start(setup{Limits: testLimits, Home: b.home, Namespaces: namespaces, Landlock: kernelLandlock(), UID: os.Getuid(), GID: os.Getgid()})
			if err != nil {
				t.Fatal(err)
			}
			defer b.runner.Close()
			test(b)
		})
	}
}

func (b fixture) write(path, content string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		b.Fatal(err)
	}
}

// trial runs a shell script that may also read the data folders.
func (b fixture) trial(script string, data ...string) Trial {
	dir, dirErr := os.MkdirTemp(b.home, "")
	read, err := Readable(b.home, data...)
	if err := errors.Join(dirErr, err); err != nil {
		b.Fatal(err)
	}
	return Trial{
		Argv: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: dir, Read: read,
		Timeout: time.Minute, Stdout: dir + ".out", Stderr: dir + ".err",
	}
}

// expect runs the trial, checks how it ends, and returns its stdout.
func (b fixture) expect(t Trial, want Outcome) string {
	b.Helper()
	got, err := b.runner.Run(context.Background(), t)
	stdout, _ := os.ReadFile(t.Stdout)
	if err != nil || got != want {
		stderr, _ := os.ReadFile(t.Stderr)
		b.Fatalf("%q: got %+v, %v; want %+v\n%.500s", t.Argv, got, err, want, stderr)
	}
	return string(stdout)
}

func TestEndings(t *testing.T) {
	inBothModes(t, func(b fixture) {
		if out := b.expect(b.trial("echo one; echo two >/dev/stdout; cat; exit 3"), Outcome{Exited, 3}); out != "one\ntwo\n" {
			b.Errorf("stdout is %q", out)
		}
		b.expect(b.trial("kill -KILL 0"), Outcome{Signalled, int(syscall.SIGKILL)})
		missing := b.trial("")
		missing.Argv = []string{"/no/such/program"}
		b.expect(missing, Outcome{NotStarted, int(syscall.ENOENT)})
		slow := b.trial("sleep 30")
		slow.Timeout = 50 * time.Millisecond
		b.expect(slow, Outcome{Ending: TimedOut})
		if out := b.expect(b.trial("head -c 300000 /dev/zero"), Outcome{}); len(out) != 300000 {
			b.Errorf("%d bytes of the output were kept", len(out))
		}
	})
}

func TestOutputAndDiskAreLimited(t *testing.T) {
	inBothModes(t, func(b fixture) {
		if out := b.expect(b.trial("yes | head -c 20000000; sleep 30"), Outcome{Ending: OverOutput}); int64(len(out)) > testLimits.Output {
			b.Errorf("%d bytes were kept", len(out))
		}
		big := b.trial("head -c 20000000 /dev/zero >big")
		b.expect(big, Outcome{Ending: OverDisk})
		if info, err := os.Stat(filepath.Join(big.Dir, "big")); err != nil || info.Size() > testLimits.Disk+1 {
			b.Errorf("the file was not stopped at the limit: %v", err)
		}
		b.expect(b.trial("for i in 1 2 3; do head -c 2000000 /dev/zero >$i; done; sleep 30"), Outcome{Ending: OverDisk})
		b.expect(b.trial("head -c 2000000 /dev/zero >fits"), Outcome{})
	})
}

func TestReadableLeavesOutTheHome(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	b := fixture{T: t, home: filepath.Join(top, "user", "home")}
	for _, name := range []string{"user/home/sealed/x", "user/home2/x", "data.csv"} {
		b.write(filepath.Join(top, name), "")
	}
	if err := errors.Join(err, os.Symlink(b.home, filepath.Join(top, "link"))); err != nil {
		t.Fatal(err)
	}
	got, err := Readable(b.home, filepath.Join(top, "link"), filepath.Join(b.home, "sealed"), top, "/no/such/folder")
	got = slices.DeleteFunc(got, func(path string) bool { return !strings.HasPrefix(path, top) })
	if want := []string{top + "/data.csv", top + "/user/home2"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestReportSaysWhatIsMissing(t *testing.T) {
	if got := (Report{}).String(); !strings.Contains(got, "no Landlock") || !strings.Contains(got, "network not blocked") {
		t.Errorf("a bare machine is described as %q", got)
	}
	if got := (Report{Landlock: true, Network: true, Systemd: true}).String(); got != "Landlock, systemd scope, rlimits" {
		t.Errorf("got %q", got)
	}
}
