package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The console is not dumpable, which changes what it may do to its children.
func init() {
	if os.Args[0] != supervisorName {
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	}
}

func (b fixture) needLandlock(abi int) {
	if kernelLandlock().ABI < abi {
		b.Skipf("this kernel's Landlock is older than version %d", abi)
	}
}

var findPython = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("python3", "-c", "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n', end='')").Output()
})

func (b fixture) python(code string) Trial {
	out, err := findPython()
	if err != nil {
		b.Skip("no python3")
	}
	paths := strings.Split(string(out), "\n")
	t := b.trial("", paths[1:]...)
	t.Argv = []string{paths[0], "-c", code}
	return t
}

func TestFilesAreAnAllowlist(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.needLandlock(3)
		around, elsewhere := filepath.Dir(b.home), b.TempDir()
		b.write(around+"/data/set", "data")
		b.write(elsewhere+"/private", "private")
		if out := b.expect(b.trial("mkdir d; cp "+around+"/data/set d/f; mv d/f g; cat g", around), Outcome{}); out != "data" {
			b.Errorf("read %q", out)
		}
		for _, script := range []string{
			"cat ../vault", "ls ..", "ln ../vault v", "ln -s ../vault v && cat v", "echo >../new", "rm ../vault",
			"cat " + elsewhere + "/private", "echo >" + elsewhere + "/new", "truncate -s 0 " + around + "/data/set",
		} {
			b.expect(b.trial("! ("+script+")", around), Outcome{})
		}
	})
}

// A named pipe stands in for the device.
func TestGPUsAndWhatCUDANeeds(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.needLandlock(1)
		device := filepath.Join(b.TempDir(), nvidiaControl)
		if err := unix.Mkfifo(device, 0o600); err != nil {
			b.Fatal(err)
		}
		script := "echo 1<>" + device + " && printf 'device '; echo name >/proc/self/comm && printf proc; true"
		if got := b.expect(b.trial(script), Outcome{}); got != "" {
			b.Errorf("with no GPU, it wrote to: %s", got)
		}
		s := setup{Limits: testLimits, Home: b.home, GPUs: []string{device}, Namespaces: b.runner.namespaces, Landlock: kernelLandlock(), UID: os.Getuid(), GID: os.Getgid()}
		var err error
		if b.runner, err = start(s); err != nil {
			b.Fatal(err)
		}
		defer b.runner.Close()
		want := "device "
		if s.Namespaces && s.UID != 0 {
			want += "proc"
		}
		if got := b.expect(b.trial(script), Outcome{}); got != want {
			b.Errorf("it wrote to %q, want %q", got, want)
		}
	})
}

func TestNoPrivilegesAndNoEnvironment(t *testing.T) {
	t.Setenv("CONSOLE_ONLY", "1")
	inherited, err := unix.Open(os.DevNull, unix.O_RDONLY, 0) // not closed at exec
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(inherited) }()
	inBothModes(t, func(b fixture) {
		out := b.expect(b.trial("grep -E 'Cap|Privs' /proc/self/status; env; ulimit -c; ls /proc/self/fd"), Outcome{})
		for _, want := range []string{"NoNewPrivs:\t1", "CapPrm:\t0000000000000000", "CapAmb:\t0000000000000000", "\n0\n0\n1\n2\n3\n"} {
			if !strings.Contains(out, want) {
				b.Errorf("no %q in\n%s", want, out)
			}
		}
		if strings.Contains(out, "CONSOLE_ONLY") || !strings.HasSuffix(out, "\n2\n3\n") {
			b.Errorf("the trial inherited too much:\n%s", out)
		}
	})
}

func TestSupervisorIsOutOfReach(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.needLandlock(6)
		b.expect(b.trial("sleep 0.1; ! kill -0 $PPID && ! cat /proc/$PPID/environ"), Outcome{})
	})
}

