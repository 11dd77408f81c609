package relay

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal is this process's terminal, which a command may make raw.
type terminal struct {
	mu     sync.Mutex
	cooked *term.State // nil unless it is raw
	// lent is held while another program has the terminal, and during each read of it.
	lent sync.Mutex
}

func terminalSize() Size {
	for _, f := range []*os.File{os.Stdout, os.Stderr} {
		if w, h, err := term.GetSize(int(f.Fd())); err == nil {
			return Size{w, h}
		}
	}
	return Size{}
}

func (t *terminal) makeRaw() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cooked == nil {
		t.cooked, err = term.MakeRaw(syscall.Stdin)
	}
	return err
}

func (t *terminal) isRaw() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cooked != nil
}

// resume makes a raw terminal raw again, since a shell resets it while its job is stopped.
func (t *terminal) resume() (raw bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cooked != nil {
		_, _ = term.MakeRaw(syscall.Stdin) // if the terminal has gone, reading it says so
	}
	return t.cooked != nil
}

func (t *terminal) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cooked != nil {
		_ = term.Restore(syscall.Stdin, t.cooked) // the terminal may have gone
		t.cooked = nil
	}
}

// stopDelay gives SIGTSTP time to arrive. SIGCONT cannot be waited for: with no shell to bring it back, a process is not stopped.
const stopDelay = 100 * time.Millisecond

func (t *terminal) suspend() error {
	t.close()
	if err := syscall.Kill(0, syscall.SIGTSTP); err != nil {
		return err
	}
	time.Sleep(stopDelay)
	return t.makeRaw()
}

// lend calls use with the terminal as the shell left it, and with no key taken from it meanwhile.
func (t *terminal) lend(use func() error) error {
	t.lent.Lock()
	defer t.lent.Unlock()
	t.close()
	return errors.Join(use(), t.makeRaw())
}

// input is stdin, read so that a raw terminal can be lent.
func (t *terminal) input(stdin io.Reader) io.Reader {
	if !t.isRaw() {
		return stdin
	}
	return keyboard{t}
}

// keyboard reads only once a key has been typed, since a read under way cannot be called off.
type keyboard struct{ *terminal }

func (k keyboard) Read(p []byte) (int, error) {
	for {
		typed(nil)
		k.lent.Lock()
		if typed(&unix.Timeval{}) {
			defer k.lent.Unlock()
			return os.Stdin.Read(p)
		}
		k.lent.Unlock()
	}
}

// typed waits until a read of standard input would return at once. A nil limit is none. On macOS, poll cannot wait for a terminal.
func typed(limit *unix.Timeval) bool {
	var stdin unix.FdSet
	stdin.Set(syscall.Stdin)
	n, err := unix.Select(syscall.Stdin+1, &stdin, nil, nil, limit)
	return n > 0 || err != nil && !errors.Is(err, unix.EINTR)
}

// translate ends lines as the terminal itself does while it is not raw.
func (t *terminal) translate(output []byte) []byte {
	if !t.isRaw() {
		return output
	}
	return bytes.ReplaceAll(output, []byte("\n"), []byte("\r\n"))
}

// resetScreen undoes the modes of a console that could not do so itself.
func (t *terminal) resetScreen() {
	if t.isRaw() {
		_, _ = os.Stdout.WriteString(ResetModes)
	}
}

// ResetModes is what undoes a console's modes.
var ResetModes = ansi.ResetStyle + ansi.ResetModeSynchronizedOutput + ansi.KittyKeyboard(0, 1) + ansi.ResetModifyOtherKeys +
	ansi.ResetModeAltScreenSaveCursor + ansi.ResetModeBracketedPaste + ansi.ShowCursor
