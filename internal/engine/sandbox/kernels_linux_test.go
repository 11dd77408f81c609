package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// withLandlock replaces the supervisor by one that uses only that much of Landlock.
func (b *fixture) withLandlock(l landlock) {
	runner, err := start(setup{Limits: testLimits, Home: b.home, Namespaces: b.runner.namespaces, Landlock: l, UID: os.Getuid(), GID: os.Getgid()})
	if err != nil {
		b.Fatal(err)
	}
	b.runner = runner
	b.Cleanup(runner.Close)
}

func TestAKernelThatLacksPartOfItsVersionKeepsTheRest(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.needLandlock(6)
		rhel := probeLandlock(6, func(attr *ll.RulesetAttr, flags int) (int, error) {
			if attr.Scoped&ll.ScopeSignal != 0 {
				return -1, unix.EINVAL
			}
			return ll.LandlockCreateRuleset(attr, flags)
		})
		want := probeLandlock(6, ll.LandlockCreateRuleset)
		if busy := probeLandlock(6, func(*ll.RulesetAttr, int) (int, error) { return -1, unix.EMFILE }); busy != want {
			b.Errorf("a passing failure weakened the rules to %+v", busy)
		}
		if want.Scoped = ll.ScopeAbstractUnixSocket; rhel != want {
			b.Errorf("got %+v, want %+v", rhel, want)
		}
		b.withLandlock(rhel)
		b.expect(b.trial("echo >own && ! cat ../vault"), Outcome{})
	})
}

func TestRenamesBetweenFoldersOnTheFirstLandlock(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.needLandlock(1)
		b.withLandlock(probeLandlock(1, ll.LandlockCreateRuleset))
		outside := b.TempDir()
		b.write(outside+"/theirs", "")
		b.write(b.home+"/bundle/data/f", "bundled")
		b.expect(b.bundleTrial(b.home+"/bundle", fmt.Sprintf(`import os, tempfile
os.makedirs("a/b"); os.symlink(%q, "out")
os.replace(tempfile.mkstemp()[1], "a/b/kept")
os.rename("data/", os.path.abspath("a/data"))
os.rename("kept", "top", src_dir_fd=os.open("a/b", os.O_RDONLY))
assert open("a/data/f").read() == "bundled" and os.path.exists("top")
for pair in ("top", "out/mine"), ("out/theirs", "a/x"), ("top", "../top"), ("../data", "a/x"), ("a/..", "a/b/x"), ("top", "a/../../x"), ("none", "a/x"):
    try: os.rename(*pair); exit(str(pair))
    except OSError: pass`, outside)), Outcome{})
	})
}

func TestThePathsOfRulesStayOpenOnlyWhileTheTrialRuns(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can list a supervisor's descriptors")
	}
	inBothModes(t, func(b fixture) {
		b.needLandlock(1)
		data := b.TempDir()
		held := func() bool {
			fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", b.runner.cmd.Process.Pid))
			return slices.ContainsFunc(fds, func(fd string) bool { return showsFolder(fd, data) })
		}
		trial := b.trial("touch held; until [ -e go ]; do sleep 0.01; done", data)
		go func() {
			if b.waitForLock(trial); !held() {
				b.Error("the data folder is not open")
			}
			b.write(trial.Dir+"/go", "")
		}()
		if b.expect(trial, Outcome{}); held() {
			b.Error("the data folder is still open")
		}
	})
}

func TestEachTrialHasALoopbackOfItsOwn(t *testing.T) {
	inBothModes(t, func(b fixture) {
		if !b.runner.namespaces {
			b.Skip("it takes namespaces")
		}
		for range 3 { // the server closes first, which keeps its port taken
			b.expect(b.python(`from socket import *
server = socket(); server.bind(("127.0.0.1", 29500)); server.listen()
client = create_connection(("127.0.0.1", 29500)); server.accept()[0].close(); client.recv(1)`), Outcome{})
		}
	})
}

func TestModesAndTimesOfOtherFilesCannotChange(t *testing.T) {
	inBothModes(t, func(b fixture) {
		if !b.runner.namespaces || !canMountReadOnly() {
			b.Skip("it takes namespaces and Linux 5.12")
		}
		data := b.TempDir()
		b.write(data+"/set", "")
		for _, l := range []landlock{kernelLandlock(), {}} {
			b.withLandlock(l)
			for _, path := range []string{data + "/set", "../vault", ".."} {
				b.expect(b.trial(fmt.Sprintf("touch own && chmod 755 own && ! chmod 777 %s && ! touch -c -d 2001-01-01 %[1]s", path), data), Outcome{})
			}
		}
	})
}

func TestMIGInstancesAreAllowedButNotTheirConfiguration(t *testing.T) {
	for number, want := range map[int]bool{1: false, 2: false, 3: true, 12: true, 148: true} {
		device := fmt.Sprint("/dev/nvidia-caps/nvidia-cap", number)
		if slices.ContainsFunc(gpuPatterns, func(pattern string) bool { ok, _ := filepath.Match(pattern, device); return ok }) != want {
			t.Errorf("%s: want %v", device, want)
		}
	}
}
