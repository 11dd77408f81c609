package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"glados-agent/cmd/glados-agent/relay"
	"glados-agent/facade/gateway"
	"glados-agent/facade/work"
	"glados-agent/internal/panics"
)

// lifetime is how a broker was started, which decides when it stops.
type lifetime string

const (
	forOneCommand lifetime = "command"    // in the process of a command that found none
	inBackground  lifetime = "background" // until a console leaves it with no work
	inForeground  lifetime = "headless"   // until it is told to stop
)

var errStopped = errors.New("the broker was stopped")

// service is an open broker that runs the operator's commands.
type service struct {
	broker
	lifetime lifetime
	started  time.Time
	agents   agentListeners
	seat     seat

	ctx    context.Context
	cancel context.CancelCauseFunc

	connections, commands sync.WaitGroup
	closed                chan struct{}
	closeErr              error // set before closed is closed

	mu         sync.Mutex
	active     int  // commands that are running
	stopIfIdle bool // when the last of them ends
}

func newService(ctx context.Context, b broker, l lifetime) *service {
	s := &service{broker: b, lifetime: l, started: time.Now(), closed: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.seat.init(b)
	return s
}

func (s *service) stop() { s.cancel(errStopped) }

// listen opens the operator's socket.
func (s *service) listen() error {
	path := s.gate.Home.OperatorSocket()
	listener, err := gateway.ListenUnix(path)
	if err != nil {
		return fmt.Errorf("opening the operator's socket %s: %w", path, err)
	}
	s.commands.Go(func() { // so that the socket is removed before the home is free
		<-s.ctx.Done()
		_ = os.Remove(path) // a socket left behind only refuses connections
		_ = listener.Close()
	})
	s.connections.Go(func() {
		for s.ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				s.connections.Go(func() { s.serve(conn) })
			} else {
				work.Sleep(s.ctx, 50*time.Millisecond) // as when descriptors run out
			}
		}
	})
	return nil
}

// run serves until the broker is stopped, and closes it. If first is not nil, it is the
// connection of the command that started the broker, which stops unless that opens it to agents.
func (s *service) run(first net.Conn) error {
	if first != nil {
		s.connections.Go(func() { s.serveThen(first, s.stopIfUnused) })
	}
	<-s.ctx.Done()
	s.mu.Lock() // after this, admit adds no command
	s.stopIfIdle = false
	s.mu.Unlock()
	s.commands.Wait()
	s.closeErr = errors.Join(s.agents.close(), s.close())
	close(s.closed)
	s.connections.Wait()
	return s.closeErr
}

func (s *service) stopIfUnused() {
	if s.lifetime == forOneCommand || !s.agents.areOpen() {
		s.stop()
	}
}

func (s *service) serve(conn net.Conn) { s.serveThen(conn, func() {}) }

// serveThen runs one command. If the broker is then stopping, the command ends only once the home is free.
func (s *service) serveThen(conn net.Conn, then func()) {
	session, err := relay.Accept(s.ctx, conn, s.gate.Vault)
	admitted := s.admit()
	switch {
	case admitted && err == nil:
		err = panics.Catch(func() error { return s.execute(session) })
	case admitted && errors.Is(err, relay.ErrStranger):
		s.gate.Calls.Refuse("", "a connection to the operator's socket without the vault's key")
	default:
		err = relay.ErrNotTaken
	}
	if then(); admitted {
		s.dismiss()
	}
	if session == nil {
		return
	}
	if s.ctx.Err() != nil {
		<-s.closed
		err = errors.Join(err, s.closeErr)
	}
	session.Finish(err)
}

func (s *service) admit() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.active++
	s.commands.Add(1)
	return true
}

func (s *service) dismiss() {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.commands.Done()
	if s.active--; s.active == 0 && s.stopIfIdle {
		if s.stopIfIdle = false; s.work() == "" {
			s.stop()
		}
	}
}

// leave stops a background broker that has no work, once the commands under way have ended. It returns the work.
func (s *service) leave() (inHand string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inHand = s.work()
	s.stopIfIdle = s.lifetime == inBackground && inHand == ""
	return inHand
}

func (s *service) execute(session *relay.Session) error {
	if session.Version != version && !slices.Equal(session.Args, stopArgs) {
		return hint(fmt.Errorf("the broker that runs is version %s, and this is %s", version, session.Version),
			`run "glados-agent stop", and then this again; runs go on from their last finished trial`)
	}
	root := (&app{home: s.gate.Home, service: s, session: session}).root()
	root.SetArgs(append([]string{}, session.Args...)) // for nil, cobra would take this process's
	root.SetIn(session.Stdin)
	root.SetOut(session.Stdout)
	root.SetErr(session.Stderr)
	return root.ExecuteContext(session.Context())
}
