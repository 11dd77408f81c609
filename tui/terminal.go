package tui

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	uv "github.com/charmbracelet/ultraviolet"
)

// Terminal is where the console is shown. It belongs to another process, whose settings count in place of this one's.
type Terminal struct {
	Remote
	Colors colorprofile.Profile
	Env    uv.Environ
	Dir    string
	Zone   *time.Location
}

// Remote is a raw terminal that starts a new line at "\n".
type Remote interface {
	io.ReadWriter
	Size() (width, height int)
	Resized() <-chan struct{}
	// Suspend returns the terminal to its shell, until that brings the console back.
	Suspend() error
	// Exec lends the terminal to a program, until that ends.
	Exec(argv []string) error
	// Continued receives when something else may have used the terminal.
	Continued() <-chan struct{}
}

// frameRate is Bubble Tea's highest. A key waits for the next frame, and an idle console draws none.
const frameRate = 120

// run shows the model until it quits, ctx ends or the terminal has no more input.
func (t Terminal) run(ctx context.Context, model tea.Model) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Bubble Tea can break off a read only of a file, and must do so to suspend.
	keys, typed, err := os.Pipe()
	if err != nil {
		return err
	}
	defer keys.Close()
	go func() {
		defer typed.Close()
		defer cancel()
		_, _ = io.Copy(typed, t.Remote) // however the input ends, so does the console
	}()
	// Bubble Tea would print a panic's value. The root contains panics itself.
	program := tea.NewProgram(model, tea.WithContext(ctx), tea.WithFPS(frameRate), tea.WithoutSignalHandler(), tea.WithoutCatchPanics(),
		tea.WithInput(keys), tea.WithOutput(t.Remote), tea.WithWindowSize(t.Size()), tea.WithColorProfile(t.Colors), tea.WithEnvironment(t.Env))
	go t.follow(ctx, program)
	if _, err = program.Run(); errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (t Terminal) follow(ctx context.Context, program *tea.Program) {
	for {
		select {
		case <-t.Resized():
			width, height := t.Size()
			program.Send(tea.WindowSizeMsg{Width: width, Height: height})
		case <-t.Continued():
			program.Send(redrawAfter(func() error { return nil })())
		case <-ctx.Done():
			return
		}
	}
}

// redrawAfter puts the screen back as the console found it, calls away, and then sets it up and draws it anew.
func redrawAfter(away func() error) tea.Cmd {
	return tea.Exec(interlude(away), func(error) tea.Msg { return tea.ClearScreen() })
}

// interlude is a tea.ExecCommand that needs no streams.
type interlude func() error

func (i interlude) Run() error        { return i() }
func (interlude) SetStdin(io.Reader)  {}
func (interlude) SetStdout(io.Writer) {}
func (interlude) SetStderr(io.Writer) {}
