package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/charmbracelet/colorprofile"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/tui"
)

// prepareColors finds, in the operator's process, what colours its terminal has.
func (a *app) prepareColors() {
	_, _ = a.prepare("colors", func() ([]byte, error) { return []byte{byte(colorprofile.Detect(os.Stdout, os.Environ()))}, nil })
}

// attend shows the console on the operator's terminal. If the operator did not end it, ended is the cause.
func (a *app) attend(view tui.Options) (ended, err error) {
	s, session := a.service, a.session
	view.Home, view.HTTP = a.home, s.agents.httpState().url()
	view.Terminal = tui.Terminal{
		Remote: remoteTerminal{session, a}, Env: session.Env, Dir: session.Dir, Zone: session.Zone(),
		Colors: colorprofile.Profile(session.Prepared["colors"][0]),
	}
	err = s.seat.take(session, func(absence tui.Absence) error {
		if err := session.MakeRaw(); err != nil {
			return err
		}
		view.Absence = absence
		b := s.forConsole()
		b.Nodes = guardedNodes{s.nodes, a}
		return tui.Run(session.Context(), b, view)
	})
	if ended := context.Cause(session.Context()); ended != nil {
		return ended, nil
	}
	return nil, err
}

// attendAndLeave is attend for a broker that may go on afterwards, and tells the operator if it does.
func (a *app) attendAndLeave(view tui.Options) error {
	s := a.service
	view.Work, view.Stop = s.work, s.stop
	ended, err := a.attend(view)
	var last string
	switch inHand := s.leave(); {
	case s.ctx.Err() != nil:
		last = stoppedText
	case errors.Is(ended, errTakenOver):
		last = "Another console took over."
	case inHand != "" || s.lifetime == inForeground:
		last = fmt.Sprintf("The broker goes on, with %s.\n\"glados-agent\" returns to it, and \"glados-agent stop\" stops it.", cmp.Or(inHand, "no work"))
	default:
		return err
	}
	fmt.Fprintln(a.session.Stdout, last)
	return err
}

// remoteTerminal gives the console a session's terminal.
type remoteTerminal struct {
	session *relay.Session
	app     *app
}

func (t remoteTerminal) Read(p []byte) (int, error)  { return t.session.Stdin.Read(p) }
func (t remoteTerminal) Write(p []byte) (int, error) { return t.session.Stdout.Write(p) }
func (t remoteTerminal) Suspend() error              { return t.session.Suspend() }
func (t remoteTerminal) Resized() <-chan struct{}    { return t.session.Resized }
func (t remoteTerminal) Continued() <-chan struct{}  { return t.session.Continued }

func (t remoteTerminal) Size() (width, height int) {
	size := t.session.Size()
	return cmp.Or(size.Width, 80), cmp.Or(size.Height, 24)
}

func (t remoteTerminal) Exec(argv []string) error {
	if err := t.app.protectSessionPATH(); err != nil {
		return err
	}
	return t.session.Exec(argv)
}
