package gateway

import (
	"context"
	"errors"
	"io"
	"sync"
)

// errNotSent means that the broker certainly did not receive a call.
var errNotSent = errors.New("the call was not sent")

// link is the gateway's end of one connection. It matches answers to calls.
type link struct {
	wire *wire

	mu      sync.Mutex
	last    uint32
	waiting map[uint32]chan frame
	retired bool // takes no new calls, and closes after the last answer
}

func newLink(w *wire) *link {
	l := &link{wire: w, waiting: map[uint32]chan frame{}}
	go l.takeAnswers()
	return l
}

// call returns the broker's answer. After any error but errNotSent, the call may have arrived.
func (l *link) call(ctx context.Context, tool string, arguments []byte) (frame, error) {
	number, answers := l.expect()
	if answers == nil {
		return frame{}, errNotSent
	}
	defer l.forget(number)
	if l.wire.send(frame{kindCall, number, tool, arguments}) != nil {
		l.retire()
		return frame{}, errNotSent
	}
	select {
	case answer, ok := <-answers:
		if !ok {
			return frame{}, io.ErrUnexpectedEOF
		}
		return answer, nil
	case <-ctx.Done():
		_ = l.wire.send(frame{kind: kindCancel, number: number}) // if this fails, the closed connection cancels
		return frame{}, ctx.Err()
	}
}

func (l *link) expect() (uint32, chan frame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.retired {
		return 0, nil
	}
	l.last++
	l.waiting[l.last] = make(chan frame, 1)
	return l.last, l.waiting[l.last]
}

// forget stops waiting for a call's answer, and returns where it was expected, or nil.
func (l *link) forget(number uint32) chan frame {
	l.mu.Lock()
	defer l.mu.Unlock()
	answers := l.waiting[number]
	delete(l.waiting, number)
	l.closeIfDone()
	return answers
}

func (l *link) takeAnswers() {
	for {
		answer, err := l.wire.receive()
		if err != nil {
			break
		}
		if answers := l.forget(answer.number); answers != nil {
			answers <- answer
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, answers := range l.waiting {
		close(answers)
	}
	clear(l.waiting)
	l.retired = true
	l.closeIfDone()
}

func (l *link) usable() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.retired
}

func (l *link) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired = true
	l.closeIfDone()
}

func (l *link) closeIfDone() {
	if l.retired && len(l.waiting) == 0 {
		_ = l.wire.Close()
	}
}
