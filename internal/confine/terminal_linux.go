package confine

import (
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// suspendDelay is the time given to what a command prints as it is suspended, which resets the screen's modes.
const suspendDelay = 50 * time.Millisecond

// terminal joins the operator's terminal to the sandbox's pty. Only bytes and
// the size cross, so the command can never type into the operator's shell.
// A nil terminal does nothing.
type terminal struct {
	screen, master *os.File
	terminals      [3]bool
	drained        chan struct{}

	mu     sync.Mutex
	cooked *term.State // the keyboard's own mode, while it is raw
}

// terminals reports which of the standard streams are terminals.
func terminals() [3]bool {
	return [3]bool{term.IsTerminal(0), term.IsTerminal(1), term.IsTerminal(2)}
}

func attach(master *os.File, terminals [3]bool) (*terminal, error) {
	if master == nil {
		return nil, nil
	}
	t := &terminal{screen: os.Stdin, master: master, terminals: terminals, drained: make(chan struct{})}
	if i := slices.Index(terminals[1:], true); i >= 0 {
		t.screen = []*os.File{os.Stdout, os.Stderr}[i]
	}
	mode, err := unix.IoctlGetTermios(int(t.screen.Fd()), unix.TCGETS)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlSetTermios(int(master.Fd()), unix.TCSETS, mode); err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	t.resize()
	if err := t.takeKeyboard(); err != nil {
		return nil, err
	}
	go func() {
		for range resized {
			t.resize()
		}
	}()
	if terminals[0] {
		go func() { _, _ = io.Copy(master, os.Stdin) }() // ends with either side
	}
	go func() {
		_, _ = io.Copy(t.screen, master)
		_, _ = io.Copy(io.Discard, master) // if the screen is gone, the command must not block on it
		close(t.drained)
	}()
	return t, nil
}

// resize can fail only when either side has gone.
func (t *terminal) resize() { _ = pty.InheritSize(t.screen, t.master) }

// takeKeyboard makes the keyboard raw: the sandbox's pty does the echoing, editing and signalling.
func (t *terminal) takeKeyboard() (err error) {
	if !t.terminals[0] {
		return nil
	}
	if t.cooked, err = term.MakeRaw(0); err != nil || t.terminals[1] {
		return err
	}
	// In a pipeline, another program writes to this terminal and needs its line ends.
	mode, err := unix.IoctlGetTermios(0, unix.TCGETS)
	if err != nil {
		return err
	}
	mode.Oflag |= unix.OPOST
	return unix.IoctlSetTermios(0, unix.TCSETS, mode)
}

func (t *terminal) releaseKeyboard() {
	if t.cooked != nil {
		_ = term.Restore(0, t.cooked) // fails only if the terminal has gone
		t.cooked = nil
	}
}

// suspend returns to the operator's shell until "fg". Without a shell to
// return to, the kernel drops the signal and the command goes straight on.
func (t *terminal) suspend() {
	if t == nil {
		return
	}
	time.Sleep(suspendDelay)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.releaseKeyboard()
	runtime.LockOSThread() // a signal to this very thread takes effect before the call returns
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
	runtime.UnlockOSThread()
	_ = t.takeKeyboard() // fails only if the terminal has gone
	t.resize()
}

// detach shows the command's last output and restores the terminal for good.
func (t *terminal) detach() {
	if t == nil {
		return
	}
	<-t.drained
	t.mu.Lock() // never unlocked: no late suspension may take the keyboard again
	t.releaseKeyboard()
}
