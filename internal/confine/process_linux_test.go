package confine_test

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"glados-agent/internal/test/testkit"
)

func TestStreamsAndExitCodeWithoutATerminal(t *testing.T) {
	f := newFixture(t)
	cmd := f.shell("test -t 0 || tr a b; echo two >&2; echo three; exit 7")
	cmd.Stdin = strings.NewReader(strings.Repeat("a", 1<<20) + "\n")
	f.expect(cmd, 7, strings.Repeat("b", 1<<20)+"\ntwo\nthree\n")
	f.expect(f.shell("sleep 600 & kill -KILL $$"), 128+9)
	f.expect(f.confine("printf", "%s|", "--home", "a b", "\xff", ""), 0, "--home|a b|\xff||")
	f.expect(f.confine("no-such-host"), 1, "finding no-such-host")
	f.expect(f.confine(), 1, "no command")
	f.refused(f.confine("--agent", "../x"), "an agent's name")
	f.expect(f.command("/bin/sh", "-c", testkit.Binary(t)+" confine yes | head -1"), 0, "y\n")
}

func TestEnvironmentIsCleared(t *testing.T) {
	f := newFixture(t)
	f.env = append(f.env, "GH_TOKEN=secret", "API_KEY=wanted")
	if out := f.expect(f.shell("env; cat /proc/*/environ /proc/*/cmdline; true", "--env", "API_KEY"), 0, "API_KEY=wanted", "TERM=xterm"); strings.Contains(out, "secret") {
		t.Error(out)
	}
	f.refused(f.confine("--env", "UNSET"), "no such variable")
	f.refused(f.confine("--env", "A=b"), "a name alone")
}

func TestOpenFilesStayOutside(t *testing.T) {
	f := newFixture(t)
	diary := f.write("user/diary", "secret")
	script := `exec "$@" sh -c 'cat <&9; echo changed >/proc/self/fd/0; true' <` + diary + " 9<" + diary
	if out := f.expect(f.command("/bin/sh", "-c", script, "-", testkit.Binary(t), "confine"), 0); strings.Contains(out, "secret") {
		t.Error("an inherited file was read")
	}
	f.expect(f.command("/bin/cat", diary), 0, "secret")
	f.expect(f.command("/bin/sh", "-c", script, "-"), 0, "secret")
	f.expect(f.command("/bin/cat", diary), 0, "changed")
}

func TestSessionKeyringStaysOutside(t *testing.T) {
	f := newFixture(t)
	f.installProbe()
	runtime.LockOSThread() // the thread, with its new keyring, ends with the test
	_, err := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	if err == nil {
		_, err = unix.AddKey("user", "token", []byte("secret"), unix.KEY_SPEC_SESSION_KEYRING)
	}
	if err != nil {
		t.Skip("no keyrings here:", err)
	}
	f.cannot("./probe findkey token")
}

func TestSignalsAreRelayed(t *testing.T) {
	f := newFixture(t)
	for name, signal := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "HUP": syscall.SIGHUP} {
		cmd := f.shell("trap 'exit 9' " + name + "; echo started; while :; do sleep 0.05; done")
		f.await(f.start(cmd), "started")
		check(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 9 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNothingOutlivesConfine(t *testing.T) {
	f := newFixture(t)
	lock, err := os.Open(f.write("user/work/lock", ""))
	check(t, err)
	defer lock.Close()
	cmd := f.shell("setsid flock lock sh -c 'echo started; sleep 600' & wait")
	f.await(f.start(cmd), "started")
	held := func() bool { return errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) }
	if !held() {
		t.Fatal("the daemon holds no lock")
	}
	check(t, cmd.Process.Kill())
	testkit.Eventually(t, "the daemon to end", func() bool { return !held() })
}

func TestTerminalWorksAsUsual(t *testing.T) {
	f := newFixture(t)
	f.write("user/work/host", `#!/bin/bash
trap 'echo "size $(stty size)"' WINCH
trap 'echo interrupted' INT
stty -icanon -echo
(trap '' INT; until [ "$key" = q ]; do read -rn1 key; echo "key $key"; done) </dev/tty &
echo "on $(tty) with $(stty size </dev/tty)"
while kill -0 $! 2>/dev/null; do sleep 0.05; done
exit 5`)
	f.env = append(f.env, "PS1=outside> ")
	term := testkit.StartTerminal(t, f.command("/bin/bash", "--norc"), 120, 40)
	term.Type("before=$(stty -g); " + testkit.Binary(t) + " confine ./host\r")
	term.WaitFor("on /dev/pts/0 with 40 120")
	term.Type("a")
	term.WaitFor("key a")
	term.Resize(130, 45)
	term.WaitFor("size 45 130")
	term.Press("ctrl+c")
	term.WaitFor("interrupted")
	term.Press("ctrl+z")
	term.WaitFor("Stopped")
	term.Type("fg; echo \"exit $? $(test $before = $(stty -g) && echo restored)\"\r")
	term.WaitMatch(`(?m)^\S+ confine ./host\s*$`)
	term.Type("b")
	term.WaitFor("key b")
	term.Type("q")
	term.WaitFor("exit 5 restored")
}

func TestTerminalWithRedirectedStreams(t *testing.T) {
	f := newFixture(t)
	const streams = ` confine sh -c 'for i in 0 1 2; do test -t $i && s=${s}t || s=${s}p; done; echo $s; echo end'`
	binary := testkit.Binary(t)
	term := testkit.StartTerminal(t, f.command("/bin/sh", "-c", binary+streams+" | cat; : | "+binary+streams+"; read _"), 120, 24)
	term.WaitMatch(`(?ms)^tpt\s*^end\s.*^ptt\s*^end`)
}
