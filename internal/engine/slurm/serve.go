package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	// askEvery is the least time between two calls of squeue.
	askEvery = 30 * time.Second
	// settleTime is what the scheduler gets to look at a new job before it is first asked about it.
	settleTime = 4 * time.Second
	// exitTime is about how long a job outlasts its worker's last word, or scancel.
	exitTime = time.Second
)

// server is the one goroutine that submits and lists jobs, so a listing never misses a job that is being submitted.
type server struct {
	*Cluster
	nextAsk    time.Time
	nextCancel time.Time
	nextCheck  time.Time // see confirmEnd
	active     time.Time // when anything last changed
}

// Serve keeps the jobs until ctx is done. They go on after that.
func (c *Cluster) Serve(ctx context.Context) {
	s := server{Cluster: c, active: time.Now()}
	if info, err := os.Stat(c.folder.asked()); err == nil {
		s.nextAsk = time.Now().Add(min(time.Until(info.ModTime()), 0) + askEvery)
	}
	for ctx.Err() == nil {
		s.readNotes()
		s.ask(ctx)
		s.cancelUnwanted(ctx)
		for s.confirmEnd(ctx) {
			s.submitNext(ctx)
		}
		for ctx.Err() == nil && s.submitNext(ctx) {
			s.readNotes()
		}
		if s.idle() {
			select {
			case <-c.wake:
			case <-ctx.Done():
			}
		} else {
			_ = Pause(ctx, s.active.Add(-time.Second), c.wake)
		}
	}
}

func (s *server) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.existing() == 0 && !slices.ContainsFunc(s.shares, func(share *Share) bool { return share.waiting })
}

// change runs f under the lock, and tells of it.
func (s *server) change(f func()) {
	s.mu.Lock()
	f()
	s.mu.Unlock()
	s.active = time.Now()
	s.onChange()
}

// readNotes learns from files what squeue would tell only later.
func (s *server) readNotes() {
	for _, j := range s.pick(func(j *job) bool { return j.ending.IsZero() }) {
		if n, ok := s.folder.readNote(j.name, s.keyOf(j.run)); ok && n != j.noted && n.Restarts >= j.restarts {
			s.change(func() { s.takeNote(j, n) })
		}
	}
}

func (s *server) takeNote(j *job, n note) {
	j.noted, j.id, j.node, j.restarts, j.state = n, n.ID, n.Node, n.Restarts, "RUNNING"
	if !n.Ended {
		return
	}
	j.ending = time.Now()
	switch share := s.share(j.run); {
	case n.Refusal:
		share.fail(Refusal(n.Error))
	case n.Error != "":
		share.fail(fmt.Errorf("job %s on %s failed: %s", n.ID, n.Node, n.Error))
	case n.Idle && !j.leaving:
		share.fail(nil) // work that no job can see must not have jobs submitted without end
	}
}

// ask makes the one call of squeue, if it is due.
func (s *server) ask(ctx context.Context) {
	jobs := s.pick(func(*job) bool { return true })
	if len(jobs) == 0 || time.Now().Before(s.nextAsk) {
		return
	}
	var names []string
	for _, j := range jobs {
		names = append(names, j.name)
	}
	_ = os.WriteFile(s.folder.asked(), []byte{'\n'}, 0o600) // for the next broker
	listed, err := list(ctx, names)
	s.nextAsk = time.Now().Add(askEvery)
	if s.change(func() { s.unreachable = wrap("Slurm does not answer", err) }); err != nil {
		return
	}
	s.readNotes() // a job that has just ended may have said why
	for _, j := range jobs {
		if now, ok := listed[j.name]; ok {
			s.update(ctx, j, now)
		} else if j.id != "" || j.missed {
			s.update(ctx, j, status{id: j.id, state: forgotten})
		} else {
			j.missed = true // a controller that was stuck may answer before it reads a submission
		}
	}
}

// confirmEnd asks about a job that is ending, if a run waits for its place, and reports whether that place is now free.
// While the job lasts, the waits double until they are those of squeue.
func (s *server) confirmEnd(ctx context.Context) bool {
	s.mu.Lock()
	needed := s.existing() == s.config.Jobs && slices.ContainsFunc(s.shares, (*Share).lacksJob)
	var first *job
	var since time.Duration
	for _, j := range s.jobs {
		if !j.over && !j.ending.IsZero() && time.Since(j.ending) > max(since, exitTime) {
			first, since = j, time.Since(j.ending)
		}
	}
	s.mu.Unlock()
	if !needed || first == nil || time.Now().Before(s.nextCheck) {
		return false
	}
	now, err := inspect(ctx, "scontrol", first.id)
	if err == nil && now.ended() {
		s.update(ctx, first, now)
		return true
	}
	s.nextCheck = time.Now().Add(min(since, askEvery))
	return false
}

