package facade

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/panics"
	"glados-agent/internal/state"
)

// plan is what a mutation would do. Making one changes nothing.
type plan struct {
	// replay is the earlier answer to the same call. If it is set, nothing else is done.
	replay []byte

	// needs is what the call must be allowed. An approval shows its cost in
	// trials, and is bound to the call and to the revision of its bundle, if it names one.
	needs    []policy.Capability
	trials   int64
	revision string

	// check, if set, is the broker's own read-only question to the server, asked only for an authorized call.
	check func() error
	// entry, if set, is durable in the journal before send.
	entry *entry
	// send makes the one request, and stores what came of it.
	send func() ([]byte, error)

	// meanwhile is the answer so far: the one given if the call's time runs out while send goes on.
	meanwhile atomic.Pointer[answer]
	// cleanup runs when the mutation is over.
	cleanup []func()
}

type answer struct {
	reply   []byte
	failure *tools.Failure
}

// hold takes a turn until the mutation is over, or until the result is called.
func (p *plan) hold(ctx context.Context, t turn) (func(), error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit/2)
	defer cancel()
	end, err := t.take(ctx)
	if err == nil {
		p.cleanup = append(p.cleanup, end)
	}
	return end, err
}

// mutate runs a mutation apart from its caller: one that was begun is finished
// and recorded even if the client hangs up or its time runs out.
func (b *Broker) mutate(ctx context.Context, c *call) ([]byte, *tools.Failure) {
	p := &plan{}
	p.meanwhile.Store(&answer{failure: errStillGoing})
	done := make(chan struct{})
	if !b.background(func() {
		defer close(done) // even after a panic, so that the caller is not left waiting
		reply, err := panics.CatchResult(func() ([]byte, error) { return b.carryOut(glados.WithAgent(b.ctx, c.agent.Name), c, p) })
		var a answer
		a.reply, a.failure = b.conclude(c, reply, err)
		p.meanwhile.Store(&a)
	}) {
		return nil, errClosing
	}
	limit := time.NewTimer(callLimit)
	defer limit.Stop()
	select {
	case <-done:
	case <-ctx.Done():
	case <-limit.C:
	}
	a := p.meanwhile.Load()
	return a.reply, a.failure
}

func (b *Broker) carryOut(ctx context.Context, c *call, p *plan) ([]byte, error) {
	defer func() {
		for _, clean := range slices.Backward(p.cleanup) {
			clean()
		}
	}()
	if err := mutations[c.tool.Name](b, ctx, c, p); err != nil {
		return nil, err
	}
	if p.replay != nil {
		c.record.Detail = "replay"
		return p.replay, nil
	}
	if err := b.permit(c, p, func([]state.Change) error { return nil }); err != nil {
		return nil, err
	}
	if p.check != nil {
		if err := p.check(); err != nil {
			return nil, err
		}
	}
	if err := b.spendServerCall(c.backend, c.agent.Name); err != nil {
		return nil, err
	}
	if err := b.recordIntent(&c.record); err != nil {
		return nil, err
	}
	// The check may have taken a minute, in which leave can end, or a twin can use it.
	if err := b.permit(c, p, func(spend []state.Change) error { return b.begin(p, spend) }); err != nil {
		return nil, err
	}
	return p.send()
}

var errMoved = tools.Fail(tools.Unavailable, "the operator logged in or out during the call; nothing was done; see get_access")

// permit calls then if the call is allowed now, with the change that would spend its approval.
// No revocation, logout or other use of that approval comes between the two.
func (b *Broker) permit(c *call, p *plan, then func(spend []state.Change) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.readmit(c); err != nil {
		return err
	}
	if b.backend.Load().scope != c.backend.scope {
		return errMoved
	}
	spend, err := b.authorize(c, p)
	if err != nil {
		return err
	}
	return then(spend)
}

// begin spends the approval and makes the journal's entry durable, in one commit.
func (b *Broker) begin(p *plan, changes []state.Change) error {
	if e := p.entry; e != nil {
		// The claim keeps the entry out of the operator's queue while its request is under way.
		b.live.claim(e.Key)
		p.cleanup = append(p.cleanup, func() {
			b.live.unclaim(e.Key)
			b.changed()
		})
		e.Sent = b.now()
		changes = append(changes, b.journal.Put(e.Key, *e))
	}
	if len(changes) == 0 {
		return nil
	}
	return b.db.Commit(changes...)
}

// recordIntent returns once the record is durable as pending (S-8). Only then
// does it give r the event id that the outcome will share.
func (b *Broker) recordIntent(r *audit.Record) error {
	intent := *r
	intent.EventID, intent.Result = audit.NewEventID(), audit.Pending
	if err := b.log.Commit(intent); err != nil {
		return err
	}
	r.EventID = intent.EventID
	return nil
}

// recordOutcome cannot refuse, since the effect has happened. If the log is down, Note keeps r until it is back.
func (b *Broker) recordOutcome(r audit.Record) {
	if b.log.Commit(r) != nil {
		b.log.Note(r)
	}
}
