package facade

import (
	"context"
	"errors"
	"slices"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
)

func (b *Broker) listExperiments(ctx context.Context, c *call) ([]byte, error) {
	title := c.args.Name
	if title == "" {
		title = glados.AllTitles
	}
	rows, err := b.list(ctx, c.backend, c.agent.Name, title)
	if err != nil {
		return nil, err
	}
	// The cursor is the id of the page's first row, so that rows arriving above it repeat nothing.
	if c.args.Cursor != "" {
		start := slices.IndexFunc(rows, func(row glados.Experiment) bool { return row.ID == c.args.Cursor })
		if start < 0 {
			return nil, tools.ErrCursor
		}
		rows = rows[start:]
	}
	var reply tools.Experiments
	var page tools.Page
	for _, row := range rows {
		if !tools.Add(&page, &reply.Experiments, tools.Project(row)) {
			reply.NextCursor = row.ID
			break
		}
	}
	return tools.Encode(reply), nil
}

func (b *Broker) getExperiment(ctx context.Context, c *call) ([]byte, error) {
	wait := c.wait()
	if s, _ := b.submission(c.backend.scope, c.args.ExperimentID); s.Ended {
		wait = 0
	}
	get := b.get
	if c.backend.stock() {
		get = b.poll
	}
	row, err := get(ctx, c.backend, c.agent.Name, c.args.ExperimentID, wait)
	if err != nil {
		return nil, err
	}
	if _, failure := b.identify(c.who); failure != nil { // revoked while it waited
		return nil, failure
	}
	return tools.Encode(tools.Project(row)), nil
}

// poll is get for stock GLADOS, which cannot wait. Only the last answer is the
// call's; the others are the broker's own checks, spaced out to spare the GitHub quota.
func (b *Broker) poll(ctx context.Context, be *backend, payer, id string, wait time.Duration) (glados.Experiment, error) {
	const first, longest = 250 * time.Millisecond, 10 * time.Second
	deadline := time.Now().Add(wait)
	row, err := b.get(ctx, be, payer, id, 0)
	for pause := first; err == nil && !row.Status.Ended() && time.Now().Before(deadline); pause = min(2*pause, longest) {
		if !sleep(ctx, min(pause, time.Until(deadline))) {
			break
		}
		next, err := b.get(ctx, be, payer, id, 0)
		if errors.Is(err, errServerBudget) {
			break
		}
		if row = next; err != nil {
			return row, err
		}
	}
	return row, err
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
		return c.backend.client.Update(ctx, c.args.ExperimentID, change)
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
		return tools.Encode(tools.ExperimentRef{ID: c.args.ExperimentID}), c.backend.heard(send())
	}
	return nil
}

func (b *Broker) cancel(ctx context.Context, be *backend, id string) error {
	if err := be.client.Cancel(ctx, id); err != nil {
		return err
	}
	be.markStale(id)
	poke(b.progress)
	return b.editSubmission(be.scope, id, func(s *Submission) { s.Ended = true })
}

func (b *Broker) delete(ctx context.Context, be *backend, id string) error {
	if err := be.client.Delete(ctx, id); err != nil {
		return err
	}
	b.observeGone(be, id)
	return nil
}
