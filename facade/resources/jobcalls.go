package resources

import (
	"context"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/engine"
	"glados-agent/internal/state"
)

var errNoJob = tools.Fail(tools.NotFound, "you have no job with this job_id")

func (s *Jobs) own(c *facade.Call, id string) (Job, error) {
	job, _ := s.get(id)
	if job.Agent != c.Agent {
		return job, errNoJob
	}
	c.IDs = job.ids()
	return job, nil
}

// show serves get_job. It wakes at the fixed moments and at cancellations, never at a job's real end.
func (s *Jobs) show(ctx context.Context, c *facade.Call, args *jobArgs) (JobStatus, error) {
	if _, err := s.own(c, args.JobID); err != nil {
		return JobStatus{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, facade.Wait(args.WaitSeconds))
	defer cancel()
	for {
		s.mu.Lock()
		cancelled := s.cancelled
		s.mu.Unlock()
		now, job := s.getNow(args.JobID)
		if status := job.status(now); status != Running || ctx.Err() != nil {
			if status == Completed {
				s.storeShown(job.ID)
			}
			return JobStatus{job.ID, status}, nil
		}
		select {
		case <-time.After(engine.NextMoment(job.Started, now).Sub(now)):
		case <-cancelled:
		case <-ctx.Done():
		}
	}
}

// planCancel serves cancel_job. A job that is shown as running is cancelled, even if it has really ended.
func (s *Jobs) planCancel(_ context.Context, c *facade.Call, args *jobArgs) (p facade.Plan[JobStatus], err error) {
	job, err := s.own(c, args.JobID)
	if err != nil || job.Cancelled {
		return facade.Replay(JobStatus{job.ID, Cancelled}), err
	}
	p.Terms = facade.Terms{Needs: []policy.Capability{policy.Run}, Summary: "cancel the job: " + job.Title(), Described: true}
	p.Begin = func() ([]state.Change, error) {
		return s.cancellations(func(other Job) bool { return other.ID == job.ID }), nil
	}
	p.Act = func() (JobStatus, error) {
		s.stopCancelled()
		return JobStatus{job.ID, s.status(job.ID)}, nil
	}
	return p, nil
}

// Cancel stops a job.
func (s *Jobs) Cancel(id string) error {
	job, _ := s.get(id)
	return s.host.Change(facade.Action{Name: CancelJob, IDs: job.ids(), Restricts: true}, func() error {
		return s.cancel(func(other Job) bool { return other.ID == id })
	})
}

func (s *Jobs) cancel(match func(Job) bool) error {
	defer s.stopCancelled()
	return s.host.DB.Commit(s.cancellations(match)...)
}

// stopOutdated cancels the jobs whose resource the policy no longer has.
func (s *Jobs) stopOutdated() {
	_ = s.cancel(func(job Job) bool { // if it cannot be stored, the runner still checks the version before each act
		_, err := s.runner.catalog.current(job.Resource, job.Version)
		return err != nil
	})
}

func (s *Jobs) revoke(match func(agent string) bool) []state.Change {
	s.stop(func(job Job) bool { return match(job.Agent) })
	return s.cancellations(func(job Job) bool { return match(job.Agent) })
}

// cancellations returns the changes that cancel those of the matching jobs that are shown as running.
func (s *Jobs) cancellations(match func(Job) bool) (changes []state.Change) {
	for job := range s.rows.All() {
		if s.status(job.ID) == Running && match(job) {
			job.Cancelled = true
			changes = append(changes, s.rows.Put(job.ID, job))
		}
	}
	return changes
}

func (s *Jobs) stopCancelled() { s.stop(func(job Job) bool { return job.Cancelled }) }

// stop tells the matching jobs to end, and wakes the calls that wait.
func (s *Jobs) stop(match func(Job) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, r := range s.live {
		if job, _ := s.rows.Get(id); match(job) && !isClosed(r.stop) {
			close(r.stop)
		}
	}
	close(s.cancelled)
	s.cancelled = make(chan struct{})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
