package facade

import (
	"context"
	"sync"
)

// workGroup counts the calls, actions and background work that closing must wait for.
type workGroup struct {
	ctx  context.Context // ends at close
	stop context.CancelFunc

	mu     sync.RWMutex
	active sync.WaitGroup
}

func newWorkGroup() *workGroup {
	w := &workGroup{}
	w.ctx, w.stop = context.WithCancel(context.Background())
	return w
}

// enter reports false once close has begun. Otherwise the caller must leave.
func (w *workGroup) enter() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.ctx.Err() != nil {
		return false
	}
	w.active.Add(1)
	return true
}

func (w *workGroup) leave() { w.active.Done() }

func (w *workGroup) close() {
	w.mu.Lock()
	w.stop()
	w.mu.Unlock()
	w.active.Wait()
}

// bind returns a context that also ends at close.
func (w *workGroup) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(w.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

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