func TestNetwork(t *testing.T) {
	tcp, tcpErr := net.Listen("tcp", "127.0.0.1:0")
	udp, udpErr := net.ListenPacket("udp", "127.0.0.1:0")
	named, namedErr := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	abstract, abstractErr := net.Listen("unix", fmt.Sprint("@sandbox-test-", os.Getpid()))
	if err := errors.Join(tcpErr, udpErr, namedErr, abstractErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(tcp.Close(), udp.Close(), named.Close(), abstract.Close()) })
	cases := []struct {
		code        string
		abi         int
		withNetwork Outcome
	}{
		{fmt.Sprintf("socket().connect(('127.0.0.1', %d))", tcp.Addr().(*net.TCPAddr).Port), 4, Outcome{}},
		{fmt.Sprintf("s = socket(type=SOCK_DGRAM); s.connect(('127.0.0.1', %d)); s.send(b'x'); s.send(b'x')", udp.LocalAddr().(*net.UDPAddr).Port), 10, Outcome{}},
		{fmt.Sprintf("socket(AF_UNIX).connect('\\0%s')", abstract.Addr().String()[1:]), 6, Outcome{Exited, 7}},
		{fmt.Sprintf("socket(AF_UNIX).connect(%q)", named.Addr()), 9, Outcome{Exited, 7}},
	}
	inBothModes(t, func(b fixture) {
		for _, c := range cases {
			if kernelLandlock().ABI < c.abi {
				continue
			}
			code := "from socket import *\ntry: " + c.code + "\nexcept OSError: exit(7)"
			b.expect(b.python(code), Outcome{Exited, 7})
			allowed := b.python(code)
			allowed.Network = true
			b.expect(allowed, c.withNetwork)
		}
		ours, _ := os.Readlink("/proc/self/ns/net")
		if theirs := b.expect(b.trial("readlink -n /proc/self/ns/net"), Outcome{}); (theirs != ours) != b.runner.namespaces {
			b.Errorf("the trial is in %s, and the console in %s", theirs, ours)
		}
	})
}

// daemonScript leaves a process in a session of its own, which holds a lock for as long as it lives.
const daemonScript = "setsid flock lock sh -c 'touch held; sleep 30' & while [ ! -e held ]; do sleep 0.01; done; "

func (b fixture) waitUntil(what string, done func() bool) {
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Errorf("gave up waiting until %s", what)
			return
		}
	}
}

func (b fixture) waitForLock(t Trial) {
	b.waitUntil("the lock is held", func() bool { _, err := os.Stat(t.Dir + "/held"); return err == nil })
}

func lockIsFree(t Trial) bool {
	f, err := os.Open(filepath.Join(t.Dir, "lock"))
	if err != nil {
		return false
	}
	defer f.Close()
	return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
}

func TestNothingOutlivesATrial(t *testing.T) {
	inBothModes(t, func(b fixture) {
		trial := b.trial(daemonScript)
		if b.expect(trial, Outcome{}); !lockIsFree(trial) {
			b.Error("a process is left")
		}
	})
}

func TestCancelKillsEverything(t *testing.T) {
	inBothModes(t, func(b fixture) {
		trial := b.trial(daemonScript + "sleep 30")
		ctx, cancel := context.WithCancel(context.Background())
		go func() { b.waitForLock(trial); cancel() }()
		if _, err := b.runner.Run(ctx, trial); !errors.Is(err, context.Canceled) || !lockIsFree(trial) || !b.runner.Closed() {
			b.Errorf("error %v; lock free: %v", err, lockIsFree(trial))
		}
	})
}

func TestKilledSupervisorLeavesNothing(t *testing.T) {
	inBothModes(t, func(b fixture) {
		trial := b.trial(daemonScript + "sleep 30")
		go func() { b.waitForLock(trial); _ = b.runner.cmd.Process.Kill() }()
		b.expect(trial, Outcome{Ending: Lost})
		b.waitUntil("the trial is dead", func() bool { return lockIsFree(trial) })
	})
}

