package facade

import (
	"context"
	"errors"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
)

var errNoChange = tools.Fail(tools.InvalidArgument, "give name, tags or both")

func (b *Broker) planUpdate(ctx context.Context, c *call, p *plan) error {
	var change glados.Change
	if c.args.Name != "" {
		change.Name = &c.args.Name
	}
	if c.args.Tags != nil {
		change.Tags = &c.args.Tags
	}
	if change == (glados.Change{}) && !c.backend.stock() {
		return errNoChange
	}
	return b.planChange(c, p, policy.Run, func() error {
		defer poke(b.progress)
		defer c.backend.markStale(c.args.ExperimentID)
		return c.backend.heard(c.backend.client.Update(ctx, c.args.ExperimentID, change))
	})
}

func (b *Broker) planCancel(ctx context.Context, c *call, p *plan) error {
	return b.planChange(c, p, policy.Run, func() error { return b.cancel(ctx, c.backend, c.args.ExperimentID) })
}

func (b *Broker) planDelete(ctx context.Context, c *call, p *plan) error {
	return b.planChange(c, p, policy.Delete, func() error { return b.delete(ctx, c.backend, c.args.ExperimentID) })
}

// planChange plans one of the three changes that stock GLADOS lacks.
func (b *Broker) planChange(c *call, p *plan, need policy.Capability, send func() error) error {
	if c.backend.stock() {
		return errNotOnStock
	}
	s, _ := b.submission(c.backend.scope, c.args.ExperimentID)
	if s.ID == "" && c.backend.local() || s.Deleted {
		return errNoRun
	}
	p.needs = []policy.Capability{need}
	if s.Agent != c.agent.Name {
		p.needs = append(p.needs, policy.ChangeOthers)
	}
	p.send = func() ([]byte, error) {
		return tools.Encode(tools.ExperimentRef{ID: c.args.ExperimentID}), send()
	}
	return nil
}

func (b *Broker) cancel(ctx context.Context, be *backend, id string) error {
	if err := be.heard(be.client.Cancel(ctx, id)); err != nil {
		return err
	}
	be.markStale(id)
	poke(b.progress)
	// The effect has happened. If it cannot be stored, the next look at the row tries again.
	_ = b.editSubmission(be.scope, id, func(s *Submission) { s.Ended = true })
	return nil
}

func (b *Broker) delete(ctx context.Context, be *backend, id string) error {
	err := be.heard(be.client.Delete(ctx, id))
	if err == nil || errors.Is(err, glados.ErrNotFound) {
		b.observeGone(be, id)
	}
	return err
}
