package sweeps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"glados-agent/facade"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
)

// Experiments lists and changes the experiments of the back end in use. Its exported
// methods are the operator's, and on the engine they show runs live.
type Experiments struct {
	host     *facade.Host
	ledger   *ledger
	logins   *Logins
	engine   *engine.Engine
	follower *follower
}

// Experiment is one experiment as the console shows it. A server does not say how many trials failed.
type Experiment struct {
	engine.Progress
	// Submission is zero unless it was submitted through this home.
	Submission Submission
	OnServer   bool
}

// Watch has a server's experiments followed from now on, for a console.
func (x *Experiments) Watch() {
	x.follower.watched.Store(true)
	x.ledger.changed.Send()
}

// Unwatch undoes Watch, when the console has gone.
func (x *Experiments) Unwatch() { x.follower.watched.Store(false) }

// IDs lists the experiments, the newest first. A server's have the operator's own
// runs among them. Until its first listing has come, loaded is false.
func (x *Experiments) IDs() (ids []string, loaded bool) {
	s := x.logins.session()
	if !s.Traits().Remote {
		return x.engine.IDs(), true
	}
	var own []glados.Experiment
	for sub := range x.ledger.own.All() {
		if e := x.engine.Progress(sub.ID); e.ID != "" {
			own = append(own, e.Experiment)
		}
	}
	slices.SortFunc(own, newerFirst)
	onServer, loaded := s.seen.newestFirst()
	for _, id := range onServer {
		for len(own) > 0 && newerFirst(own[0], s.seen.row(id)) < 0 {
			ids, own = append(ids, own[0].ID), own[1:]
		}
		ids = append(ids, id)
	}
	for _, e := range own {
		ids = append(ids, e.ID)
	}
	return ids, loaded
}

// Running lists the experiments that have been started and have not ended. It is cheap.
func (x *Experiments) Running() (all []Experiment) {
	ids := x.engine.Running()
	if s := x.logins.session(); s.Traits().Remote {
		ids = append(ids, x.ledger.runningIn(s.scope)...)
	}
	for _, id := range ids {
		all = append(all, x.Get(id))
	}
	return all
}

// Get returns one experiment as it was last seen. Its Status is empty if it has not been.
func (x *Experiments) Get(id string) Experiment { return x.inScope(x.sessionOf(id).scope, id) }

// lostRace explains a server's run that has ended with none of its trials counted, not even as failed.
const lostRace = "no trial ran: GLADOS has a race on its first config, mostly with YAML; submitting again, under a new name, usually helps"

func (x *Experiments) inScope(scope, id string) (e Experiment) {
	e.Submission, e.OnServer = x.ledger.getAny(scope, id), scope != localScope
	if scope == localScope {
		e.Progress = x.engine.Progress(id)
	} else if s := x.logins.sessionFor(scope); s != nil {
		if e.Experiment = s.seen.row(id); e.Status == glados.Completed && e.Total > 0 && e.Current == 0 && len(e.Dropped) == 0 {
			e.CommonError = lostRace
		}
	}
	if e.ID == "" {
		e.ID, e.Name, e.Total = id, e.Submission.Name, e.Submission.Trials
	}
	return e
}

// Outcome says how the finished trials fared. It is empty if none has failed.
func (e Experiment) Outcome() string {
	if e.Failed == 0 {
		return ""
	}
	return fmt.Sprintf("%d passed, %d failed", e.Passed, e.Failed)
}

// Trouble says why a run is paused, or how many trials failed and most often why. It is outside text, and may be empty.
func (e Experiment) Trouble() string {
	if e.Paused != "" {
		return "paused: " + e.Paused
	}
	return strings.Trim(e.Outcome()+": "+e.CommonError, ": ")
}

// Refresh asks the server for its listing now.
func (x *Experiments) Refresh(ctx context.Context) error {
	ctx, cancel := x.host.Bind(ctx)
	defer cancel()
	_, err := x.logins.session().list(ctx, facade.OperatorName, glados.AllTitles)
	return forOperator(err)
}

// LogTail returns the latest lines of a run on the embedded engine, and nothing for a server's.
func (x *Experiments) LogTail(id string, lines int) []string { return x.engine.Follow(id, lines) }

// Fetch gets an experiment's output for the operator alone, and returns its id for facade.Artifacts.Review.
// Of a run that goes on on the engine, it gets the trials so far, in place of any earlier such copy.
func (x *Experiments) Fetch(ctx context.Context, id string, kind view.Kind) (artifactID string, err error) {
	a := x.artifactOf(x.sessionOf(id).scope, id, kind)
	if p := x.engine.Progress(id); p.Status == glados.Running {
		a.Partial, a.Trials = state.NewID("partial"), p.Current
	}
	return x.host.Keep(ctx, a)
}