func TestProcessesAreLimited(t *testing.T) {
	inBothModes(t, func(b fixture) {
		// Six rounds of doubling make 64 processes and no more, each in a new session.
		trial := b.python("import fcntl, os, time\nlock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)\n" +
			"for _ in range(6):\n  if os.fork() == 0: os.setsid()\ntime.sleep(30)")
		if b.expect(trial, Outcome{Ending: OverTasks}); !lockIsFree(trial) {
			b.Error("a process is left")
		}
	})
}

func TestRootHasAHardBoundOnProcesses(t *testing.T) {
	inBothModes(t, func(b fixture) {
		if !b.runner.namespaces || !kernelHasOwnPIDMax() {
			b.Skip("pid_max is the whole machine's")
		}
		if got, want := b.expect(b.trial("cat /proc/sys/kernel/pid_max"), Outcome{}), fmt.Sprintln(reservedPIDs+2*testLimits.Tasks); got != want {
			b.Errorf("pid_max is %q, want %q", got, want)
		}
	})
}

func TestMemoryIsLimited(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.expect(b.python("import mmap\nmmap.mmap(-1, 700 << 20, mmap.MAP_PRIVATE)[0] = 1"), Outcome{})
		b.expect(b.python("import time\nheld = b'x' * (600 << 20)\ntime.sleep(30)"), Outcome{Ending: OverMemory})
		if got := b.expect(b.trial("sleep 0.2; cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj"), Outcome{}); !strings.HasPrefix(got, "1000\n") || strings.HasSuffix(got, "\n1000\n") {
			b.Errorf("the scores of the trial and its supervisor are %q", got)
		}
		b.expect(b.python("import os, time\nos.fork()\nheld = b'x' * (300 << 20)\ntime.sleep(30)"), Outcome{Ending: OverMemory})
	})
}

func TestSharedMemoryIsPrivate(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.needLandlock(1)
		name := fmt.Sprint("/dev/shm/sandbox-test-", os.Getpid())
		defer func() { _ = os.Remove(name) }()
		if !b.runner.namespaces {
			b.expect(b.trial("! touch "+name), Outcome{})
			return
		}
		b.expect(b.python("import multiprocessing as m\nwith m.get_context('fork').Pool(2) as p: assert p.map(abs, [-1]) == [1]"), Outcome{})
		b.expect(b.trial("touch "+name), Outcome{})
		if _, err := os.Stat(name); err == nil || !b.runner.Closed() {
			b.Error("the file can be seen outside, or by the next trial")
		}
	})
}

// bundleTrial gives a Python trial a bundle, and a parent folder of its own.
func (b fixture) bundleTrial(bundle, code string) Trial {
	t := b.python(code)
	t.Dir, t.Bundle, t.OverlayWork = t.Dir+"/trial", bundle, t.Dir+".work"
	if err := os.Mkdir(t.Dir, 0o700); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { folderSize(t.OverlayWork, math.MaxInt64) }) // it unlocks the kernel's folders, so that they can be removed
	return t
}

func TestTrialHasAPrivateCopyOfItsBundle(t *testing.T) {
	inBothModes(t, func(b fixture) {
		bundle := filepath.Join(b.home, "a, b:c")
		for _, name := range []string{"data/cats/1", "data/dogs/1", "data/dogs/2", "old/deep/f", "a/f", "b/g"} {
			b.write(filepath.Join(bundle, name), name)
		}
		b.write(bundle+"/large", strings.Repeat("x", int(testLimits.Disk))) // it does not count against the trial
		code := `import ctypes, os, shutil
tree = lambda top: sorted(os.path.join(d, f)[len(top):] for d, _, files in os.walk(top) for f in files if not os.path.islink(os.path.join(d, f)))
assert tree("data") == tree("../data") == ["/cats/1", "/dogs/1", "/dogs/2"] and not os.path.islink("../data")
log = open("data/cats/1", "a")
os.rename("data/", "moved"); log.write("+"); log.close()
assert tree("moved") == tree("../data") and open("moved/cats/1").read() == "data/cats/1+" and not os.path.exists("data")
os.rename("deep", os.path.abspath("deep"), src_dir_fd=os.open("old", os.O_RDONLY))
shutil.rmtree("old"); os.mkdir("old")
assert tree("deep") == ["/f"] and tree("old") == []
assert ctypes.CDLL(None).renameat2(-100, b"a", -100, b"b", 2) == 0 and tree("a") == ["/g"]`
		for range 2 {
			trial := b.bundleTrial(bundle, code)
			b.expect(trial, Outcome{})
			if written, _ := os.ReadFile(trial.Dir + "/moved/cats/1"); string(written) != "data/cats/1+" {
				b.Errorf("the console finds %q in a file that the trial changed", written)
			}
		}
	})
}

