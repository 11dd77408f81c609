package sandbox

import (
	"context"
	"errors"
	"fmt"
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

func (b bench) needLandlock(abi int) {
	if landlockABI() < abi {
		b.Skipf("this kernel's Landlock is older than version %d", abi)
	}
}

var findPython = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("python3", "-c", "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n', end='')").Output()
})

func (b bench) python(code string) Trial {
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
	inBothModes(t, func(b bench) {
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

// A plain file stands in for the device.
func TestGPUsAndWhatCUDANeeds(t *testing.T) {
	inBothModes(t, func(b bench) {
		b.needLandlock(1)
		device := filepath.Join(b.TempDir(), nvidiaControl)
		b.write(device, "")
		script := "echo >>" + device + " && printf 'device '; echo name >/proc/self/comm && printf proc; true"
		if got := b.expect(b.trial(script), Outcome{}); got != "" {
			b.Errorf("with no GPU, it wrote to: %s", got)
		}
		s := setup{Limits: testLimits, Home: b.home, GPUs: []string{device}, Namespaces: b.runner.namespaces, UID: os.Getuid(), GID: os.Getgid()}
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
	inBothModes(t, func(b bench) {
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
	inBothModes(t, func(b bench) {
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
		{fmt.Sprintf("socket().connect(('127.0.0.1', %d))", tcp.Addr().(*net.TCPAddr).Port), abiTCP, Outcome{}},
		{fmt.Sprintf("socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', %d))", udp.LocalAddr().(*net.UDPAddr).Port), 10, Outcome{}},
		{fmt.Sprintf("socket(AF_UNIX).connect('\\0%s')", abstract.Addr().String()[1:]), 6, Outcome{Exited, 7}},
		{fmt.Sprintf("socket(AF_UNIX).connect(%q)", named.Addr()), 9, Outcome{Exited, 7}},
	}
	inBothModes(t, func(b bench) {
		for _, c := range cases {
			if landlockABI() < c.abi {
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

// escapee leaves a process in a session of its own, which holds a lock for as long as it lives.
const escapee = "setsid flock lock sh -c 'touch held; sleep 30' & while [ ! -e held ]; do sleep 0.01; done; "

func (b bench) waitUntil(what string, done func() bool) {
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Errorf("gave up waiting until %s", what)
			return
		}
	}
}

func (b bench) waitForLock(t Trial) {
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
	inBothModes(t, func(b bench) {
		trial := b.trial(escapee)
		if b.expect(trial, Outcome{}); !lockIsFree(trial) {
			b.Error("a process is left")
		}
	})
}

func TestCancelKillsEverything(t *testing.T) {
	inBothModes(t, func(b bench) {
		trial := b.trial(escapee + "sleep 30")
		ctx, cancel := context.WithCancel(context.Background())
		go func() { b.waitForLock(trial); cancel() }()
		if _, err := b.runner.Run(ctx, trial); !errors.Is(err, context.Canceled) || !lockIsFree(trial) || !b.runner.Closed() {
			b.Errorf("error %v; lock free: %v", err, lockIsFree(trial))
		}
	})
}

func TestKilledSupervisorLeavesNothing(t *testing.T) {
	inBothModes(t, func(b bench) {
		trial := b.trial(escapee + "sleep 30")
		go func() { b.waitForLock(trial); _ = b.runner.cmd.Process.Kill() }()
		b.expect(trial, Outcome{Ending: Lost})
		b.waitUntil("the trial is dead", func() bool { return lockIsFree(trial) })
	})
}

func TestProcessesAreLimited(t *testing.T) {
	inBothModes(t, func(b bench) {
		// Six rounds of doubling make 64 processes and no more, each in a new session.
		trial := b.python("import fcntl, os, time\nlock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)\n" +
			"for _ in range(6):\n  if os.fork() == 0: os.setsid()\ntime.sleep(30)")
		if b.expect(trial, Outcome{Ending: OverTasks}); !lockIsFree(trial) {
			b.Error("a process is left")
		}
	})
}

func TestRootHasAHardBoundOnProcesses(t *testing.T) {
	inBothModes(t, func(b bench) {
		if !b.runner.namespaces || !kernelHasOwnPIDMax() {
			b.Skip("pid_max is the whole machine's")
		}
		if got, want := b.expect(b.trial("cat /proc/sys/kernel/pid_max"), Outcome{}), fmt.Sprintln(reservedPIDs+2*testLimits.Tasks); got != want {
			b.Errorf("pid_max is %q, want %q", got, want)
		}
	})
}

func TestMemoryIsLimited(t *testing.T) {
	inBothModes(t, func(b bench) {
		b.expect(b.python("try: bytearray(600 << 20)\nexcept MemoryError: exit(7)"), Outcome{Exited, 7})
		b.expect(b.python("import os, time\nos.fork()\nheld = b'x' * (300 << 20)\ntime.sleep(30)"), Outcome{Ending: OverMemory})
	})
}

func TestSharedMemoryIsPrivate(t *testing.T) {
	inBothModes(t, func(b bench) {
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

// The stand-in for busctl moves nothing, but writes its arguments where the kernel would name the scope.
func TestScopeCountsOnlyOnceEntered(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for script, want := range map[string]bool{`echo "$@" >"$0.cgroup"`: true, "exit 1": false, "exit 0": false} {
		if err := os.WriteFile(dir+"/busctl", []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		timeout := 200 * time.Millisecond
		if want {
			timeout = time.Minute
		}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		if got := askForScope(ctx, 42, testLimits, dir+"/busctl.cgroup"); got != want {
			t.Errorf("%s: got %v", script, got)
		}
		cancel()
	}
	if args, _ := os.ReadFile(dir + "/busctl.cgroup"); !strings.Contains(string(args), "4 PIDs au 1 42 MemoryMax t 536870912 TasksMax t 80 ") {
		t.Errorf("systemd was asked for %s", args)
	}
}
