package engine

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"glados-agent/internal/experiment"
	"glados-agent/internal/panics"
)

// dispatcher hands one attempt's trials to the pool, and keeps what comes of them.
type dispatcher struct {
	run     *run
	spool   *spoolWriter
	work    *workspace
	choices *chooser
	stopper *earlyStopper
}

// runTrials returns nil only when no trial is left to run, and the work folder is wiped.
func (r *run) runTrials(m *experiment.Experiment, spool *spoolWriter, have []bool, chosen []record) (err error) {
	if r.awaitEarlierRuns(); r.ctx.Err() != nil {
		return r.ctx.Err()
	}
	d := dispatcher{run: r, spool: spool}
	if r.row.Reruns == nil {
		earlier, err := r.engine.earlierTrials(m)
		if err != nil {
			return err
		}
		d.choices, d.stopper = newChooser(m, earlier, chosen), newEarlyStopper(m, chosen)
	} else {
		d.choices = &chooser{experiment: m, reruns: r.row.Reruns}
	}
	share, err := r.engine.pool.join(demandOf(m))
	if err != nil {
		return err
	}
	defer share.leave()
	work, err := r.engine.newWorkspace(r.row, m)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, work.closeSoon(&r.engine.active)) }()
	d.work = work
	return d.dispatch(share, have)
}

func (d dispatcher) dispatch(share *share, have []bool) error {
	group, ctx := errgroup.WithContext(d.run.ctx)
	for n := range d.run.row.Total {
		if have[n] {
			d.choices.next(n)
			continue
		}
		slot, err := share.acquire(ctx)
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		// The values are chosen only now, so that the choice knows of the trial that freed the slot.
		values, setting, ok := d.choices.next(n)
		if !ok || d.run.row.Reruns == nil && d.run.tally.reachedTarget() {
			slot.release()
			break
		}
		t := trial{workspace: d.work, n: n, values: values}
		group.Go(func() error {
			defer slot.release()
			return panics.Catch(func() error { return d.runTrial(ctx, t, setting, slot.place) })
		})
	}
	return group.Wait()
}

func (d dispatcher) runTrial(ctx context.Context, t trial, setting experiment.Setting, at place) error {
	r, started := d.run, time.Now().UnixMilli()
	r.recent.add(startRecord(t.n, started))
	active := newActiveTrial(t.n, started, t.values)
	t.observer = active.observer(t.manifest, d.stopper.lags)
	r.underway.add(active)
	defer r.underway.remove(t.n)
	rec, err := t.run(ctx, at, d.spool)
	if err != nil {
		return err
	}
	rec.Started, rec.Ended, rec.Setting, rec.Rungs = started, time.Now().UnixMilli(), setting, d.stopper.rungs(t.n)
	if r.row.Reruns != nil {
		rec.Origin = &r.row.Reruns[t.n]
	}
	rec.ByOperator = rec.Status == statusStopped && active.stoppedByOperator()
	if err := d.spool.appendRecord(rec); err != nil {
		return err
	}
	d.choices.learn(rec)
	r.tally.add(rec)
	r.recent.add(rec.endRecords())
	r.engine.changed()
	return nil
}
