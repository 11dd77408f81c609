package gateway

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"glados-agent/facade/tools"
)

// asNobody runs work on a thread of its own, whose effective user is nobody.
// The thread keeps root's access to files, so that only the peer check is in its way.
func asNobody(t *testing.T, work func() error) {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		const keep, nobody = ^uintptr(0), 65534
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, keep, nobody, keep); errno != 0 {
			done <- errno
			return
		}
		_ = unix.Setfsuid(0)
		done <- work()
	}()
	must(t, <-done)
}

func TestAnotherUserIsRefusedAtBothEnds(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	b, o := newBroker(), newOptions(t)
	serveSocket(t, o, b)
	var conn *net.UnixConn
	asNobody(t, func() (err error) { conn, err = DialUnix(o.Socket); return err })
	defer conn.Close()
	if got := newWire(conn).introduce("ada", nil); got == nil || *got != *errOtherUser {
		t.Fatalf("the other user's gateway got %v", got)
	}
	b.wantRefusal(t, "", errOtherUser.Advice)

	o.Socket = filepath.Join(filepath.Dir(o.Socket), "other", "agent.sock")
	var listener *net.UnixListener
	asNobody(t, func() (err error) { listener, err = ListenUnix(o.Socket); return err })
	defer listener.Close()
	if _, got := newRelay(o).call(t.Context(), tools.GetAccess, nil); got != errOtherUser {
		t.Fatalf("calling the other user's console gave %v", got)
	}
}
