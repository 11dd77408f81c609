package engine

import (
	"fmt"
	"time"

	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/experiment"
)

// timeLeft fits trials into a batch job's time limit.
//
// A trial with a timeout of its own starts only if all of that is left. Without one, it may have what a new job could give it.
// It starts if half as much again is left as the job's longest trial took, and is run again in another job if that was too little.
type timeLeft struct {
	end      time.Time // for trials; zero if the job has no limit
	deadline time.Time // Slurm's
	own      bool
	full     time.Duration // the timeout
	longest  time.Duration
}

// newTimeLeft fails if the job cannot hold even one trial.
func newTimeLeft(m *experiment.Experiment, job *slurm.Allocation) (timeLeft, error) {
	t := timeLeft{own: m.HasOwnTimeout(), full: m.Timeout, deadline: job.Deadline}
	if job.Limit == 0 {
		return t, nil
	}
	t.end = job.Deadline.Add(slurm.Usable(job.Limit) - job.Limit)
	if !t.own {
		t.full = t.timeout()
	} else if err := slurm.CheckTimeout(t.full, job.Limit); err != nil {
		return t, err
	}
	if !t.holdsTrial() {
		return t, fmt.Errorf("starting took so long that the job's time limit of %v holds no trial", job.Limit)
	}
	return t, nil
}

func (t timeLeft) holdsTrial() bool {
	switch {
	case t.end.IsZero():
		return true
	case t.own && t.longest == 0: // starting has used some of the time that is set aside for it
		return t.full <= time.Until(t.deadline)
	case t.own:
		return t.full <= time.Until(t.end)
	}
	return time.Until(t.end) > max(min(t.longest*3/2, t.full), time.Second)
}

// timeout is that of a trial which starts now.
func (t timeLeft) timeout() time.Duration {
	if t.own || t.end.IsZero() {
		return t.full
	}
	return min(t.full, time.Until(t.end).Round(time.Second))
}

// isFair reports whether a trial that has run out of that timeout had about as much as any job would give it.
func (t timeLeft) isFair(timeout time.Duration) bool { return timeout >= t.full*9/10 }
