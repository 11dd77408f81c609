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

// Experiment is a row of the server's listing as it was last seen.
type Experiment struct {
	glados.Experiment
	// Submission is zero unless an agent submitted it through this home.
	Submission Submission
}

// Experiments lists the ids of the server's experiments, the newest first. Until the first listing has come, loaded is false.
func (o Operator) Experiments() (ids []string, loaded bool) {
	be := o.b.backend.Load()
	return be.newestFirst(), be.listed()
}

// Running lists the agents' experiments that have been started and have not ended. It is cheap.
func (o Operator) Running() (all []Experiment) {
	be := o.b.backend.Load()
	for _, id := range slices.Sorted(slices.Values(o.b.live.runningIn(be.scope))) {
		all = append(all, o.Experiment(id))
	}
	return all
}

// Experiment returns one row as it was last seen. Its Status is empty if it has not been.
func (o Operator) Experiment(id string) Experiment {
	be := o.b.backend.Load()
	s, _ := o.b.submission(be.scope, id)
	row := be.row(id)
	if row.ID == "" {
		row = glados.Experiment{ID: id, Name: s.Name, Total: s.Trials}
	}
	return Experiment{row, s}
}

// Refresh asks the server for its listing now.
func (o Operator) Refresh(ctx context.Context) error {
	_, err := o.b.list(ctx, o.b.backend.Load(), operatorName, glados.AllTitles)
	return Explain(err)
}

// LogTail returns the latest lines of a run on the embedded engine, and nothing for a server.
func (o Operator) LogTail(id string, lines int) []string {
	if !o.b.backend.Load().local() {
		return nil
	}
	return o.b.engine.Follow(id, lines)
}

// Cancel stops an experiment. Stock GLADOS cannot: Abandon it instead.
func (o Operator) Cancel(ctx context.Context, id string) error {
	be := o.b.backend.Load()
	if be.stock() {
		return errors.New("stock GLADOS cannot cancel over its API; cancel it in the web app, or abandon it here")
	}
	return Explain(o.act(deed{action: "cancel", experimentID: id}, func() error { return o.b.cancel(ctx, be, id) }))
}

// Abandon gives up on a run that the server will never finish, which frees its
// place among running_experiments. It tells the server nothing.
func (o Operator) Abandon(id string) error {
	b, be := o.b, o.b.backend.Load()
	s, ours := b.submission(be.scope, id)
	switch {
	case !ours || s.Ended:
		return errors.New("only an unfinished run that an agent submitted can be abandoned")
	case be.local():
		return errors.New("the embedded engine finishes every run; cancel it instead")
	}
	return o.act(deed{action: "abandon", experimentID: id, agent: s.Agent}, func() error {
		return b.editSubmission(be.scope, id, func(s *Submission) { s.Ended, s.Abandoned = true, true }, b.journal.Delete(newStartEntry(s).Key))
	})
}

// Pruning is what Prune would delete.
type Pruning struct {
	// Artifacts are decided ones, with their releases, and Bytes is their size.
	Artifacts []string
	Bytes     int64
	// Experiments are the embedded engine's that are not running, with their outputs. A server's are never pruned.
	Experiments []string
}

// Prunable finds what is older than age.
func (o Operator) Prunable(age time.Duration) (p Pruning) {
	b := o.b
	cutoff := b.now().Add(-age)
	for a := range b.artifacts.All() {
		if release, _ := a.Latest(); a.State != handoff.Held && a.Requested.Before(cutoff) && release.Time.Before(cutoff) {
			p.Artifacts, p.Bytes = append(p.Artifacts, a.ID), p.Bytes+a.Facts.Bytes
		}
	}
	for s := range b.submissions.All() {
		if s.Scope == localScope && !s.Deleted && (s.Ended || !s.Started) && s.Charged.Before(cutoff) {
			p.Experiments = append(p.Experiments, s.ID)
		}
	}
	return p
}

// Prune deletes what Prunable found. The audit log keeps their history.
func (o Operator) Prune(ctx context.Context, p Pruning) error {
	b, be := o.b, o.b.backend.Load()
	if !be.local() {
		be = b.localBackend()
	}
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
