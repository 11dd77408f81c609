package testkit

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// BrokerPID returns the process that listens on the operator's socket, or 0 if none does.
func (h Home) BrokerPID() (pid int) {
	// A link gives a short path to any socket. The gateway's own dialer is out of reach, since its tests import this package.
	link := filepath.Join(filepath.Dir(h.PassphraseFile), rand.Text()[:8])
	must(h.tb, os.Symlink(h.Dir.OperatorSocket(), link))
	defer os.Remove(link)
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: link})
	if err != nil {
		return 0
	}
	defer conn.Close()
	raw, err := conn.SyscallConn()
	must(h.tb, err)
	must(h.tb, raw.Control(func(fd uintptr) { pid = peerPID(int(fd)) }))
	return pid
}

// KillBroker ends the home's broker with SIGKILL, if one runs, and waits until the home is free.
func (h Home) KillBroker() {
	h.tb.Helper()
	if pid := h.BrokerPID(); pid > 0 && pid != os.Getpid() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have stopped just now
		h.WaitFree()
	}
}

// WaitFree waits until no process has the home.
func (h Home) WaitFree() {
	h.tb.Helper()
	Eventually(h.tb, "the home to be free", func() bool {
		lock, err := h.Dir.Lock()
		return err == nil && lock.Close() == nil
	})
}

// HangUp closes the terminal under its program, as when a window is closed or an SSH link drops.
func (t *Terminal) HangUp() {
	_ = t.cmd.Process.Signal(syscall.SIGHUP) // the terminal stays open while it is being read
	_ = t.pty.Close()
}
