package resources

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/work"
	"glados-agent/internal/engine"
	"glados-agent/internal/state"
)

// Jobs is the journal of jobs. Its exported methods are the operator's.
type Jobs struct {
	host    *facade.Host
	runner  *runner
	rows    state.Table[Job]
	ends    state.Table[End]
	outputs *state.Blobs // by job, for as long as its artifact is held
	left    []Job        // those that the last broker showed as running

	mu        sync.Mutex // never held across I/O, so that no reply waits on a job's real end
	live      map[string]*run
	stored    []string      // the ids in outputs
	cancelled chan struct{} // closed, and replaced, when a job is cancelled
}

// run is a job until its end is stored.
type run struct {
	stop   chan struct{}
	ended  chan struct{}
	end    End
	output []byte
}

func openJobs(host *facade.Host, catalog *Catalog, files *files) (s *Jobs, err error) {
	s = &Jobs{host: host, live: map[string]*run{}, cancelled: make(chan struct{})}
	s.runner = &runner{host: host, catalog: catalog, files: files, programs: engine.Programs{Home: host.Home}}
	if s.outputs, err = state.OpenBlobs(host.Home.Sealed(), "jobs", host.Vault); err != nil {
		return nil, err
	}
	if err := errors.Join(s.rows.Open(host.DB, "jobs"), s.ends.Open(host.DB, "job_ends")); err != nil {
		return nil, err
	}
	for row := range s.rows.All() {
		if job, _ := s.get(row.ID); job.End.At.IsZero() || job.End.Unshown {
			s.left = append(s.left, job)
		}
	}
	if host.Damaged() {
		return s, nil
	}
	for a := range host.Held() {
		s.stored = append(s.stored, a.Origin.ID)
	}
	return s, s.outputs.RemoveOrphans(func(id string) bool { return slices.Contains(s.stored, id) })
}

// getNow returns a job with the time at which it stood so.
func (s *Jobs) getNow(id string) (time.Time, Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	job, _ := s.rows.Get(id)
	if r := s.live[id]; r != nil {
		job.End = r.end
	} else {
		job.End, _ = s.ends.Get(id)
	}
	return s.host.Now(), job
}

func (s *Jobs) get(id string) (Job, bool) {
	_, job := s.getNow(id)
	return job, job.ID != ""
}

func (s *Jobs) status(id string) Status {
	now, job := s.getNow(id)
	return job.status(now)
}

// Recent returns the last n jobs as they really stand, newest first.
func (s *Jobs) Recent(n int) (jobs []Job) {
	for row := range s.rows.Newest() {
		if len(jobs) == n {
			break
		}
		job, _ := s.get(row.ID)
		jobs = append(jobs, job)
	}
	return jobs
}

// Running lists the jobs whose end is not stored yet, oldest first.
func (s *Jobs) Running() (jobs []Job) {
	for row := range s.rows.All() {
		if s.liveRun(row.ID) != nil {
			jobs = append(jobs, row)
		}
	}
	return jobs
}

func (s *Jobs) register(id string) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live[id] = &run{stop: make(chan struct{}), ended: make(chan struct{})}
	return s.live[id]
}

// withdraw takes back a job that never began.
func (s *Jobs) withdraw(id string) error {
	defer s.forget(id)
	return s.host.DB.Commit(s.rows.Delete(id))
}

func (s *Jobs) forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.live, id)
}

// run does the job, hands its output to the gate, stores both, and stays until agents may know of the end.
func (s *Jobs) run(ctx context.Context, job Job, r *run) {
	shownAt := s.finish(ctx, job, r)
	for ctx.Err() == nil && s.host.Now().Before(shownAt) {
		work.Sleep(ctx, shownAt.Sub(s.host.Now()))
	}
	s.storeShown(job.ID)
}

func (s *Jobs) finish(ctx context.Context, job Job, r *run) (shownAt time.Time) {
	s.host.Changed()
	end, output := s.runner.do(ctx, job, r.stop, func() bool {
		row, _ := s.rows.Get(job.ID)
		return row.ID != "" && !row.Cancelled
	})
	s.mu.Lock()
	end.At, end.Unshown = s.host.Now(), true
	r.end, r.output = end, output
	s.mu.Unlock()
	close(r.ended)
	s.host.Changed()

	err := s.outputs.Write(job.ID, func(w io.Writer) error {
		_, err := w.Write(output)
		return err
	})
	if errors.Join(err, s.host.DB.Commit(s.ends.Put(job.ID, end))) == nil { // otherwise memory serves, until the broker stops
		s.forget(job.ID)
	}
	s.dropOutputs(job.ID)
	job.End = end
	return job.shownAt()
}

// storeShown keeps an end that agents may know of from becoming unknown at the next start.
func (s *Jobs) storeShown(id string) {
	now, job := s.getNow(id)
	if end, stored := s.ends.Get(id); stored && end.Unshown && job.endShown(now) {
		end.Unshown = false
		_ = s.host.DB.Commit(s.ends.Put(id, end)) // unknown is then the cautious answer
	}
}

// dropOutputs notes one more stored output, and removes those that the operator has decided on.
func (s *Jobs) dropOutputs(added string) {
	s.mu.Lock()
	ids := append([]string{added}, s.stored...)
	s.stored = nil
	s.mu.Unlock()
	ids = slices.DeleteFunc(ids, func(id string) bool { return !s.host.Holds("", id) && s.outputs.Remove(id) == nil })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stored = append(s.stored, ids...)
}

func (s *Jobs) liveRun(id string) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live[id]
}

// awaitEnd returns as soon as the job has really ended, so an agent must never wait on it.
func (s *Jobs) awaitEnd(ctx context.Context, id string) {
	if r := s.liveRun(id); r != nil {
		select {
		case <-r.ended:
		case <-ctx.Done():
		}
	}
}

func (s *Jobs) output(ctx context.Context, id string) (io.ReadCloser, error) {
	if r := s.liveRun(id); r != nil {
		if s.awaitEnd(ctx, id); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return io.NopCloser(bytes.NewReader(r.output)), nil
	}
	blob, err := s.outputs.Open(id)
	if job, _ := s.get(id); err != nil && job.End.Interrupted {
		return io.NopCloser(strings.NewReader(s.runner.reconcile(ctx, job))), nil
	}
	return blob, err
}

// resume marks as unknown the jobs that the last broker showed as running, and forgets old ones.
// One that had really ended keeps its outcome for the operator.
func (s *Jobs) resume() error {
	for ; len(s.left) > 0; s.left = s.left[1:] {
		job := s.left[0]
		end := cmp.Or(job.End, interrupted)
		end.At, end.Unshown, end.Interrupted = cmp.Or(end.At, s.host.Now()), false, true
		// It takes something away, and so goes ahead even while the log is down: the job would hold its resource for ever.
		action := facade.Action{Name: "settle_job", Detail: "unknown", Agent: facade.BrokerName, IDs: job.ids(), Restricts: true}
		if err := s.host.Do(action, func() error { return s.host.DB.Commit(s.ends.Put(job.ID, end)) }); err != nil {
			return err
		}
	}
	var old []state.Change
	for row := range s.rows.All() {
		if end, ended := s.ends.Get(row.ID); ended && s.host.Now().Sub(end.At) > keptFor {
			old = append(old, s.rows.Delete(row.ID), s.ends.Delete(row.ID))
		}
	}
	return s.host.DB.Commit(old...)
}
