package main

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/tui"
)

var errTakenOver = errors.New("another console took over")

// seat is a broker's one place for a console.
type seat struct {
	broker broker

	mu     sync.Mutex
	newest *relay.Session // it has the seat, or is about to

	taken   sync.Mutex
	absence tui.Absence // guarded by taken
}

func (s *seat) init(b broker) { s.broker, s.absence = b, tui.Leave(b.forConsole()) }

// take ends the console that has the seat, if any, and runs console in its place.
func (s *seat) take(session *relay.Session, console func(tui.Absence) error) error {
	s.mu.Lock()
	if s.newest != nil {
		s.newest.Interrupt(errTakenOver)
	}
	s.newest = session
	s.mu.Unlock()

	s.taken.Lock()
	defer s.taken.Unlock()
	defer s.vacate(session)
	if session.Context().Err() != nil {
		return context.Cause(session.Context())
	}
	return console(s.absence)
}

func (s *seat) vacate(session *relay.Session) {
	s.broker.sweeps.Experiments.Unwatch()
	s.absence = tui.Leave(s.broker.forConsole())
	time.AfterFunc(time.Second, debug.FreeOSMemory) // what the console's screens took
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest == session {
		s.newest = nil
	}
}

func (s *seat) occupied() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest != nil
}
