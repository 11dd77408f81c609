package facade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
)

// rowCursor holds the start and id of a page's first row. It stays good whatever becomes of that row.
const rowCursor = "%d.%s"

// byStart is GLADOS's order, the newest start first, with ties broken.
func byStart(x, y glados.Experiment) int {
	return cmp.Or(cmp.Compare(y.StartedOn, x.StartedOn), cmp.Compare(y.ID, x.ID))
}

func (b *Broker) listExperiments(ctx context.Context, c *call) ([]byte, error) {
	var first glados.Experiment
	if c.args.Cursor != "" {
		if _, err := fmt.Sscanf(c.args.Cursor, rowCursor, &first.StartedOn, &first.ID); err != nil || !glados.IsID(first.ID) {
			return nil, tools.ErrCursor
		}
	}
	rows, err := b.list(ctx, c.backend, c.agent.Name, cmp.Or(c.args.Name, glados.AllTitles))
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(row glados.Experiment) bool { return first.ID != "" && byStart(row, first) < 0 })
	slices.SortFunc(rows, byStart)
	var reply tools.Experiments
	var page tools.Page
	for _, row := range rows {
		if !tools.Add(&page, &reply.Experiments, tools.Project(row)) {
			reply.NextCursor = fmt.Sprintf(rowCursor, row.StartedOn, row.ID)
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
	return tools.Encode(tools.Project(row)), b.readmit(c)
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
