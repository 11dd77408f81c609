package engine

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

// Progress is an experiment as it stands now, for the operator alone.
type Progress struct {
	glados.Experiment
	Passed, Failed, Stopped int64
	// Queued says that it waits for its turn.
	Queued bool
	// Best is nil until a trial has given a number for the metric, and if the run has none.
	Best *Best
	// CommonError is the error that most failed trials had.
	CommonError string
	// Paused is why the run cannot go on, or empty.
	Paused string
	// Jobs are its batch jobs, if it runs on Slurm.
	Jobs []slurm.Job
}

// Progress returns the zero Progress for an unknown id.
func (e *Engine) Progress(id string) Progress {
	r := e.live(id)
	row, err := e.find(id)
	if err != nil {
		return Progress{}
	}
	var p Progress
	if r != nil && row.Status == glados.Running {
		r.tally.copyTo(&row)
		p.Paused, p.Queued = r.pauseCause(), r.waiting.Load() || e.cluster.Waits(id)
		var trouble error
		if p.Jobs, trouble = e.cluster.Jobs(id); trouble != nil && p.Paused == "" {
			p.Paused = trouble.Error()
		}
	}
	p.Experiment, p.CommonError, p.Best = row.listing(row.Status, row.Finished), row.CommonError, row.Best
	p.Passed, p.Failed, p.Stopped = row.Passed, row.failed(), row.Stopped
	return p
}

// IDs lists the experiments, the newest first. Do not change the result.
func (e *Engine) IDs() []string { return e.experiments.IDs() }

// Running lists the experiments that are being run or are paused.
func (e *Engine) Running() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Sorted(maps.Keys(e.runs))
}

// Wait returns as soon as the experiment has really ended or is gone, so an agent must never wait on it.
func (e *Engine) Wait(ctx context.Context, id string) error {
	for {
		ended, running := e.nextEnd(), e.live(id) != nil
		if row, err := e.find(id); err != nil || row.Status.Ended() && !running {
			return err
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return ctx.Err()
		case <-e.ctx.Done():
			return e.ctx.Err()
		}
	}
}

// maxErrorKinds bounds the different errors that a run counts.
const maxErrorKinds = 100

// tally counts a run's finished trials.
type tally struct {
	start time.Time

	mu sync.Mutex
	counts
	checkpoint time.Time // the last one that was seen to have passed
	shown      int64     // finished, as it was then
}

type counts struct {
	finished, passed, stopped int64
	ranking                   ranking
	errors                    map[string]int64 // by their text, with numbers left out
	commonError               string
	commonErrors              int64
}

var numbers = regexp.MustCompile(`-?\d[\d.e+-]*`)

func (c *counts) add(rec record) {
	c.finished++
	c.ranking.add(rec, c.finished)
	if rec.Status == statusPassed {
		c.passed++
		return
	}
	if rec.Status == statusStopped {
		c.stopped++
		return
	}
	line := rec.errorLine()
	kind := numbers.ReplaceAllString(line, "0")
	if c.errors == nil {
		c.errors = map[string]int64{}
	}
	if c.errors[kind] == 0 && len(c.errors) == maxErrorKinds {
		return
	}
	if c.errors[kind]++; c.errors[kind] > c.commonErrors {
		c.commonError, c.commonErrors = line, c.errors[kind]
	}
}

// restore counts the records that visitAll gives, in place of all counted so far. With a nil m, none is the best.
func (t *tally) restore(m *experiment.Experiment, visitAll func(visit func(record))) {
	restored := counts{ranking: ranking{experiment: m, partial: map[string]score{}}}
	var shown int64
	checkpoint, _ := checkpoints(t.start, time.Now())
	visitAll(func(rec record) {
		if restored.add(rec); rec.Ended < checkpoint.UnixMilli() {
			shown++
		}
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts = restored; checkpoint.After(t.checkpoint) {
		t.checkpoint, t.shown = checkpoint, shown
	}
}

func (t *tally) add(rec record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance()
	t.counts.add(rec)
}

// advance takes the count for a checkpoint that has passed. It comes before each change and each read.
func (t *tally) advance() {
	if last, _ := checkpoints(t.start, time.Now()); last.After(t.checkpoint) {
		t.checkpoint, t.shown = last, t.finished
	}
}

// atCheckpoint is how many trials had finished at the last checkpoint.
func (t *tally) atCheckpoint() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance()
	return t.shown
}

func (t *tally) copyTo(row *experimentRow) {
	t.mu.Lock()
	defer t.mu.Unlock()
	row.Finished, row.Passed, row.CommonError = t.finished, t.passed, t.commonError
	row.Stopped, row.Best = t.stopped, t.ranking.best
}

func (t *tally) none() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.finished == 0
}

func (t *tally) reachedTarget() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ranking.reachedTarget()
}
