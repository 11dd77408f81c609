package testkit

import (
	"bytes"
	"image/color"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// maxTypeahead bounds the writes that wait for a program to read its input.
const maxTypeahead = 4096

// Background is the colour scheme that a Terminal reports to its program.
type Background int

// A Terminal is Dark unless it is started as Light.
const (
	Dark Background = iota
	Light
)

// Terminal is a program on a real pseudo-terminal, with an emulator as its screen.
type Terminal struct {
	tb     testing.TB
	cmd    *exec.Cmd
	pty    *os.File
	exited chan struct{} // closed once the program has ended and its output is on the screen

	mu     sync.Mutex
	screen *vt.Emulator
	raw    []byte
	drawn  time.Time
	title  string
	bells  int
}

// StartTerminal starts cmd with a new terminal as its controlling one, and as
// each standard stream that it has not set. The program is killed when the test
// ends. If cmd.Env is nil, the caller's own colour settings are left out.
func StartTerminal(tb testing.TB, cmd *exec.Cmd, cols, rows int, background ...Background) *Terminal {
	tb.Helper()
	t := &Terminal{tb: tb, cmd: cmd, exited: make(chan struct{}), screen: vt.NewEmulator(cols, rows)}
	t.screen.SetCallbacks(vt.Callbacks{Bell: func() { t.bells++ }, Title: func(title string) { t.title = title }})
	if slices.Contains(background, Light) {
		t.screen.SetDefaultBackgroundColor(color.White)
		t.screen.SetDefaultForegroundColor(color.Black)
	}
	t.start(cols, rows)

	drawn := make(chan struct{})
	go t.forwardInput()
	go func() {
		defer close(drawn)
		_, _ = io.Copy(screenWriter{t}, t.pty)
	}()
	go func() {
		defer close(t.exited)
		_ = cmd.Wait()
		select {
		case <-drawn:
		case <-time.After(5 * time.Second): // a child of the program still holds the terminal
		}
	}()
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-t.exited
		_ = t.pty.Close()
		_ = t.screen.InputPipe().(io.Closer).Close() // unlike the emulator's Close, this is safe beside a Read
	})
	return t
}

func (t *Terminal) start(cols, rows int) {
	t.tb.Helper()
	master, tty, err := pty.Open()
	must(t.tb, err)
	defer tty.Close()
	t.pty = master
	must(t.tb, pty.Setsize(master, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}))

	cmd := t.cmd
	if cmd.Env == nil {
		cmd.Env = slices.DeleteFunc(cmd.Environ(), func(setting string) bool {
			name, _, _ := strings.Cut(setting, "=")
			return strings.Contains(name, "COLOR") || strings.HasPrefix(name, "TERM") || name == "TMUX"
		})
	}
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	if cmd.Stdin == nil {
		cmd.Stdin = tty
	} else {
		cmd.SysProcAttr.Ctty = 3 + len(cmd.ExtraFiles)
		cmd.ExtraFiles = append(cmd.ExtraFiles, tty)
	}
	for _, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		if *stream == nil {
			*stream = tty
		}
	}
	must(t.tb, cmd.Start())
}

// forwardInput carries keys, and the emulator's answers to queries, to the
// program. The queue keeps a program that is not reading from stalling the screen.
func (t *Terminal) forwardInput() {
	queue := make(chan []byte, maxTypeahead)
	defer close(queue)
	go func() {
		for input := range queue {
			_, _ = t.pty.Write(input) // a program that has ended takes no input
		}
	}()
	buffer := make([]byte, 32<<10)
	for {
		n, err := t.screen.Read(buffer)
		if err != nil {
			return
		}
		queue <- bytes.Clone(buffer[:n])
	}
}

type screenWriter struct{ t *Terminal }

func (w screenWriter) Write(p []byte) (n int, err error) {
	w.t.Inspect(func(screen *vt.Emulator) {
		w.t.raw, w.t.drawn = append(w.t.raw, p...), time.Now()
		n, err = screen.Write(p)
	})
	return n, err
}

// Inspect runs f with the emulator locked, for its cells, colours and cursor.
func (t *Terminal) Inspect(f func(*vt.Emulator)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f(t.screen)
}

// Screen returns the text on the screen, without styles.
func (t *Terminal) Screen() (text string) {
	t.Inspect(func(screen *vt.Emulator) { text = screen.String() })
	return text
}

// ANSI returns the screen with its styles, as escape sequences.
func (t *Terminal) ANSI() (text string) {
	t.Inspect(func(screen *vt.Emulator) { text = screen.Render() })
	return text
}

// Raw returns every byte that the program has written to the terminal.
func (t *Terminal) Raw() (raw []byte) {
	t.Inspect(func(*vt.Emulator) { raw = bytes.Clone(t.raw) })
	return raw
}

// Drawn returns when the program last wrote to the terminal.
func (t *Terminal) Drawn() (at time.Time) {
	t.Inspect(func(*vt.Emulator) { at = t.drawn })
	return at
}

// Title returns the window's title.
func (t *Terminal) Title() (title string) {
	t.Inspect(func(*vt.Emulator) { title = t.title })
	return title
}

// Bells returns how often the bell has rung.
func (t *Terminal) Bells() (bells int) {
	t.Inspect(func(*vt.Emulator) { bells = t.bells })
	return bells
}

// Resize changes the terminal's size, and signals the program.
func (t *Terminal) Resize(cols, rows int) {
	t.tb.Helper()
	t.Inspect(func(screen *vt.Emulator) { screen.Resize(cols, rows) })
	must(t.tb, pty.Setsize(t.pty, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}))
}
