package engine

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/experiment"
)

// queueAhead is how many trials of a run are handed over at once, if no result can change them. Jobs go on with these while no broker runs.
const queueAhead = 1000

// slurmExecutor hands trials to a run's batch jobs, through their exchange.
type slurmExecutor struct {
	exchange exchange
	share    *slurm.Share
	room     chan struct{} // holds a value for each reservation
	wake     chan struct{}
	ctx      context.Context // ends when the trials cannot be run, with the cause
	fail     context.CancelCauseFunc
	watching sync.WaitGroup
	// fatal says whether the run should end at this trouble with its jobs. After any other, they are tried again.
	fatal func(trouble error) bool

	mu       sync.Mutex
	attempts map[int64]*attempt // by trial: the one that counts
	active   time.Time          // when they last changed
}

// attempt is a ticket that has been issued.
type attempt struct {
	ticket  // its worker is set before claimed is closed
	claimed chan struct{}
}

func (r *run) newSlurmExecutor(config slurm.Config, job Job, found interpreter, adapts bool, begun []ticket) (executor, error) {
	e, room := r.engine, queueAhead
	if adapts {
		room = config.Jobs
	}
	if err := e.config.Home.ProtectCode(slurmConfigFile()); err != nil {
		return nil, err
	}
	if err := e.cluster.exchange(r.row.ID).place(newOrder(e.config.Home, r.row.Manifest, job, found), job.Zip); err != nil {
		return nil, err
	}
	e.write.Lock()
	if e.ctx.Err() == nil {
		e.serveCluster()
	}
	e.write.Unlock()
	// A run that may have got anywhere only pauses, so that its other trials are not given up.
	fatal := func(trouble error) bool {
		return slurm.IsRefusal(trouble) && len(begun) == 0 && len(r.underway.all()) == 0 && r.tally.none()
	}
	return e.cluster.newExecutor(r.row.ID, job.Experiment, room, begun, fatal), nil
}

// slurmConfigFile is a file that says what sbatch loads and whom it gives a run's key, if the environment names one.
func slurmConfigFile() []string {
	if path := os.Getenv(slurm.ConfigVar); exists(path) {
		return []string{realPath(path)}
	}
	return nil
}

func (c *cluster) newExecutor(run string, m *experiment.Experiment, room int, begun []ticket, fatal func(error) bool) *slurmExecutor {
	var timeout time.Duration
	if m.HasOwnTimeout() {
		timeout = m.Timeout
	}
	d := demandOf(m)
	x := &slurmExecutor{
		exchange: c.exchange(run), share: c.Join(run, slurm.Demand{CPUs: d.cpus, GPUs: d.gpus, Memory: d.memory}, timeout),
		room: make(chan struct{}, room), wake: make(chan struct{}, 1), fatal: fatal, attempts: map[int64]*attempt{}, active: time.Now(),
	}
	for _, t := range begun {
		a := &attempt{t, make(chan struct{})}
		if x.attempts[t.trial] = a; t.taken() {
			close(a.claimed)
		}
	}
	x.ctx, x.fail = context.WithCancelCause(context.Background())
	x.watching.Go(func() { x.fail(x.watch()) })
	return x
}

// watch notices which tickets have been taken, and asks for as many jobs as the trials can use.
func (x *slurmExecutor) watch() error {
	for {
		taken, _, err := listTickets(x.exchange.taken())
		if err != nil {
			return fmt.Errorf("looking for the jobs' trials: %w", err)
		}
		stale, active := x.noteTaken(taken)
		for _, t := range stale {
			x.exchange.fence(t)
		}
		if trouble := x.share.Trouble(); trouble != nil && x.fatal(trouble) {
			return fault{trouble}
		}
		if err := slurm.Pause(x.ctx, active, x.wake); err != nil {
			return err
		}
	}
}

func (x *slurmExecutor) noteTaken(taken []ticket) (stale []ticket, active time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, t := range taken {
		if a := x.attempts[t.trial]; a == nil || a.id != t.id {
			stale = append(stale, t)
		} else if !a.taken() {
			a.worker, x.active = t.worker, time.Now()
			close(a.claimed)
		}
	}
	waiting := false
	for _, a := range x.attempts {
		waiting = waiting || !a.taken()
	}
	x.share.Want(len(x.attempts), waiting)
	return stale, x.active
}

// replace makes next the attempt that counts for a trial, and fences the one before. With nil, none counts.
func (x *slurmExecutor) replace(trial int64, next *attempt) {
	x.mu.Lock()
	old := x.attempts[trial]
	if x.attempts[trial], x.active = next, time.Now(); next == nil {
		delete(x.attempts, trial)
	}
	x.mu.Unlock()
	if old != nil {
		x.exchange.fence(old.ticket)
	}
	select {
	case x.wake <- struct{}{}:
	default:
	}
}

func (x *slurmExecutor) issue(t task, after attemptID) (*attempt, error) {
	issued := newTicket(t, after)
	a := &attempt{issued, make(chan struct{})}
	x.replace(t.Trial, a)
	return a, x.exchange.issue(issued)
}

func (x *slurmExecutor) reserve(ctx context.Context) (reservation, error) {
	select {
	case x.room <- struct{}{}:
		return &slurmTrial{slurmExecutor: x}, ctx.Err()
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-x.ctx.Done():
		return nil, context.Cause(x.ctx)
	}
}

func (x *slurmExecutor) drain() error { return x.exchange.drain() }

// close leaves the jobs to go on with their tickets.
func (x *slurmExecutor) close() error {
	x.fail(nil)
	x.watching.Wait()
	x.share.Leave()
	return nil
}