// sessionOf finds an experiment's back end for the operator, who can use the engine while logged in to a server.
func (x *Experiments) sessionOf(id string) *session {
	if x.engine.Progress(id).ID != "" {
		return x.logins.local
	}
	return x.logins.session()
}

// Cancel stops an experiment. Stock GLADOS cannot: Abandon it instead.
func (x *Experiments) Cancel(ctx context.Context, id string) error {
	return x.cancelIn(ctx, x.sessionOf(id), id)
}

func (x *Experiments) cancelIn(ctx context.Context, s *session, id string) error {
	if !s.Traits().Edits {
		return errors.New("stock GLADOS cannot cancel over its API; cancel it in the web app, or abandon it here")
	}
	ctx, cancel := x.host.Bind(ctx)
	defer cancel()
	return forOperator(x.host.Do(facade.Action{Name: "cancel", IDs: facade.IDs{Experiment: id}}, func() error { return s.cancel(ctx, id) }))
}

// Abandon gives up on a run that the server will never finish, which frees its
// place among running_experiments and brings the requests for its outputs to the queue. It tells the server nothing.
func (x *Experiments) Abandon(id string) error {
	s := x.logins.session()
	sub, ours := x.ledger.get(s.scope, id)
	switch {
	case sub.Ended || !ours && s.seen.row(id).Status.Ended():
		return errors.New("only an unfinished run can be abandoned")
	case !s.Traits().Remote:
		return errors.New("the embedded engine finishes every run; cancel it instead")
	}
	return x.host.Do(facade.Action{Name: "abandon", Agent: sub.Agent, IDs: facade.IDs{Experiment: id}}, func() error {
		x.follower.abandoned.Store(submissionKey(s.scope, id), true)
		return x.ledger.edit(s.scope, id, func(s *Submission) { s.Ended, s.Abandoned = true, true }, x.ledger.journal.Delete(newStartEntry(sub).Key))
	})
}

// pausedEntries tells the operator of each run that the engine cannot go on with.
func (x *Experiments) pausedEntries() (entries []facade.Entry) {
	for _, id := range x.engine.Running() {
		if e := x.inScope(localScope, id); e.Paused != "" {
			entries = append(entries, facade.Entry{Item: facade.Item{
				ID: id, Kind: PausedItem, Title: e.Name + ": " + e.Paused, At: time.UnixMilli(e.StartedOn), Problem: "paused",
				Question: "No trial is lost: the run goes on by itself once the cause is gone.",
				Choices: []facade.Choice{{Key: "c", Label: "cancel the run", Done: "cancelled", Do: func(ctx context.Context) error {
					return x.cancelIn(ctx, x.logins.local, id)
				}}},
			}})
		}
	}
	return entries
}

// OlderThan lists the embedded engine's experiments that are not running, have no output held, and were last used before cutoff.
func (x *Experiments) OlderThan(cutoff time.Time) (ids []string) {
	for _, s := range slices.AppendSeq(slices.Collect(x.ledger.submissions.All()), x.ledger.own.All()) {
		if s.Scope == localScope && !s.Deleted && s.Charged.Before(cutoff) && s.StartedAt.Before(cutoff) &&
			x.engine.Progress(s.ID).Status != glados.Running && !x.host.Holds(localScope, s.ID) {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

// Prune deletes, with their outputs, those of shown that OlderThan still lists. A server's are never pruned.
func (x *Experiments) Prune(ctx context.Context, cutoff time.Time, shown []string) error {
	shown = slices.Sorted(slices.Values(shown))
	ids := slices.DeleteFunc(x.OlderThan(cutoff), func(id string) bool {
		_, found := slices.BinarySearch(shown, id)
		return !found
	})
	return x.host.Do(facade.Action{Name: "prune", Detail: fmt.Sprintf("%d experiments", len(ids))}, func() error {
		for _, id := range ids {
			// One that agents still see as running is a conflict, and stays.
			if err := x.logins.local.delete(ctx, id); err != nil && !errors.Is(err, glados.ErrConflict) && !errors.Is(err, glados.ErrNotFound) {
				return err
			}
			if _, own := x.ledger.own.Get(id); own && x.engine.Progress(id).ID == "" {
				if err := x.host.DB.Commit(x.ledger.own.Delete(id)); err != nil {
					return err
				}
			}
		}
		return x.ledger.forgetDeleted()
	})
}
