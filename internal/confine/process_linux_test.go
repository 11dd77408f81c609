package confine_test

import (
	"errors"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"glados-agent/internal/test/testkit"
)

func TestStreamsAndExitCodeWithoutATerminal(t *testing.T) {
	w := newWorld(t)
	cmd := w.shell("test -t 0 || tr a b; echo two >&2; echo three; exit 7")
	cmd.Stdin = strings.NewReader(strings.Repeat("a", 1<<20) + "\n")
	w.expect(cmd, 7, strings.Repeat("b", 1<<20)+"\ntwo\nthree\n")
	w.expect(w.shell("sleep 600 & kill -KILL $$"), 128+9)
	w.expect(w.confine("printf", "%s|", "--home", "a b", "\xff", ""), 0, "--home|a b|\xff||")
	w.expect(w.confine("no-such-host"), 1, "finding no-such-host")
	w.expect(w.confine(), 1, "no command")
	w.refused(w.confine("--agent", "../x"), "an agent's name")
	w.expect(w.command("/bin/sh", "-c", testkit.Binary(t)+" confine yes | head -1"), 0, "y\n")
}

func TestEnvironmentIsCleared(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "GH_TOKEN=secret", "API_KEY=wanted")
	if out := w.expect(w.shell("env; cat /proc/*/environ /proc/*/cmdline; true", "--env", "API_KEY"), 0, "API_KEY=wanted", "TERM=xterm"); strings.Contains(out, "secret") {
		t.Error(out)
	}
	w.refused(w.confine("--env", "UNSET"), "no such variable")
	w.refused(w.confine("--env", "A=b"), "a name alone")
}

func TestOpenFilesStayOutside(t *testing.T) {
	w := newWorld(t)
	diary := w.write("user/diary", "secret")
	script := `exec "$@" sh -c 'cat <&9; echo changed >/proc/self/fd/0; true' <` + diary + " 9<" + diary
	if out := w.expect(w.command("/bin/sh", "-c", script, "-", testkit.Binary(t), "confine"), 0); strings.Contains(out, "secret") {
		t.Error("an inherited file was read")
	}
	w.expect(w.command("/bin/cat", diary), 0, "secret")
	w.expect(w.command("/bin/sh", "-c", script, "-"), 0, "secret")
	w.expect(w.command("/bin/cat", diary), 0, "changed")
}

func TestNetworkStaysButAbstractSocketsDoNot(t *testing.T) {
	w := newWorld(t)
	w.installProbe()
	abstract, err := net.Listen("unix", "@"+w.root)
	check(t, err)
	defer abstract.Close()
	api, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer api.Close()
	w.cannot("./probe dial @" + w.root)
	w.expect(w.shell("./probe tcp "+api.Addr().String()), 0)
	const trust = "cat /etc/resolv.conf /etc/hosts /etc/ssl/certs/*.crt 2>&1 | cksum"
	w.expect(w.shell(trust), 0, w.expect(w.command("/bin/sh", "-c", trust), 0))
}

func TestSessionKeyringStaysOutside(t *testing.T) {
	w := newWorld(t)
	w.installProbe()
	runtime.LockOSThread() // the thread, with its new keyring, ends with the test
	_, err := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	if err == nil {
		_, err = unix.AddKey("user", "token", []byte("secret"), unix.KEY_SPEC_SESSION_KEYRING)
	}
	if err != nil {
		t.Skip("no keyrings here:", err)
	}
	w.cannot("./probe findkey token")
}

func TestSignalsAreRelayed(t *testing.T) {
	w := newWorld(t)
	for name, signal := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "HUP": syscall.SIGHUP} {
		cmd := w.shell("trap 'exit 9' " + name + "; echo started; while :; do sleep 0.05; done")
		w.await(w.start(cmd), "started")
		check(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 9 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNothingOutlivesConfine(t *testing.T) {
	w := newWorld(t)
	lock, err := os.Open(w.write("user/work/lock", ""))
	check(t, err)
	defer lock.Close()
	cmd := w.shell("setsid flock lock sh -c 'echo started; sleep 600' & wait")
	w.await(w.start(cmd), "started")
	held := func() bool { return errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) }
	if !held() {
		t.Fatal("the daemon holds no lock")
	}
	check(t, cmd.Process.Kill())
	testkit.Eventually(t, "the daemon to end", func() bool { return !held() })
}

func TestTerminalWorksAsUsual(t *testing.T) {
	w := newWorld(t)
	w.write("user/work/host", `#!/bin/bash
trap 'echo "size $(stty size)"' WINCH
trap 'echo interrupted' INT
stty -icanon -echo
(trap '' INT; until [ "$key" = q ]; do read -rn1 key; echo "key $key"; done) </dev/tty &
echo "on $(tty) with $(stty size </dev/tty)"
while kill -0 $! 2>/dev/null; do sleep 0.05; done
exit 5`)
	w.env = append(w.env, "PS1=outside> ")
	term := testkit.StartTerminal(t, w.command("/bin/bash", "--norc"), 120, 40)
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
	w := newWorld(t)
	const streams = ` confine sh -c 'for i in 0 1 2; do test -t $i && s=${s}t || s=${s}p; done; echo $s; echo end'`
	binary := testkit.Binary(t)
	term := testkit.StartTerminal(t, w.command("/bin/sh", "-c", binary+streams+" | cat; : | "+binary+streams+"; read _"), 120, 24)
	term.WaitMatch(`(?ms)^tpt\s*^end\s.*^ptt\s*^end`)
}
