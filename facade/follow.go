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

// refreshRunning brings the running and stale experiments up to date: on a
// server with one listing, and on the engine, which may hold thousands, one by one.
func (b *Broker) refreshRunning(ctx context.Context, be *backend, payer string) error {
	ids := append(b.running(be), be.takeStale()...)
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

// follow keeps the console's progress bars moving. It is idle while nothing
// runs, and leaves the second half of the hour's server calls to the agents.
func (b *Broker) follow() {
	pauses := map[ServerKind]time.Duration{Embedded: 100 * time.Millisecond, Extended: 5 * time.Second, Stock: 10 * time.Second}
	for {
		be, limit := b.backend.Load(), b.policy().Limits.ServerCallsPerHour
		if be.local() || b.serverCalls.Left(b.now(), limit) > limit/2 {
			// A failure shows in the console's status, through heard.
			if be.listed() {
				_ = b.refreshRunning(b.ctx, be, brokerName)
			} else {
				_, _ = b.list(b.ctx, be, brokerName, glados.AllTitles)
			}
			b.settleAll(b.ctx, be)
		}
		if !sleep(b.ctx, pauses[be.kind()]) {
			return
		}
		if be.local() || len(b.running(be)) == 0 && b.journal.Len() == 0 {
			select {
			case <-b.progress:
			case <-b.ctx.Done():
				return
			}
		}
	}
}
