package engine

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
	"glados-agent/internal/panics"
)

// planner says what each trial of a run is. It is safe for concurrent use.
type planner interface {
	// next is false if there is no trial n, nor any later one. Call it for every n in order, finished ones too.
	next(n int64) (task, bool)
	// learn takes a finished trial's result.
	learn(record)
	// adapts reports whether results can change what next returns.
	adapts() bool
}

// dispatcher hands one attempt's trials to an executor, and keeps what comes of them.
type dispatcher struct {
	run        *run
	experiment *experiment.Experiment
	spool      *spoolWriter
	have       []bool // by trial: whether the spool has it
	plan       planner
	stopper    *earlyStopper
}

// runTrials returns nil only when no trial is left to run, and the work folder is wiped.
func (r *run) runTrials(m *experiment.Experiment, spool *spoolWriter, have []bool, chosen []record) (err error) {
	if r.awaitEarlierRuns(); r.ctx.Err() != nil {
		return r.ctx.Err()
	}
	d := dispatcher{run: r, experiment: m, spool: spool, have: have}
	begun, err := r.engine.cluster.exchange(r.row.ID).recover(have)
	if err != nil {
		return err
	}
	if d.plan, d.stopper, err = r.newPlan(m, chosen, begun); err != nil {
		return err
	}
	x, err := r.newExecutor(m, d.plan.adapts(), begun)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, x.close()) }()
	return d.dispatch(x)
}

func (r *run) newPlan(m *experiment.Experiment, finished []record, begun []ticket) (planner, *earlyStopper, error) {
	if r.row.Reruns != nil {
		return reruns(r.row.Reruns), nil, nil
	}
	var tasks []task
	for _, t := range begun {
		tasks = append(tasks, t.task)
	}
	earlier, err := r.engine.earlierTrials(m)
	return newChooser(m, earlier, finished, tasks, r.tally.reachedTarget), newEarlyStopper(m, finished), err
}

// newExecutor is the one place that chooses between this machine and Slurm.
func (r *run) newExecutor(m *experiment.Experiment, adapts bool, begun []ticket) (executor, error) {
	e := r.engine
	job, found, bundle, err := e.openJob(r.row, m)
	if err != nil {
		return nil, err
	}
	defer bundle.Close()
	if config := e.cluster.config.Load(); config != nil {
		return r.newSlurmExecutor(*config, job, found, adapts, begun)
	}
	e.cluster.Finish(r.row.ID, true) // it may have begun under another policy
	return e.newLocalExecutor(job, found)
}

func (d dispatcher) dispatch(x executor) error {
	group, ctx := errgroup.WithContext(d.run.ctx)
	group.Go(func() error {
		return panics.Catch(func() error { return d.startAll(ctx, x, group) })
	})
	return group.Wait()
}

func (d dispatcher) startAll(ctx context.Context, x executor, group *errgroup.Group) error {
	for n := range d.run.row.Total {
		if d.have[n] {
			d.plan.next(n)
			continue
		}
		room, err := x.reserve(ctx)
		if err != nil {
			return err
		}
		// The values are chosen only now, so that the choice knows of the trial that made room.
		t, ok := d.plan.next(n)
		if !ok {
			room.release()
			break
		}
		if err := room.start(t); err != nil {
			room.release()
			return err
		}
		group.Go(func() error {
			defer room.release()
			defer d.run.underway.remove(n)
			return panics.Catch(func() error { return room.wait(ctx, d.spool, &dispatched{dispatcher: d, task: t}) })
		})
	}
	return x.drain()
}

// dispatched is the follower of a run's trial.
type dispatched struct {
	dispatcher
	task   task
	active *activeTrial
}

func (d *dispatched) began(unixMilli int64) sandbox.Observer {
	d.run.recent.add(startRecord(d.task.Trial, unixMilli))
	d.active = newActiveTrial(d.task.Trial, unixMilli, d.task.values(d.experiment))
	observer := d.active.observer(d.experiment, d.stopper.lags)
	d.run.underway.add(d.active)
	return observer
}

func (d *dispatched) lost() {
	d.run.underway.remove(d.task.Trial)
	d.stopper.forget(d.task.Trial)
}

func (d *dispatched) ended(rec record) error {
	rec.Rungs = d.stopper.rungs(rec.Trial)
	rec.ByOperator = rec.Status == statusStopped && d.active.stoppedByOperator()
	if err := d.run.keep(d.spool, d.have, rec); err != nil {
		return err
	}
	d.plan.learn(rec)
	return nil
}

// keep counts a trial, whose files the spool has.
func (r *run) keep(spool *spoolWriter, have []bool, rec record) error {
	if err := spool.appendRecord(rec); err != nil {
		return err
	}
	have[rec.Trial] = true
	r.tally.add(rec)
	r.recent.add(rec.endRecords())
	r.engine.changed()
	return nil
}