func wrap(step string, err error) error {
	if err == nil || IsRefusal(err) {
		return err
	}
	return fmt.Errorf("%s: %w", step, err)
}

// update takes what the controller says of a job.
func (s *server) update(ctx context.Context, j *job, now status) {
	refusal := now.hopeless(ctx)
	s.change(func() {
		share := s.share(j.run)
		if j.id == "" && now.id != "" && share != nil {
			share.trouble = nil // sbatch failed, and the job is there all the same
		}
		if now.restarts > j.restarts {
			j.ending, j.noted = time.Time{}, note{} // it was requeued
		}
		if started := j.noted.ID != "" && j.restarts >= now.restarts; now.state != "PENDING" || !started {
			j.status = now
		}
		if share != nil && refusal == nil {
			refusal = CheckTimeout(share.timeout, now.limit)
		}
		switch {
		case j.over:
		case now.ended():
			if j.ending.IsZero() && !slices.Contains([]string{"COMPLETED", "CANCELLED", "PREEMPTED", forgotten}, now.state) {
				share.fail(errors.New(now.failure()))
			}
			s.end(j)
		case refusal != nil && !j.unwanted:
			share.fail(refusal)
			j.unwanted = true
		}
	})
}

func (s *server) cancelUnwanted(ctx context.Context) {
	if jobs := s.pick(func(j *job) bool { return j.unwanted && j.ending.IsZero() }); time.Now().After(s.nextCancel) && !s.cancel(ctx, jobs) {
		s.nextCancel = time.Now().Add(askEvery)
	}
}

// nextShare is the run that gets the next job: of those that lack one, the one with the fewest. If there is
// no place for it, a run that has two more than that is asked to give one up. It needs the lock.
func (s *server) nextShare() *Share {
	if len(s.shares) == 0 {
		return nil
	}
	byWorkers := slices.SortedStableFunc(slices.Values(s.shares), func(a, b *Share) int { return cmp.Compare(len(a.workers()), len(b.workers())) })
	i := slices.IndexFunc(byWorkers, (*Share).lacksJob)
	if i >= 0 && s.existing() < s.config.Jobs {
		return byWorkers[i]
	}
	most, working := byWorkers[len(byWorkers)-1].workers(), len(s.jobsWhere((*job).working))
	unfair := i >= 0 && working == s.config.Jobs && len(most) > len(byWorkers[i].workers())+1
	if len(most) > 0 && (unfair || working > s.config.Jobs) {
		last := most[len(most)-1]
		last.leaving, last.unwanted = true, last.state == "PENDING"
		s.folder.askToLeave(last.name)
	}
	return nil
}

// nextJob takes a place for a job, if any is needed and has one. From then on, Finish knows of it.
func (s *server) nextJob() (*job, *Share, []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	share := s.nextShare()
	if share == nil {
		return nil, nil, nil
	}
	if s.existing() == 0 && time.Until(s.nextAsk) < settleTime {
		s.nextAsk = time.Now().Add(settleTime)
	}
	j := &job{name: newName(share.run), run: share.run}
	s.jobs = append(s.jobs, j)
	return j, share, share.demand.over(s.config.Options)
}

// submitNext reports whether it tried to submit a job. After a failure the job keeps its place, until squeue shows that there is none.
func (s *server) submitNext(ctx context.Context) bool {
	j, share, options := s.nextJob()
	if j == nil {
		return false
	}
	program, err := s.folder.installProgram(len(s.pick(func(other *job) bool { return other != j })) > 0)
	if err == nil {
		err = s.folder.journal(j.name, "")
	}
	if err != nil {
		s.change(func() { share.fail(wrap("preparing a job", err)); s.end(j) })
		return true
	}
	id, err := submit(ctx, j.name, s.folder.scriptFor(j.name, program), s.keyOf(j.run), options)
	s.change(func() {
		if j.id, share.trouble = id, nil; err != nil {
			share.fail(wrap("sbatch failed", err))
		}
		if IsRefusal(err) {
			s.end(j)
		}
	})
	if id != "" {
		_ = s.folder.journal(j.name, id) // it only spares the next broker a wait
		if now, err := inspect(ctx, "scontrol", id); err == nil {
			s.update(ctx, j, now)
		}
	}
	return true
}
