package facade

import (
	"context"
	"sync"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/internal/panics"
)

// enter counts work that Close must wait for, unless Close has begun. End it with b.work.Done.
func (b *Broker) enter() bool {
	b.workMu.RLock()
	defer b.workMu.RUnlock()
	if b.ctx.Err() != nil {
		return false
	}
	b.work.Add(1)
	return true
}

// background runs work that outlives its caller, and reports whether it began.
func (b *Broker) background(work func()) bool {
	if !b.enter() {
		return false
	}
	go func() {
		defer b.work.Done()
		if err := panics.Catch(func() error { work(); return nil }); err != nil {
			b.log.Note(audit.Record{Agent: brokerName, Action: "background_work", Result: audit.Failure, Error: string(tools.Internal), Detail: err.Error()})
		}
	}()
	return true
}

// changed tells the console that what it shows may be stale.
func (b *Broker) changed() { poke(b.changes) }

func poke(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// turn is a lock that a caller can give up waiting for.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

// take returns the function that ends the turn, which may be called more than once.
func (t turn) take(ctx context.Context) (end func(), err error) {
	select {
	case t <- struct{}{}:
		return sync.OnceFunc(func() { <-t }), nil
	case <-ctx.Done():
		return nil, errBusy
	}
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// bound returns a context that also ends at Close.
func (b *Broker) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(b.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
