package engine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"glados-agent/internal/glados"
)

const smallDiskEnv = "ENGINE_TEST_SMALL_DISK"

// onSmallDisk runs the test again in namespaces of its own, where its temporary
// folders are on a 32 MB disk. It reports whether this is that second run.
func onSmallDisk(t *testing.T) bool {
	if dir := os.Getenv(smallDiskEnv); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32000000"); err != nil {
			t.Skip("cannot mount a small disk:", err)
		}
		t.Setenv("TMPDIR", dir)
		t.Setenv("GOTMPDIR", dir)
		return true
	}
	t.Parallel()
	cmd := exec.Command(must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), smallDiskEnv+"="+t.TempDir())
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

// fillDisk leaves so many bytes free, until the function that it returns is called.
func fillDisk(tb testing.TB, left int64) (free func()) {
	filler := tb.TempDir() + "/filler"
	space, _ := diskSpace(os.TempDir())
	must(0, os.WriteFile(filler, make([]byte, space-left), 0o600))
	return func() { must(0, os.Remove(filler)) }
}

func TestFullDiskPausesTheRun(t *testing.T) {
	if !onSmallDisk(t) {
		return
	}
	t.Run("from the start", func(t *testing.T) {
		l := newLab(t, Config{})
		free := fillDisk(t, 1_540_000)
		id := l.start(shell("head -c 2000000 /dev/zero >big || exit"+writeX), sweep("main.sh", 1))
		l.waitForLine(id, "the disk is full (1.5 MB left under the home)")
		free()
		l.wantResults(l.finish(id, glados.Completed), oneRow)
	})
	for name, script := range map[string]string{
		"a file":                 "head -c 2000000 /dev/zero >big 2>/dev/null || exit",
		"a file that is removed": "head -c 2000000 /dev/zero >big || { rm big; exit 1; }",
		"an error ignored":       "printf 'h\\n1' >r.csv; head -c 2000000 /dev/zero >big 2>/dev/null || { printf 'h\\n7' 1<>r.csv; exit 0; }",
		"stdout":                 "head -c 2000000 /dev/zero",
		"the spool":              "head -c 900000 /dev/zero",
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			l := newLab(t, Config{Access: s.access})
			id := l.start(shell(fmt.Sprintf("[ $(cat %[1]s/word) = old ] && cat %[1]s/pipe\n", s)+script+writeX), sweep("main.sh", 1))
			pipe := s.hold(t)
			s.say("new")
			free := fillDisk(t, 1_500_000)
			l.check(pipe.Close())
			l.waitForLine(id, "the disk is full")
			free()
			l.wantResults(l.finish(id, glados.Completed), oneRow)
		})
	}
}

func TestTrialThatFillsTheDiskFailsAlone(t *testing.T) {
	if !onSmallDisk(t) {
		return
	}
	l := newLab(t, Config{Workers: 3})
	id := l.complete(shell(`case $x in
1) cat /dev/zero >big; sleep 0.2; exit 1;;
3) cat /dev/zero >big || { rm big; exit 1; };;
5) head -c 50000000 /dev/zero;;
*) sleep 0.1; head -c 100000 /dev/zero >small 2>/dev/null || exit;;
esac`+writeX), sweep("main.sh", 6))
	l.wantResults(id, "Experiment Run,h,x,Trial Status\n0,,1,failed\n1,2,2,passed\n2,,3,failed\n3,4,4,passed\n4,,5,failed\n5,6,6,passed\n")
	l.wantLog(id, "Trial#0 failed: it filled the disk", "Trial#4 failed: it filled the disk", "Trial#2 failed")
}
