package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/keys"
)

// acceptPause follows a failed accept, such as when descriptors run out.
const acceptPause = 50 * time.Millisecond

// Reasons for the audit log, beside the handshake's.
const (
	reasonFull     = "too many connections"
	reasonBusy     = "too many calls in flight"
	reasonBadFrame = "a frame that is not a tool call"
)

// socketServer is the broker's end of the socket.
type socketServer struct {
	caller   Caller
	listener *net.UnixListener
	limiter  *connLimiter
	work     sync.WaitGroup
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// ServeSocket serves gateways of the same user at path. The caller holds the
// home's lock. Closing cancels the calls in flight, and waits for them.
func ServeSocket(path string, c Caller) (io.Closer, error) {
	listener, err := ListenUnix(path)
	if err != nil {
		return nil, fmt.Errorf("opening the agents' socket %s: %w", path, err)
	}
	s := &socketServer{caller: c, listener: listener, limiter: newConnLimiter()}
	s.work.Go(s.accept)
	return closerFunc(sync.OnceValue(func() error {
		_ = os.Remove(path) // a socket left behind only refuses connections
		err := listener.Close()
		s.limiter.close()
		s.work.Wait()
		return err
	})), nil
}

func (s *socketServer) accept() {
	acceptAll(s.listener, func(conn *net.UnixConn) {
		if tracked := s.limiter.add(conn); tracked != nil {
			s.work.Go(func() { s.serve(newWire(conn), tracked) })
		} else {
			s.caller.Refuse("", reasonFull)
		}
	})
}

// acceptAll hands over each connection, until the listener is closed.
func acceptAll(listener *net.UnixListener, handle func(*net.UnixConn)) {
	for {
		switch conn, err := listener.AcceptUnix(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			handle(conn)
		}
	}
}

func (s *socketServer) serve(w *wire, tracked *trackedConn) {
	defer s.limiter.remove(tracked)
	defer w.Close()
	who, refusal := w.challenge()
	if refusal != nil {
		if refusal != errHungUp {
			s.caller.Refuse(who.Name, refusal.Advice)
		}
		_ = w.send(failureFrame(0, refusal))
		return
	}
	s.limiter.identify(tracked, who)
	if w.send(frame{kind: kindWelcome}) != nil {
		return
	}
	p := &peer{socketServer: s, wire: w, tracked: tracked, who: who}
	if errors.Is(p.takeCalls(), errBadFrame) {
		s.caller.Refuse(who.Name, reasonBadFrame)
	}
}

// peer is a gateway that has passed the handshake.
type peer struct {
	*socketServer
	wire    *wire
	tracked *trackedConn
	who     tools.Identity
	cancels sync.Map // a running call's number to its context.CancelFunc
}

// takeCalls runs until the connection ends, and then cancels its calls.
func (p *peer) takeCalls() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for {
		f, err := p.wire.receive()
		if err != nil {
			return err
		}
		cancelCall, running := p.cancels.Load(f.number)
		switch {
		case f.kind == kindCall && !running:
			p.start(ctx, f)
		case f.kind != kindCancel:
			return errBadFrame
		case running:
			cancelCall.(context.CancelFunc)()
		}
	}
}

// start runs one call beside the others. A failed send closes the connection, which ends takeCalls.
func (p *peer) start(ctx context.Context, call frame) {
	who, run := p.who, callAs(p.caller, p.who)
	if keys.IsMachine(who.Name) {
		who, run = machineCall(p.caller, who, call.label)
	}
	p.limiter.identify(p.tracked, who) // so that each of a machine's agents has a share of its own
	end := p.limiter.begin(p.tracked)
	if end == nil {
		p.caller.Refuse(who.Name, reasonBusy)
		_ = p.wire.send(failureFrame(call.number, errTooMany))
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	p.cancels.Store(call.number, cancel)
	p.work.Go(func() {
		defer end()
		defer cancel()
		reply, failure := run.recovering(ctx, call.label, call.body)
		p.cancels.Delete(call.number)
		answer := frame{kind: kindReply, number: call.number, body: reply}
		if failure != nil {
			answer = failureFrame(call.number, failure)
		}
		_ = p.wire.send(answer)
	})
}
