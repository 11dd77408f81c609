// Package work keeps track of what the gate and its modules have under way.
package work

import (
	"context"
	"sync"
)

// Group counts the calls, actions and background work that closing must wait for.
type Group struct {
	ctx  context.Context // ends at Close
	stop context.CancelFunc

	mu     sync.RWMutex
	active sync.WaitGroup
}

// NewGroup makes a Group that is open.
func NewGroup() *Group {
	g := &Group{}
	g.ctx, g.stop = context.WithCancel(context.Background())
	return g
}

// Context ends when Close begins.
func (g *Group) Context() context.Context { return g.ctx }

// TryAdd reports false once Close has begun. Otherwise the caller must call Done.
func (g *Group) TryAdd() bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.active.Add(1)
	return true
}

// Done ends what TryAdd began.
func (g *Group) Done() { g.active.Done() }

// Close ends the context, and waits for all work.
func (g *Group) Close() {
	g.mu.Lock()
	g.stop()
	g.mu.Unlock()
	g.active.Wait()
}

// Bind returns a context that also ends at Close.
func (g *Group) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(g.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
