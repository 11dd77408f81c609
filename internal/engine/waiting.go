package engine

import (
	"slices"
	"time"

	"glados-agent/internal/glados"
)

// SetMaxRunning has a run wait while that many earlier ones are running; 0 sets no limit.
func (e *Engine) SetMaxRunning(n int64) {
	e.maxRunning.Store(n)
	e.announceEnd()
}

// awaitEarlierRuns returns when the run may begin: there is a place for it, and the experiment that it builds on has ended.
// It goes by what agents are shown, or else this run's progress would tell when the others really ended.
func (r *run) awaitEarlierRuns() {
	if r.row.Unlisted {
		return
	}
	e, base := r.engine, r.row.Request.BuildOn
	var ahead []string
	for row := range e.experiments.All() {
		recent := row.EndedOn == 0 || time.Since(time.UnixMilli(row.EndedOn)) < maxCheckpointGap
		if recent && !row.Unlisted && row.StartedOn != 0 && row.StartedOn < r.row.StartedOn {
			ahead = append(ahead, row.ID)
		}
	}
	for r.ctx.Err() == nil {
		ended, untilShown := e.nextEnd(), maxCheckpointGap
		ahead = slices.DeleteFunc(ahead, func(id string) bool {
			if shown, _ := e.shown(id); shown.Status != glados.Running {
				return true
			}
			if row, _ := e.find(id); row.EndedOn != 0 {
				_, shownAt := row.checkpoints(time.UnixMilli(row.EndedOn))
				untilShown = min(untilShown, time.Until(shownAt))
			}
			return false
		})
		limit := e.maxRunning.Load()
		wait := limit > 0 && int64(len(ahead)) >= limit || slices.Contains(ahead, base) || e.live(base) != nil
		if r.waiting.Swap(wait) != wait {
			e.changed()
		}
		if !wait {
			return
		}
		select {
		case <-ended:
		case <-time.After(untilShown):
		case <-r.ctx.Done():
		}
	}
}