func TestOverlayCopiesNothing(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.write(b.home+"/bundle/data/f", "")
		trial := b.bundleTrial(b.home+"/bundle", "open('data/f').read()")
		var disk unix.Statfs_t
		if !b.runner.namespaces || !kernelHasOwnPIDMax() || unix.Statfs(b.home, &disk) != nil || disk.Type != unix.EXT4_SUPER_MAGIC {
			b.Skip("overlays are certain to work only with namespaces, on ext4 and a recent kernel")
		}
		b.expect(trial, Outcome{})
		if copied, err := os.ReadDir(trial.Dir); err != nil || len(copied) > 0 {
			b.Errorf("the trial's folder holds %v, %v", copied, err)
		}
	})
}

func TestRenamesReachNothingOutsideTheTrial(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.needLandlock(2)
		outside := b.TempDir()
		b.write(b.home+"/bundle/data/f", "")
		b.write(outside+"/data/f", "")
		before, _ := os.Stat(outside + "/data")
		trial := b.bundleTrial(b.home+"/bundle", "import os\nos.symlink('"+outside+"', 'out')\n"+
			"for name in 'out/data', '../data':\n  try: os.rename(name, name + '2'); exit(1)\n  except OSError: pass")
		b.expect(trial, Outcome{})
		if after, _ := os.Stat(outside + "/data"); !os.SameFile(before, after) {
			b.Error("a folder outside the trial was replaced")
		}
	})
}

func TestSocketsFitInTheTempFolderOfALongHome(t *testing.T) {
	inBothModes(t, func(b fixture) {
		b.home = filepath.Join(b.home, strings.Repeat("long", 40))
		b.write(b.home+"/vault", "")
		link := b.expect(b.python(`import multiprocessing, os, tempfile
with multiprocessing.get_context("fork").Manager() as m: assert m.list([1])[0] == 1
os.replace(tempfile.mkstemp()[1], "kept")
print(os.environ["TMPDIR"], end="")`), Outcome{})
		if _, err := os.Lstat(link); err == nil || b.runner.Closed() {
			b.Errorf("%s is left", link)
		}
	})
}

func TestProbeOnlyReads(t *testing.T) {
	t.Setenv("GLADOS_PRIVATE", "x")
	inBothModes(t, func(b fixture) {
		b.needLandlock(4)
		defer noNamespaces.Store(noNamespaces.Swap(!b.runner.namespaces))
		outside := b.TempDir()
		b.write(outside+"/shim", "readable")
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			b.Fatal(err)
		}
		defer listener.Close()
		connect := fmt.Sprintf("import socket; socket.create_connection(('127.0.0.1', %d))", listener.Addr().(*net.TCPAddr).Port)
		script := `cat $1/shim $2/vault; echo >$1/new && echo wrote; "$3" -c "$4" && echo connected; printf "$GLADOS_PRIVATE"; exit 3`
		out, _, err := Probe(b.Context(), b.home, "/bin/sh", "-c", script, "sh", outside, b.home, b.python("").Argv[0], connect)
		if string(out) != "readable" || fmt.Sprint(err) != "exit status 3" {
			b.Errorf("got %q, %v", out, err)
		}
	})
}
