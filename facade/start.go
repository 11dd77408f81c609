package facade

import (
	"context"
	"errors"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
)

var (
	errNotSubmitted = tools.Fail(tools.NotFound, "you submitted no experiment with this experiment_id; see list_activity")
	errNotListed    = tools.Fail(tools.NotFound, "the server does not list this experiment as the operator's; submit it again, with a new request_id if you gave one")
	errNotCreated   = tools.Fail(tools.NotAvailable, "the experiment was started, cancelled or given up by other means; see get_experiment")
	errManyRunning  = tools.Fail(tools.OverBudget, "running_experiments are already running; wait for one to end with get_experiment")
)

func (b *Broker) planStart(ctx context.Context, c *call, p *plan) error {
	if _, err := p.hold(ctx, b.journalTurn); err != nil {
		return err
	}
	be, id := c.backend, c.args.ExperimentID
	s, ok := b.submission(be.scope, id)
	if !ok || s.Agent != c.agent.Name || s.Deleted {
		return errNotSubmitted
	}
	c.record.BundleID = s.BundleID
	e := newStartEntry(s)
	if err := b.settleIfPending(ctx, be, c.agent.Name, e.Key); err != nil {
		return err
	}
	reply := tools.Encode(tools.ExperimentRef{ID: id})
	switch s, _ = b.submission(be.scope, id); {
	case s.Started:
		p.replay = reply
		return nil
	case s.Ended:
		return errNotCreated
	}
	p.needs, p.trials = []policy.Capability{policy.Run}, s.Trials
	p.check = func() error { return b.checkStart(ctx, c, s) }
	p.entry = &e
	p.send = func() ([]byte, error) { return reply, b.closeEntry(e, id, be.heard(be.client.Start(ctx, id))) }
	return nil
}

func (b *Broker) checkStart(ctx context.Context, c *call, s Submission) error {
	be, limits := c.backend, b.policy().Limits
	if b.now().Sub(s.Charged) >= day && s.Trials > b.trialsLeft() {
		return errDayBudget
	}
	full := func() bool { return int64(len(b.running(be))) >= limits.RunningExperiments }
	if full() {
		if err := b.refresh(ctx, be, c.agent.Name, b.running(be)); err != nil {
			return err
		}
		if full() {
			return errManyRunning
		}
	}
	if !be.stock() {
		return nil
	}
	// Stock GLADOS answers 200 for any id, and runs an experiment again if told to.
	row, err := b.get(ctx, be, c.agent.Name, s.ID, 0)
	switch {
	case errors.Is(err, glados.ErrNotFound):
		return errNotListed
	case err == nil && row.Status != glados.Created:
		return errNotCreated
	}
	return err
}

// running lists the experiments that count against running_experiments. One whose start is unsettled does.
func (b *Broker) running(be *backend) []string {
	ids := b.live.runningIn(be.scope)
	for e := range b.journal.All() {
		if e.Tool == tools.StartExperiment && e.Submission.Scope == be.scope {
			ids = append(ids, e.Submission.ID)
		}
	}
	return ids
}
