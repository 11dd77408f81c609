package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"glados-agent/keys"
)

// The causes with which a Session's context ends by itself.
var (
	ErrInterrupted = errors.New("interrupted")
	ErrHungUp      = errors.New("the operator's process has gone")
)

// frozenAfter is how long a write may wait once the session is ending. So a frozen terminal holds up nothing.
const frozenAfter = 500 * time.Millisecond

// Session is the broker's end of one command.
type Session struct {
	Request
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Resized receives when Size has changed, and Continued when the operator's process goes on after being stopped.
	Resized, Continued chan struct{}

	link   *link
	ctx    context.Context
	cancel context.CancelCauseFunc
	size   atomic.Pointer[Size]

	inputs, answers chan message
	calling         sync.Mutex
}

// Accept checks the other end of conn, and reads its request. Unless it fails, call Finish.
func Accept(ctx context.Context, conn net.Conn, vault *keys.Vault) (s *Session, err error) {
	defer func() {
		if err != nil {
			_ = conn.Close()
		}
	}()
	l, err := handshake(ctx, conn, vault, brokerRole)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now().Add(frozenAfter)) })
	first, err := l.receive()
	if stop(); err != nil || first.Request == nil {
		return nil, ErrNotTaken
	}
	s = &Session{
		Request: *first.Request, Resized: make(chan struct{}, 1), Continued: make(chan struct{}, 1),
		link: l, inputs: make(chan message, 1), answers: make(chan message, 1),
	}
	s.Stdin, s.Stdout, s.Stderr = &input{session: s}, output{s, kindStdout}, output{s, kindStderr}
	s.size.Store(&first.Size)
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, s.limitWrite)
	go s.listen()
	return s, nil
}

func (s *Session) listen() {
	for {
		m, err := s.link.receive()
		if err != nil {
			s.cancel(ErrHungUp)
			return
		}
		switch m.Kind {
		case kindInput:
			offer(s.inputs, m)
		case kindAnswer:
			offer(s.answers, m)
		case kindResized:
			s.size.Store(&m.Size)
			offer(s.Resized, struct{}{})
		case kindContinued:
			offer(s.Continued, struct{}{})
		case kindInterrupt:
			s.cancel(ErrInterrupted)
		}
	}
}

func offer[T any](c chan T, value T) {
	select {
	case c <- value:
	default:
	}
}

// Context ends at a signal to the operator's process, when that has gone, at Interrupt, and with the context of Accept.
func (s *Session) Context() context.Context { return s.ctx }

// Interrupt ends the session's context.
func (s *Session) Interrupt(cause error) { s.cancel(cause) }

// Size is the present size of the operator's terminal.
func (s *Session) Size() Size { return *s.size.Load() }

// Ask puts a question on the operator's terminal, whatever the streams are.
func (s *Session) Ask(q Question) (string, error) {
	answer, err := s.call(message{Kind: kindAsk, Question: &q})
	return string(answer), err
}

// MakeRaw passes each key on to Stdin as it is typed, until the session ends.
func (s *Session) MakeRaw() error {
	_, err := s.call(message{Kind: kindRaw})
	return err
}

// Suspend stops the operator's process, as ctrl+z does, and returns once it goes on.
func (s *Session) Suspend() error {
	_, err := s.call(message{Kind: kindSuspend})
	return err
}

// Exec lends the terminal to a program in the operator's process, and returns once that has ended.
func (s *Session) Exec(argv []string) error {
	_, err := s.call(message{Kind: kindExec, Argv: argv})
	return err
}

// Finish ends the operator's process with the command's error. After ErrNotTaken, it may try again.
func (s *Session) Finish(err error) {
	result := message{Kind: kindResult}.withError(err)
	if errors.Is(err, ErrNotTaken) {
		result.Kind = kindNotTaken
	}
	_ = s.send(result) // there may be nobody left to tell
	s.cancel(nil)
	_ = s.link.conn.Close()
}

func (s *Session) call(m message) ([]byte, error) {
	s.calling.Lock()
	defer s.calling.Unlock()
	return s.exchange(m, s.answers)
}

func (s *Session) exchange(m message, replies <-chan message) ([]byte, error) {
	if s.ctx.Err() == nil {
		if err := s.send(m); err != nil {
			return nil, err
		}
		select {
		case reply := <-replies:
			return reply.Data, reply.err()
		case <-s.ctx.Done():
		}
	}
	return nil, context.Cause(s.ctx)
}

func (s *Session) send(m message) error {
	if s.ctx.Err() != nil {
		s.limitWrite()
	}
	return s.link.send(m)
}

func (s *Session) limitWrite() { _ = s.link.conn.SetWriteDeadline(time.Now().Add(frozenAfter)) }

type output struct {
	session *Session
	stream  kind
}

func (o output) Write(p []byte) (int, error) {
	if err := o.session.send(message{Kind: o.stream, Data: p}); err != nil {
		return 0, err
	}
	return len(p), nil
}

// input asks for bytes only as they are read, so a command that reads none leaves them to the next.
type input struct {
	session *Session
	unread  []byte
}

func (in *input) Read(p []byte) (n int, err error) {
	if len(in.unread) == 0 {
		if in.unread, err = in.session.exchange(message{Kind: kindRead}, in.session.inputs); err != nil {
			return 0, err
		}
		if len(in.unread) == 0 {
			return 0, io.EOF
		}
	}
	n = copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}
