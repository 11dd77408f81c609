package facade

import (
	"context"
	"errors"
	"slices"
	"time"

	"glados-agent/internal/glados"
)

// list makes one queryExp request at the payer's expense.
func (b *Broker) list(ctx context.Context, be *backend, payer, title string) ([]glados.Experiment, error) {
	if err := b.spendServerCall(be, payer); err != nil {
		return nil, err
	}
	running := b.live.runningIn(be.scope) // before the request: a later start is not missing from it
	rows, err := be.client.List(ctx, title)
	if be.heard(err) != nil {
		return nil, err
	}
	b.observe(be, rows, title == glados.AllTitles)
	if title == glados.AllTitles {
		for _, id := range running {
			if !slices.ContainsFunc(rows, func(row glados.Experiment) bool { return row.ID == id }) {
				b.observeGone(be, id)
			}
		}
	}
	return rows, nil
}

// get is list for one experiment.
func (b *Broker) get(ctx context.Context, be *backend, payer, id string, wait time.Duration) (glados.Experiment, error) {
	if err := b.spendServerCall(be, payer); err != nil {
		return glados.Experiment{}, err
	}
	row, err := be.client.Get(ctx, id, wait)
	switch {
	case be.heard(err) == nil:
		b.observe(be, []glados.Experiment{row}, false)
	case errors.Is(err, glados.ErrNotFound):
		b.observeGone(be, id)
	}
	return row, err
}

// observe keeps rows for the console, and frees the places of the runs that have ended.
// If storing that fails, the next look at the row tries again.
func (b *Broker) observe(be *backend, rows []glados.Experiment, complete bool) {
	if be.remember(rows, complete) {
		b.changed()
	}
	for _, row := range rows {
		if s, _ := b.submission(be.scope, row.ID); s.Deleted || s.Started && !s.Ended && row.Status.Ended() {
			_ = b.editSubmission(be.scope, row.ID, func(s *Submission) { s.Ended, s.Deleted = s.Abandoned || row.Status.Ended(), false })
		}
	}
}

func (b *Broker) observeGone(be *backend, id string) {
	be.forget(id)
	b.changed()
	if s, ok := b.submission(be.scope, id); ok && !s.Deleted {
		_ = b.editSubmission(be.scope, id, func(s *Submission) { s.Ended, s.Deleted = true, true })
	}
}

// refresh brings those experiments up to date: on a server with one listing,
// and on the engine, which may hold thousands, one by one.
func (b *Broker) refresh(ctx context.Context, be *backend, payer string, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if !be.local() {
		_, err := b.list(ctx, be, payer, glados.AllTitles)
		return err
	}
	for _, id := range ids {
		if _, err := b.get(ctx, be, payer, id, 0); err != nil && !errors.Is(err, glados.ErrNotFound) {
			return err
		}
	}
	return nil
}
