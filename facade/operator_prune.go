package facade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"glados-agent/handoff"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
)

// Pruning is what Prune would delete.
type Pruning struct {
	// Artifacts are decided ones, with their releases, and Bytes is their size.
	Artifacts []string
	Bytes     int64
	// Experiments are the embedded engine's that are not running, with their outputs. A server's are never pruned.
	Experiments []string

	cutoff time.Time
}

// Prunable finds what is older than age.
func (o Operator) Prunable(age time.Duration) Pruning { return o.b.olderThan(o.b.now().Add(-age)) }

func (b *Broker) olderThan(cutoff time.Time) Pruning {
	p := Pruning{cutoff: cutoff}
	for a := range b.artifacts.All() {
		if release, _ := a.Latest(); a.State != handoff.Held && a.Requested.Before(cutoff) && release.Time.Before(cutoff) {
			p.Artifacts, p.Bytes = append(p.Artifacts, a.ID), p.Bytes+a.Facts.Bytes
		}
	}
	for s := range b.submissions.All() {
		if s.Scope == localScope && !s.Deleted && (s.Ended || !s.Started) && s.Charged.Before(cutoff) && s.StartedAt.Before(cutoff) {
			p.Experiments = append(p.Experiments, s.ID)
		}
	}
	return p
}

// Prune deletes what Prunable found, less what was released or started since. The audit log keeps their history.
func (o Operator) Prune(ctx context.Context, p Pruning) error {
	b, be := o.b, o.b.backend.Load()
	if !be.local() {
		be = b.localBackend()
	}
	still := b.olderThan(p.cutoff)
	p.Artifacts, p.Experiments = common(p.Artifacts, still.Artifacts), common(p.Experiments, still.Experiments)
	return o.act(deed{action: "prune", detail: fmt.Sprintf("%d artifacts, %d experiments", len(p.Artifacts), len(p.Experiments))}, func() error {
		if err := b.artifacts.Remove(p.Artifacts...); err != nil {
			return err
		}
		for _, id := range p.Experiments {
			// One that was started meanwhile is a conflict, and stays.
			if err := b.delete(ctx, be, id); err != nil && !errors.Is(err, glados.ErrConflict) && !errors.Is(err, glados.ErrNotFound) {
				return err
			}
		}
		return b.forgetDeleted()
	})
}

// common returns those of shown that are also in still, whose order it changes.
func common(shown, still []string) []string {
	slices.Sort(still)
	return slices.DeleteFunc(slices.Clone(shown), func(id string) bool {
		_, found := slices.BinarySearch(still, id)
		return !found
	})
}

// forgetDeleted drops the rows of deleted experiments, once they no longer count against the day's trials.
func (b *Broker) forgetDeleted() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	lapsed := func(s Submission) bool { return s.Deleted && b.now().Sub(s.Charged) >= day }
	var changes []state.Change
	for r := range b.receipts.All() {
		if s, _ := b.submission(r.Scope, r.ExperimentID); lapsed(s) {
			changes = append(changes, b.receipts.Delete(r.Key))
		}
	}
	for s := range b.submissions.All() {
		if lapsed(s) {
			changes = append(changes, b.submissions.Delete(s.key()))
		}
	}
	return b.db.Commit(changes...)
}
