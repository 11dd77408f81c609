package engine

import (
	"context"
	"time"

	"glados-agent/internal/glados"
)

// How long a trial takes, and whether it fails, are results. So an agent is shown
// a run's progress and its end only at checkpoints, which depend on the start alone.
const (
	firstCheckpoint  = time.Second
	maxCheckpointGap = 10 * time.Minute
)

// checkpoints returns the last checkpoint at or before t, which is the start if there has been none, and the next one.
// Each is a quarter further from the start than the one before.
func checkpoints(start, t time.Time) (last, next time.Time) {
	elapsed := t.Sub(start)
	before, after := time.Duration(0), firstCheckpoint
	for after <= elapsed && after/4 < maxCheckpointGap {
		before, after = after, after+after/4
	}
	if after <= elapsed {
		before = after + (elapsed - after).Truncate(maxCheckpointGap)
		after = before + maxCheckpointGap
	}
	return start.Add(before), start.Add(after)
}

func (x experimentRow) checkpoints(t time.Time) (last, next time.Time) {
	return checkpoints(time.UnixMilli(x.StartedOn), t)
}

// shown returns the experiment as an agent may see it now. One that has ended is
// COMPLETED with all of its trials, however they fared.
func (e *Engine) shown(id string) (glados.Experiment, error) {
	r := e.live(id) // before the row: a run is forgotten only after its end has been saved
	row, err := e.find(id)
	if err != nil {
		return glados.Experiment{}, err
	}
	now, ended := time.Now(), time.UnixMilli(row.EndedOn)
	_, endShown := row.checkpoints(ended)
	endHidden := now.Before(endShown) && !now.Before(ended) // a clock that was set back hides nothing
	switch {
	case row.Cancelled:
		return row.listing(glados.Cancelled, row.Shown), nil
	case row.Unlisted || row.Status == glados.Created || row.Status == glados.Cancelled:
		return row.listing(row.Status, row.Finished), nil
	case row.Status == glados.Running && r != nil:
		return row.listing(glados.Running, r.tally.atCheckpoint()), nil
	case row.Status == glados.Running || endHidden:
		return row.listing(glados.Running, row.Shown), nil
	}
	return row.listing(glados.Completed, row.Total), nil
}

// Get returns one experiment as an agent may see it, after waiting up to wait for its end to be shown.
func (e *Engine) Get(ctx context.Context, id string, wait time.Duration) (glados.Experiment, error) {
	if row, _ := e.find(id); row.Unlisted {
		return glados.Experiment{}, glados.ErrNotFound
	}
	deadline := time.Now().Add(wait)
	for {
		ended, asked := e.nextEnd(), time.Now()
		row, err := e.shown(id)
		if err != nil || row.Status.Ended() || !asked.Before(deadline) || ctx.Err() != nil || e.ctx.Err() != nil {
			return row, err
		}
		_, next := checkpoints(time.UnixMilli(row.StartedOn), asked)
		select {
		case <-time.After(min(time.Until(next), time.Until(deadline))):
		case <-ended: // it may have been cancelled or deleted
		case <-ctx.Done():
		case <-e.ctx.Done():
		}
	}
}
