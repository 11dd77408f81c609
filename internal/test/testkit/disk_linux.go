package testkit

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const smallDiskEnv = "GLADOS_AGENT_TEST_SMALL_DISK"

// OnSmallDisk runs the test again in namespaces of its own, where its temporary folders are on
// a 32 MB disk. It reports whether this is that second run, and skips if no disk can be mounted.
// The second run has env added to its environment.
func OnSmallDisk(t *testing.T, env ...string) bool {
	if dir := os.Getenv(smallDiskEnv); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32000000"); err != nil {
			t.Skip("cannot mount a small disk:", err)
		}
		t.Setenv("TMPDIR", dir)
		t.Setenv("GOTMPDIR", dir)
		return true
	}
	t.Parallel()
	self, err := os.Executable()
	must(t, err)
	dir, err := os.MkdirTemp("", "disk") // short, for a home's socket
	must(t, err)
	defer os.Remove(dir)
	cmd := exec.Command(self, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), smallDiskEnv+"="+dir)
	cmd.Env = append(cmd.Env, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		t.Fatalf("%s", out)
	} else if err != nil || strings.Contains(string(out), "--- SKIP") {
		t.Skipf("no small disk: %v\n%s", err, out)
	}
	return false
}

// FillDisk leaves so many bytes free on the disk of OnSmallDisk, until free is called.
func FillDisk(tb testing.TB, left int64) (free func()) {
	tb.Helper()
	if os.Getenv(smallDiskEnv) == "" {
		tb.Fatal("FillDisk needs OnSmallDisk")
	}
	dir := tb.TempDir()
	var stat syscall.Statfs_t
	must(tb, syscall.Statfs(dir, &stat))
	filler := filepath.Join(dir, "filler")
	must(tb, os.WriteFile(filler, make([]byte, int64(stat.Bavail)*stat.Bsize-left), 0o600))
	return func() { must(tb, os.Remove(filler)) }
}
