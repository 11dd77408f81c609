package facade

import (
	"context"
	"slices"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/internal/panics"
	"glados-agent/internal/state"
)

// Dispatcher is the handle that transports get. It can make tool calls, and nothing else.
type Dispatcher struct {
	*core
	agents     *Agents
	rules      *Rules
	approvals  *approvals
	tokens     *tokenChecker
	admissions *admissions
	queue      *Queue
	handlers   map[string]*Handler
}

// Call takes every tool call through the same steps: identify, validate, authorize,
// record the intent, act once, and record the outcome.
func (d *Dispatcher) Call(ctx context.Context, who tools.Identity, tool string, arguments []byte) ([]byte, *tools.Failure) {
	if !d.work.TryAdd() {
		return nil, errClosing
	}
	defer d.work.Done()
	c := &Call{who: who, handler: d.handlers[tool], event: who.Event}
	if err := panics.Catch(func() error { return d.validate(c, arguments) }); err != nil {
		return d.finish(c, nil, err)
	}
	if !c.handler.ReadOnly {
		return d.runDetached(ctx, c)
	}
	ctx, cancel := context.WithTimeout(ctx, CallLimit)
	defer cancel()
	defer context.AfterFunc(d.work.Context(), cancel)()
	return d.run(ctx, c)
}

// validate identifies the caller, and checks its rate and its arguments.
func (d *Dispatcher) validate(c *Call, arguments []byte) error {
	c.Agent, c.record.Action = unknownName, "unknown_tool"
	if c.handler != nil {
		c.record.Action = c.handler.Name
	}
	a, err := d.agents.identify(c.who)
	c.Agent, c.proven = a.Name, c.who.Name == "" || a.paired()
	switch {
	case err != nil:
		return err
	case !d.rules.allowCall(c):
		return errTooFast
	case c.handler == nil:
		return errNoTool
	case d.integrity.damaged() && c.handler.Name != tools.GetAccess:
		return errDamaged
	}
	d.agents.noteCall(c.Agent, c.handler.Name)
	var failure *tools.Failure
	if c.args, failure = c.handler.Parse(arguments); failure != nil {
		return failure
	}
	return c.route()
}

// runDetached runs a mutation apart from its caller: one that was begun is finished
// and recorded even if the client hangs up or its time runs out.
func (d *Dispatcher) runDetached(ctx context.Context, c *Call) ([]byte, *tools.Failure) {
	type answer struct {
		reply   []byte
		failure *tools.Failure
	}
	done := make(chan answer, 1)
	if !d.background(func() {
		a := answer{failure: errStillGoing}
		defer func() { done <- a }() // even after a panic, so that the caller is not left waiting
		a.reply, a.failure = d.run(d.work.Context(), c)
	}) {
		return nil, errClosing
	}
	select {
	case a := <-done:
		return a.reply, a.failure
	case <-ctx.Done():
	case <-time.After(CallLimit):
	}
	return nil, errStillGoing
}

func (d *Dispatcher) run(ctx context.Context, c *Call) ([]byte, *tools.Failure) {
	reply, err := panics.CatchResult(func() ([]byte, error) {
		defer func() {
			for _, clean := range slices.Backward(c.cleanup) {
				clean()
			}
		}()
		return d.execute(ctx, c)
	})
	return d.finish(c, reply, err)
}

func (d *Dispatcher) execute(ctx context.Context, c *Call) ([]byte, error) {
	plan := c.handler.plan
	if c.forwarded != nil {
		plan = d.planForward
	}
	p, err := plan(ctx, c)
	if err != nil {
		return nil, err
	}
	if p.Replay {
		c.record.Detail = "replay"
		return p.Act()
	}
	if err := d.authorize(c, p, false); err != nil {
		return nil, err
	}
	if p.Check != nil {
		if err := p.Check(); err != nil {
			return nil, err
		}
	}
	if !c.handler.ReadOnly {
		c.record.Agent = c.Agent
		c.record = c.IDs.into(c.record)
		c.record.Detail = c.detail(c.record.Detail)
		if err := d.log.intent(&c.record, c.event); err != nil {
			return nil, err
		}
	}
	// The check may have taken a minute. In that time the permission may expire, or a duplicate call may spend it.
	if err := d.authorize(c, p, true); err != nil {
		return nil, err
	}
	reply, err := p.Act()
	if err == nil && c.handler.ReadOnly {
		_, err = d.agents.identify(c.who) // a read may have waited, and the agent been revoked
	}
	return reply, err
}

// authorize returns nil if the call is allowed now. The final check also spends
// the call's approval, and commits that together with the changes of the plan's Begin.
func (d *Dispatcher) authorize(c *Call, p Plan[[]byte], final bool) error {
	if c.handler.ReadOnly && len(p.Needs) == 0 && !p.Starts && p.Begin == nil {
		return nil // every identified agent may, so the read need not wait for another call's commit
	}
	return d.exclusively(func() error {
		if _, err := d.agents.recheck(c); err != nil {
			return err
		}
		changes, err := d.approvals.authorize(c, p.Terms, d.agents.granted(c.Agent))
		if err != nil || !final {
			return err
		}
		if p.Begin != nil {
			var more []state.Change
			if more, err = p.Begin(); err != nil {
				return err
			}
			changes = append(changes, more...)
		}
		return d.db.Commit(changes...)
	})
}

// finish records a call's outcome, and turns its error into the only form that an agent may read.
func (d *Dispatcher) finish(c *Call, reply []byte, err error) ([]byte, *tools.Failure) {
	if err == nil && len(reply) > tools.MaxReply {
		err = errOversized
	}
	var failure *tools.Failure
	r := c.IDs.into(c.record)
	r.Agent, r.Result = c.Agent, audit.Success
	if err != nil {
		failure, reply = failureOf(err), nil
		r.Result, r.Error, r.Detail = audit.Failure, string(failure.Code), c.detail(Cause(err))
	} else if c.forwarded != nil {
		r.Detail = c.detail("")
	}
	if hasIntent := r.EventID != ""; hasIntent {
		d.log.outcome(r)
	} else {
		r.EventID = c.event
		d.log.repeats.Note(r, c.recordKey)
	}
	return reply, failure
}

// Admit reports whether a bearer is valid now, and records it if not.
func (d *Dispatcher) Admit(who tools.Identity) bool {
	_, known := d.agents.byBearer(who.Bearer)
	if !known {
		d.Refuse("", "unknown bearer")
	}
	return known
}

// Refuse records a connection or request that a transport turned away.
func (d *Dispatcher) Refuse(name, reason string) { d.log.refuse(name, reason) }
