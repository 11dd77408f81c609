package slurm

import (
	"cmp"
	"slices"
	"time"
)

// The bounds of the wait before another job is submitted for a run whose jobs fail.
const (
	firstRetry = 2 * time.Second
	lastRetry  = 10 * time.Minute
	// refusalFailures is how many failures a Refusal counts as.
	refusalFailures = 4
)

// Share is one run's claim on a Cluster, whose lock guards it.
type Share struct {
	cluster *Cluster
	run     string
	demand  Demand
	timeout time.Duration // that a job must be able to hold

	wanted   int
	waiting  bool // some work has no worker
	trouble  error
	failures int
	retry    time.Time
}

// Want says how many workers the run could use, and whether any of its work waits for one.
func (s *Share) Want(workers int, waiting bool) {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.wanted, s.waiting = workers, waiting; s.lacksJob() && c.existing() < c.config.Jobs {
		c.poke()
	}
}

// Succeeded says that a worker has done some work, so earlier failures no longer count.
func (s *Share) Succeeded() {
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	s.reset()
}

func (s *Share) reset() { s.trouble, s.failures, s.retry = nil, 0, time.Time{} }

// Trouble is why the run's last job failed, or could not be submitted. It may be a Refusal.
func (s *Share) Trouble() error {
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	return s.trouble
}

// Fate says what is known of a worker.
func (s *Share) Fate(w Worker) Fate {
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	return s.cluster.find(w.Job).fate(w.Restarts)
}

// Leave submits no more jobs for the run. Those that exist go on: see Cluster.Finish.
func (s *Share) Leave() {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shares = slices.DeleteFunc(c.shares, func(other *Share) bool { return other == s })
}

// fail puts off the next job. err is nil if there is nothing to report. It does nothing to a nil Share.
func (s *Share) fail(err error) {
	if s == nil {
		return
	}
	if !IsRefusal(s.trouble) {
		s.trouble = cmp.Or(err, s.trouble)
	}
	if IsRefusal(s.trouble) {
		s.failures = max(s.failures, refusalFailures)
	}
	s.retry = time.Now().Add(min(firstRetry<<min(s.failures, 20), lastRetry))
	s.failures++
}

func (s *Share) workers() (jobs []*job) {
	for _, j := range s.cluster.jobs {
		if j.run == s.run && j.working() {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (s *Share) lacksJob() bool {
	return s.waiting && len(s.workers()) < s.wanted && !time.Now().Before(s.retry)
}
