package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"glados-agent/internal/glados"
	"glados-agent/internal/panics"
)

var errCancelled = errors.New("cancelled")

// fault is an error that trying again cannot fix, such as a zip without its
// program. It ends the run. Any other error, such as a full disk, pauses it.
type fault struct{ error }

// run is an experiment that is being run.
type run struct {
	engine   *Engine
	row      experimentRow
	ctx      context.Context // done at Cancel, with errCancelled, and at Close
	cancel   context.CancelCauseFunc
	done     chan struct{}
	recent   recentLines
	tally    tally
	underway underway
	paused   atomic.Pointer[string] // the cause
	waiting  atomic.Bool            // for its turn
}

func (e *Engine) newRun(row experimentRow) *run {
	r := &run{engine: e, row: row, done: make(chan struct{}), tally: tally{start: time.UnixMilli(row.StartedOn)}}
	r.ctx, r.cancel = context.WithCancelCause(e.ctx)
	r.recent.add(openingRecords(row))
	return r
}

// resume takes up an interrupted run. It needs the write lock.
func (e *Engine) resume(row experimentRow) {
	r := e.newRun(row)
	// These counts are shown while the run checks its whole spool, which can take long.
	r.tally.restore(nil, func(visit func(record)) { e.spools.skim(row.ID, visit) })
	if row.Cancelled {
		r.cancel(errCancelled)
	}
	e.launch(r)
}

// launch needs the write lock.
func (e *Engine) launch(r *run) {
	e.mu.Lock()
	e.runs[r.row.ID] = r
	e.mu.Unlock()
	e.active.Go(func() {
		r.persist()
		if row, _ := e.find(r.row.ID); row.Status != glados.Running {
			e.cluster.Finish(r.row.ID, r.cancelled())
		}
		r.cancel(nil)
		e.forget(r)
		close(r.done)
		e.announceEnd()
		e.changed()
	})
}

func (e *Engine) forget(r *run) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.runs, r.row.ID)
}

const (
	// maxPause is the longest wait between two attempts.
	maxPause = 15 * time.Second
	// recoveryTime is how long an attempt must last for the run to count as going again.
	recoveryTime = 3 * time.Second
)

// persist keeps trying until the run's end is saved, or the run is stopped.
func (r *run) persist() {
	pause := backoff.NewExponentialBackOff()
	pause.MaxInterval = maxPause
	for {
		lastChance := r.cancelled() // a cancelled run gets one whole attempt at saving its end
		recovered := time.AfterFunc(recoveryTime, func() { r.setPaused(nil) })
		err := panics.Catch(r.attempt)
		recovered.Stop()
		if closing := r.ctx.Err() != nil && !r.cancelled(); err == nil || lastChance || closing {
			return
		}
		if cause := err.Error(); cause != r.pauseCause() {
			r.recent.add(logRecord(time.Now().UnixMilli(), levelWarning, "The run is paused, and will be tried again: "+cause))
			r.setPaused(&cause)
		}
		sleep(r.ctx, pause.NextBackOff())
	}
}

func (r *run) setPaused(cause *string) {
	if r.paused.Swap(cause) != cause {
		r.engine.changed()
	}
}

func (r *run) pauseCause() string {
	if cause := r.paused.Load(); cause != nil {
		return *cause
	}
	return ""
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// attempt runs the trials that the spool lacks, and saves the end if it has come.
func (r *run) attempt() error {
	have := make([]bool, r.row.Total)
	var spool *spoolWriter
	var chosen []record // what a search goes on from
	var err error
	m, parseErr := r.row.parse()
	r.tally.restore(m, func(visit func(record)) {
		spool, err = r.engine.spools.resume(r.row.ID, func(rec record) {
			have[rec.Trial] = true
			if visit(rec); rec.Setting != nil || rec.Rungs != nil {
				chosen = append(chosen, record{Trial: rec.Trial, Status: rec.Status, Header: rec.Header, Row: rec.Row, Setting: rec.Setting, Rungs: rec.Rungs})
			}
		})
	})
	if err != nil {
		if r.cancelled() { // a spool that never opens must not make the run endless
			return r.end(0, err)
		}
		return err
	}
	if err = (fault{parseErr}); parseErr == nil {
		err = panics.Catch(func() error { return r.runTrials(m, spool, have, chosen) })
	}
	if err == nil || r.cancelled() {
		r.salvage(spool, have)
	}
	size, closeErr := spool.close()
	_, isFault := errors.AsType[fault](err)
	_, isPanic := errors.AsType[panics.Error](err)
	switch {
	case r.cancelled():
		return r.end(size, nil)
	case closeErr == nil && (err == nil || isFault || isPanic):
		return r.end(size, err)
	}
	return errors.Join(err, closeErr)
}

func (r *run) cancelled() bool { return errors.Is(context.Cause(r.ctx), errCancelled) }

// end saves the final status.
func (r *run) end(spooled int64, cause error) error {
	e := r.engine
	e.write.Lock()
	defer e.write.Unlock()
	row, err := e.find(r.row.ID) // it may have been renamed
	if err != nil {
		return err
	}
	row.EndedOn, row.Spooled, row.Interpreter = time.Now().UnixMilli(), spooled, interpreter{}
	if r.tally.copyTo(&row); !row.Cancelled {
		row.Shown = r.tally.atCheckpoint()
	}
	if cause != nil {
		row.Fault, row.CommonError = cause.Error(), cause.Error()
	}
	switch {
	case row.Cancelled:
		row.Status = glados.Cancelled
	case cause != nil || row.Passed == 0:
		row.Status = glados.Failed
	default:
		row.Status = glados.Completed
	}
	return e.commit(e.experiments.Put(row.ID, row))
}
