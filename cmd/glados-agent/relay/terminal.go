package relay

import (
	"bytes"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// terminal is this process's terminal, which a command may make raw.
type terminal struct {
	mu     sync.Mutex
	cooked *term.State // nil unless it is raw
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
		_, _ = os.Stdout.WriteString(ansi.ResetStyle + ansi.ResetModeSynchronizedOutput + ansi.KittyKeyboard(0, 1) + ansi.ResetModifyOtherKeys +
			ansi.ResetModeAltScreenSaveCursor + ansi.ResetModeBracketedPaste + ansi.ShowCursor)
	}
}
