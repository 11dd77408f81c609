package gateway

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"sync"

	"glados-agent/facade/tools"
	"glados-agent/keys"
)

// Bridge is a node's end of a link: it passes another machine's frames to the broker's socket. Like the stdio
// gateway it is untrusted and holds no secret. It outlasts the broker, so that a restart costs no new sign-in.
type Bridge struct {
	Socket string
	// Propose leaves a machine's key for the operator to confirm.
	Propose func(machine string, key []byte) error

	broker *upstream // the latest connection; only Serve's goroutine uses the field

	writing sync.Mutex
	out     io.Writer
}

// upstream is one connection to the broker.
type upstream struct {
	*wire
	mu    sync.Mutex
	calls map[uint32]bool // those sent and not answered; nil before the welcome, and after the end
}

// Serve runs until in ends.
func (b *Bridge) Serve(in io.Reader, out io.Writer) error {
	b.out = out
	defer b.hangUp()
	if _, err := io.WriteString(out, "\n"+greeting); err != nil {
		return err
	}
	for frames := bufio.NewReader(in); ; {
		f, err := readFrame(frames)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch verb, machine, _ := strings.Cut(f.label, " "); verb {
		case verbConnect, verbHello, verbPair:
			if reply, failure := b.obey(verb, machine, f.body); failure != nil {
				b.answer(failureFrame(f.number, failure))
			} else {
				b.answer(frame{kind: kindReply, number: f.number, body: reply})
			}
		default:
			if !b.broker.pass(f) && f.kind == kindCall {
				b.answer(failureFrame(f.number, errNoConsole))
			}
		}
	}
}

func (b *Bridge) obey(verb, machine string, body []byte) ([]byte, *tools.Failure) {
	switch {
	case verb == verbConnect:
		b.hangUp()
		conn, err := DialUnix(b.Socket)
		if err != nil {
			return nil, errNoConsole
		}
		b.broker = &upstream{wire: newWire(conn)}
		return b.broker.awaitChallenge()
	case !keys.IsMachine(machine):
		return nil, errBadName
	case verb == verbPair:
		if b.Propose(machine, body) != nil {
			return nil, tools.ErrInternal
		}
		return nil, nil
	case b.broker == nil || b.broker.open():
		return nil, errNoConsole
	}
	failure := b.broker.hello(machine, body)
	if failure == nil {
		b.broker.calls = map[uint32]bool{}
		go b.passAnswers(b.broker)
	}
	return nil, failure
}

func (b *Bridge) hangUp() {
	if b.broker != nil {
		_ = b.broker.Close()
	}
}

// answer ignores an error: if the other machine has gone, so has Serve's input.
func (b *Bridge) answer(f frame) {
	b.writing.Lock()
	defer b.writing.Unlock()
	if data, err := f.encode(); err == nil {
		_, _ = b.out.Write(data)
	}
}

func (b *Bridge) passAnswers(u *upstream) {
	for f, err := u.receive(); err == nil; f, err = u.receive() {
		u.mu.Lock()
		delete(u.calls, f.number)
		u.mu.Unlock()
		b.answer(f)
	}
	u.mu.Lock()
	lost := u.calls
	u.calls = nil
	u.mu.Unlock()
	for number := range lost {
		b.answer(failureFrame(number, errLost))
	}
}

func (u *upstream) open() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.calls != nil
}

// pass reports false if the broker certainly did not get the frame. Otherwise passAnswers will answer a call.
func (u *upstream) pass(f frame) bool {
	if u == nil {
		return false
	}
	u.mu.Lock()
	open := u.calls != nil
	if open && f.kind == kindCall {
		u.calls[f.number] = true
	}
	u.mu.Unlock()
	if open {
		_ = u.send(f) // a failure closes the connection, which ends passAnswers
	}
	return open
}
