package slurm

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"glados-agent/keys"
)

// Cluster keeps the jobs of all runs, and shares out their number. It is safe for concurrent use.
type Cluster struct {
	folder   Folder
	keyOf    func(run string) keys.Secret
	onChange func()
	wake     chan struct{}

	mu          sync.Mutex // never held while a command runs
	config      Config
	jobs        []*job // the oldest first; one that is over stays while its run goes on
	shares      []*Share
	unreachable error // why the last squeue failed
}

// Open finds the jobs that an earlier broker submitted. It calls no command: see Serve. onChange must not block.
func Open(folder Folder, keyOf func(run string) keys.Secret, onChange func()) (*Cluster, error) {
	c := &Cluster{folder: folder, keyOf: keyOf, onChange: onChange, wake: make(chan struct{}, 1)}
	var err error
	c.jobs, err = folder.journalled()
	slices.SortFunc(c.jobs, func(a, b *job) int { return cmp.Or(cmp.Compare(len(a.id), len(b.id)), cmp.Compare(a.id, b.id)) })
	return c, err
}

// Configure applies to the jobs that have not started. If there are too many, some end after their trials.
func (c *Cluster) Configure(config Config) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.config.Jobs > 0 && !slices.Equal(c.config.Options, config.Options) {
		for _, j := range c.jobs {
			j.unwanted = j.unwanted || j.state == "PENDING"
		}
		for _, s := range c.shares {
			s.reset()
		}
	}
	c.config = config
	c.poke()
}

// Join begins to keep jobs for a run. timeout, unless it is 0, is the time that each must have for a trial.
func (c *Cluster) Join(run string, d Demand, timeout time.Duration) *Share {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &Share{cluster: c, run: run, demand: d, timeout: timeout}
	c.shares = append(c.shares, s)
	return s
}

// Jobs lists the run's jobs. If none runs, trouble may say why.
func (c *Cluster) Jobs(run string) (jobs []Job, trouble error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.jobs {
		if j.run == run && !j.over && j.ending.IsZero() {
			jobs = append(jobs, j.shown())
		}
	}
	if s := c.share(run); s != nil && !slices.ContainsFunc(jobs, Job.Running) {
		if trouble = s.trouble; trouble == nil {
			trouble = c.unreachable
		}
	}
	return jobs, trouble
}

// Waits reports whether the run has no job only because other runs have them all.
func (c *Cluster) Waits(run string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.share(run)
	return s != nil && s.waiting && len(c.jobsWhere(func(j *job) bool { return !j.over && j.run != run })) >= c.config.Jobs
}

// Finish ends a run's jobs, and removes its files. Unless it is to abort, running jobs get a moment
// to end by themselves. What it cannot cancel now, Serve cancels later.
func (c *Cluster) Finish(run string, abort bool) {
	// The broker may be about to stop, so this has a time of its own.
	ctx, stop := context.WithTimeout(context.Background(), 15*time.Second)
	defer stop()
	left := func(j *job) bool { return j.run == run && j.ending.IsZero() }
	c.mu.Lock()
	for _, j := range c.jobsWhere(func(j *job) bool { return left(j) && !j.over }) {
		j.leaving = true
		c.folder.askToLeave(j.name)
	}
	c.mu.Unlock()
	running := func(j *job) bool { return left(j) && j.state == "RUNNING" }
	for since := time.Now(); !abort && len(c.pick(running)) > 0 && time.Since(since) < 3*exitTime; _ = Pause(ctx, since, nil) {
		c.poke()
	}
	c.mu.Lock()
	c.jobs = slices.DeleteFunc(c.jobs, func(j *job) bool { return j.run == run && j.over })
	unwanted := c.jobsWhere(left)
	for _, j := range c.jobs {
		j.unwanted = j.unwanted || j.run == run
	}
	c.mu.Unlock()
	c.cancel(ctx, unwanted)
	_ = os.RemoveAll(c.folder.Run(run)) // what stays is sealed, and goes at the next start
}

// Tidy has Serve cancel the jobs of the runs that do not go on, and removes the files that nothing needs. Call it before any Join.
func (c *Cluster) Tidy(goesOn func(run string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.jobs {
		j.unwanted = !goesOn(j.run)
	}
	c.folder.removeUnused(goesOn, len(c.jobs) > 0)
}

// cancel reports whether all the jobs are sure to end. One that Slurm has not confirmed may yet appear.
func (c *Cluster) cancel(ctx context.Context, jobs []*job) bool {
	sure := true
	for _, j := range jobs {
		if cancel(ctx, j.name) != nil {
			return false
		}
		c.mu.Lock()
		if j.id == "" {
			sure = false
		} else if j.ending.IsZero() {
			j.ending = time.Now()
		}
		c.mu.Unlock()
	}
	return sure
}

// pick lists some of the jobs that are not over.
func (c *Cluster) pick(keep func(*job) bool) []*job {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.jobsWhere(func(j *job) bool { return !j.over && keep(j) })
}

func (c *Cluster) poke() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// The methods below need the lock.

func (c *Cluster) find(name string) *job {
	if i := slices.IndexFunc(c.jobs, func(j *job) bool { return j.name == name }); i >= 0 {
		return c.jobs[i]
	}
	return nil
}

func (c *Cluster) share(run string) *Share {
	if i := slices.IndexFunc(c.shares, func(s *Share) bool { return s.run == run }); i >= 0 {
		return c.shares[i]
	}
	return nil
}

func (c *Cluster) existing() int { return len(c.jobsWhere(func(j *job) bool { return !j.over })) }

func (c *Cluster) jobsWhere(keep func(*job) bool) []*job {
	return slices.DeleteFunc(slices.Clone(c.jobs), func(j *job) bool { return !keep(j) })
}

// end frees a job's place. A run that goes on may still ask what became of it.
func (c *Cluster) end(j *job) {
	j.over = true
	c.folder.forget(j.name)
	if j.unwanted && c.share(j.run) == nil {
		c.jobs = slices.DeleteFunc(c.jobs, func(other *job) bool { return other == j })
	}
}
