package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/experiment"
	"glados-agent/internal/tree"
)

// queueAhead is how many trials of a run are handed over at once, if no result can change them. Jobs go on with these while no broker runs.
const queueAhead = 1000

// slurmExecutor hands trials to a run's batch jobs, through their exchange.
type slurmExecutor struct {
	exchange exchange
	share    *slurm.Share
	fate     func(slurm.Worker) slurm.Fate
	room     func() int // how many reservations there may be
	reserved atomic.Int64
	released chan struct{}
	wake     chan struct{}
	ctx      context.Context // ends when the trials cannot be run, with the cause
	fail     context.CancelCauseFunc
	watching sync.WaitGroup
	// fatal says whether the run should end at this trouble with its jobs. After any other, they are tried again.
	fatal func(trouble error) bool

	mu       sync.Mutex
	attempts map[int64]*attempt // by trial: the one that counts
	latest   map[slurm.Worker]*attempt
	active   time.Time // when they last changed
}

// attempt is a ticket that has been issued.
type attempt struct {
	ticket
	// before is closed once what its worker ran before it has been read, so that early stopping sees
	// a worker's trials in their order. It may be nil. It and the worker are set before claimed is closed.
	before        <-chan struct{}
	claimed, read chan struct{}
}

func newAttempt(t ticket) *attempt {
	return &attempt{ticket: t, claimed: make(chan struct{}), read: make(chan struct{})}
}

func (r *run) newSlurmExecutor(config slurm.Config, job Job, found interpreter, adapts bool, begun []ticket) (executor, error) {
	e := r.engine
	room := func() int {
		if !adapts {
			return queueAhead
		}
		return cmp.Or(e.cluster.config.Load(), &config).Jobs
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
	if path := os.Getenv(slurm.ConfigVar); tree.Exists(path) {
		return []string{realPath(path)}
	}
	return nil
}

func (c *cluster) newExecutor(run string, m *experiment.Experiment, room func() int, begun []ticket, fatal func(error) bool) *slurmExecutor {
	var timeout time.Duration
	if m.HasOwnTimeout() {
		timeout = m.Timeout
	}
	d := demandOf(m)
	x := &slurmExecutor{
		exchange: c.exchange(run), share: c.Join(run, slurm.Demand{CPUs: d.cpus, GPUs: d.gpus, Memory: d.memory}, timeout),
		room: room, released: make(chan struct{}, 1), wake: make(chan struct{}, 1), fatal: fatal,
		attempts: map[int64]*attempt{}, latest: map[slurm.Worker]*attempt{}, active: time.Now(),
	}
	x.fate = x.share.Fate
	for _, t := range begun {
		if x.attempts[t.trial] = newAttempt(t); t.taken() {
			x.noteClaim(x.attempts[t.trial], t.worker)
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
			x.noteClaim(a, t.worker)
		}
	}
	waiting := false
	for _, a := range x.attempts {
		waiting = waiting || !a.taken()
	}
	x.share.Want(len(x.attempts), waiting)
	return stale, x.active
}

// noteClaim needs the lock. An attempt never waits for a later trial, which may have no reservation yet, nor for a later ticket.
func (x *slurmExecutor) noteClaim(a *attempt, w slurm.Worker) {
	if last := x.latest[w]; last != nil && last.trial < a.trial && last.id <= a.id {
		a.before = last.read
	}
	a.worker, x.latest[w], x.active = w, a, time.Now()
	close(a.claimed)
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
	nudge(x.wake)
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (x *slurmExecutor) issue(t task, after attemptID) (*attempt, error) {
	issued := newTicket(t, after)
	a := newAttempt(issued)
	x.replace(t.Trial, a)
	return a, x.exchange.issue(issued)
}

// reserve also looks again by itself, since a new policy may have made room.
func (x *slurmExecutor) reserve(ctx context.Context) (reservation, error) {
	for since := time.Now(); ; _ = slurm.Pause(ctx, since, x.released) {
		if err := cmp.Or(ctx.Err(), context.Cause(x.ctx)); err != nil {
			return nil, err
		}
		if x.reserved.Load() < int64(x.room()) {
			x.reserved.Add(1)
			return &slurmTrial{slurmExecutor: x}, nil
		}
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
