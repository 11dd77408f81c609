package sweeps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/internal/glados"
)

// rowCursor holds the start and id of a page's first row. It stays good whatever becomes of that row.
const rowCursor = "%d.%s"

// byStart is GLADOS's order, the newest start first, with ties broken.
func byStart(x, y glados.Experiment) int {
	return cmp.Or(cmp.Compare(y.StartedOn, x.StartedOn), cmp.Compare(y.ID, x.ID))
}

// page serves list_experiments.
func (x *Experiments) page(ctx context.Context, c *facade.Call, args *listArgs) (reply ExperimentList, err error) {
	var first glados.Experiment
	if args.Cursor != "" {
		if _, err := fmt.Sscanf(args.Cursor, rowCursor, &first.StartedOn, &first.ID); err != nil || !glados.IsID(first.ID) {
			return reply, tools.ErrCursor
		}
	}
	rows, err := x.logins.session().list(ctx, c.Agent, cmp.Or(args.Name, glados.AllTitles))
	rows = slices.DeleteFunc(rows, func(row glados.Experiment) bool { return first.ID != "" && byStart(row, first) < 0 })
	slices.SortFunc(rows, byStart)
	var page tools.Page
	for _, row := range rows {
		if !tools.Add(&page, &reply.Experiments, project(row)) {
			reply.NextCursor = fmt.Sprintf(rowCursor, row.StartedOn, row.ID)
			break
		}
	}
	return reply, err
}

// show serves get_experiment.
func (x *Experiments) show(ctx context.Context, c *facade.Call, args *getArgs) (Row, error) {
	s, wait := x.logins.session(), facade.Wait(args.WaitSeconds)
	c.IDs.Experiment = args.ExperimentID
	if sub, _ := x.ledger.get(s.scope, args.ExperimentID); sub.Ended {
		wait = 0
	}
	get := s.get
	if !s.Traits().Waits {
		get = s.poll
	}
	row, err := get(ctx, c.Agent, args.ExperimentID, wait)
	return project(row), err
}

// poll is get for a back end that cannot wait. Only the last answer is the
// call's; the others are the broker's own checks, spaced out to spare the GitHub quota.
func (s *session) poll(ctx context.Context, payer, id string, wait time.Duration) (glados.Experiment, error) {
	const first, longest = 250 * time.Millisecond, 10 * time.Second
	deadline := time.Now().Add(wait)
	row, err := s.get(ctx, payer, id, 0)
	for pause := first; err == nil && !row.Status.Ended() && time.Now().Before(deadline); pause = min(2*pause, longest) {
		if !work.Sleep(ctx, min(pause, time.Until(deadline))) {
			break
		}
		next, err := s.get(ctx, payer, id, 0)
		if errors.Is(err, errServerBudget) {
			break
		}
		if row = next; err != nil {
			return row, err
		}
	}
	return row, err
}
