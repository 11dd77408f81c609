package engine

import (
	"context"
	"sync"
	"time"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
)

// task says which trial to run. In a ticket, it is a stored format.
type task struct {
	Trial   int64              `json:"trial"`
	Setting experiment.Setting `json:"setting,omitzero"` // if a sampler chose it
	Origin  *origin            `json:"origin,omitzero"`  // in a rerun
}

func (t task) values(m *experiment.Experiment) experiment.Trial { return trialOf(m, t.mark(record{})) }

// mark makes a record say which trial it is of.
func (t task) mark(rec record) record {
	rec.Trial, rec.Setting, rec.Origin = t.Trial, t.Setting, t.Origin
	return rec
}

// executor runs one run's trials, on this machine or on Slurm.
type executor interface {
	// reserve waits until it can take another trial. One goroutine at a time may call it.
	reserve(ctx context.Context) (reservation, error)
	// drain says that no more trials will be started.
	drain() error
	// close is called once every reservation has been released.
	close() error
}

// reservation is the room for one trial.
type reservation interface {
	start(task) error
	// wait returns nil once the follower has the trial's record, and the store its files. A trial on
	// this machine ends with ctx. The observer's Stop ends any trial.
	wait(ctx context.Context, files store, f follower) error
	release()
}

// follower is told how a trial fares. A trial whose machine is lost begins again.
type follower interface {
	began(unixMilli int64) sandbox.Observer
	lost()
	ended(record) error
}

// localExecutor runs trials on this machine's pool.
type localExecutor struct {
	share      *share
	work       *workspace
	background *sync.WaitGroup
}

func (e *Engine) newLocalExecutor(job Job, found interpreter) (executor, error) {
	share, err := e.pool.join(demandOf(job.Experiment))
	if err != nil {
		return nil, err
	}
	work, err := openWorkspace(e.config.Home, e.config.Home, job, found, e.config.Limits)
	if err != nil {
		share.leave()
		return nil, err
	}
	return localExecutor{share, work, &e.active}, nil
}

func (x localExecutor) reserve(ctx context.Context) (reservation, error) {
	s, err := x.share.acquire(ctx)
	return &localTrial{slot: s, work: x.work}, err
}

func (localExecutor) drain() error { return nil }

func (x localExecutor) close() error {
	defer x.share.leave()
	return x.work.closeSoon(x.background)
}

type localTrial struct {
	*slot
	work *workspace
	task task
}

func (l *localTrial) start(t task) error { l.task = t; return nil }

func (l *localTrial) wait(ctx context.Context, files store, f follower) error {
	started := time.Now().UnixMilli()
	t := trial{workspace: l.work, n: l.task.Trial, values: l.task.values(l.work.manifest), observer: f.began(started)}
	rec, err := t.run(ctx, l.place, files)
	if err != nil {
		return err
	}
	rec.Started, rec.Ended = started, time.Now().UnixMilli()
	return f.ended(l.task.mark(rec))
}
