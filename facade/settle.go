package facade

import (
	"context"
	"errors"
	"slices"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
)

// inFlight is how long a lost request may still land: stock GLADOS can hang for a minute.
const inFlight = 90 * time.Second

var errUnsettled = tools.Fail(tools.OutcomeUnknown,
	"an earlier request got no answer, and the server's listing does not settle it yet; repeat this call in a minute, which is safe, or ask the operator to settle it")

// settleIfPending returns nil once the key has no PENDING entry. The caller has the journal's turn.
func (b *Broker) settleIfPending(ctx context.Context, be *backend, payer, key string) error {
	e, pending := b.journal.Get(key)
	if !pending {
		return nil
	}
	find := b.findSubmit
	if e.Tool == tools.StartExperiment {
		find = b.findStart
	}
	id, settled, err := find(ctx, be, payer, e)
	if err != nil || !settled {
		return errUnsettled
	}
	return b.act(audit.Record{Agent: brokerName}, verdict(e, id), func() error { return b.settle(e, id) })
}

// settle closes an entry as having made the experiment id, or as never having happened if id is empty.
func (b *Broker) settle(e entry, id string) error {
	if id == "" {
		return b.db.Commit(b.journal.Delete(e.Key))
	}
	return b.markDone(e, id)
}

func verdict(e entry, id string) deed {
	d := deed{action: "settle", detail: e.Tool + " of " + e.Submission.Agent + " happened", experimentID: id, bundleID: e.Submission.BundleID}
	if id == "" {
		d.detail, d.experimentID = e.Tool+" of "+e.Submission.Agent+" never happened", e.Submission.ID
	}
	return d
}

// findSubmit looks at the experiments with the entry's name that are new since it was made, whatever
// their status. None means that it never happened; one, unless its tags are others, is the one.
func (b *Broker) findSubmit(ctx context.Context, be *backend, payer string, e entry) (id string, settled bool, err error) {
	landed := be.local() || b.now().Sub(e.Sent) > inFlight // as of before the listing, which may be slow too
	rows, err := b.unclaimed(ctx, be, payer, e.Submission.Name)
	rows = slices.DeleteFunc(rows, func(row glados.Experiment) bool { return slices.Contains(e.Before, row.ID) })
	if len(rows) == 1 && (slices.Contains(rows[0].Dropped, "tags") || slices.Equal(rows[0].Tags, e.Submission.Tags)) {
		return rows[0].ID, true, err
	}
	return "", len(rows) == 0 && landed, err
}

// unclaimed lists the experiments with that name that no submission here accounts for.
func (b *Broker) unclaimed(ctx context.Context, be *backend, payer, name string) ([]glados.Experiment, error) {
	rows, err := b.list(ctx, be, payer, name)
	return slices.DeleteFunc(rows, func(row glados.Experiment) bool {
		_, claimed := b.submission(be.scope, row.ID)
		return claimed
	}), err
}

// findStart looks at the experiment's status. On stock GLADOS CREATED settles
// nothing, since the job may be queued. Our handler starts at most once, so there a repeat is safe.
func (b *Broker) findStart(ctx context.Context, be *backend, payer string, e entry) (id string, settled bool, err error) {
	row, err := b.get(ctx, be, payer, e.Submission.ID, 0)
	switch {
	case errors.Is(err, glados.ErrNotFound):
		return "", true, nil
	case row.Status == glados.Created || row.Status == "":
		return "", !be.stock(), err
	}
	return row.ID, true, err
}

// settleAll tries to settle every PENDING entry of the back end.
func (b *Broker) settleAll(ctx context.Context, be *backend) {
	for e := range b.journal.All() {
		if e.Submission.Scope != be.scope {
			continue
		}
		end, err := b.journalTurn.take(ctx)
		if err != nil {
			return
		}
		func() {
			defer end()
			_ = b.settleIfPending(ctx, be, brokerName, e.Key) // what stays unsettled stays in the queue
		}()
	}
}
