package work

import (
	"context"
	"sync"
	"time"
)

// Signal wakes one receiver. Sends that come before it has woken count as one.
type Signal chan struct{}

// NewSignal makes a Signal.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// KeyedMutex is a set of locks, by name, that a caller can give up waiting for. The zero value is ready to use.
type KeyedMutex struct {
	held sync.Map // each locked key's channel, which is closed when it is unlocked
}

// Lock fails only with the context's error.
func (m *KeyedMutex) Lock(ctx context.Context, key string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		other, taken := m.held.LoadOrStore(key, mine)
		if !taken {
			return func() {
				m.held.Delete(key)
				close(mine)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Sleep reports whether the whole time passed.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
