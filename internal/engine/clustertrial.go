package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/tree"
)

// maxKills is how often a trial may take its job down with it, before it counts as failed.
const maxKills = 3

// slurmTrial is a reservation on Slurm. It follows the trial's attempts until one gives a record.
type slurmTrial struct {
	*slurmExecutor
	attempt *attempt
	end     ending // of the last attempt
}

// start takes up the ticket that an earlier broker issued, if there is one.
func (s *slurmTrial) start(t task) (err error) {
	s.mu.Lock()
	s.attempt = s.attempts[t.Trial]
	s.mu.Unlock()
	if s.attempt == nil {
		s.attempt, err = s.issue(t, attemptID{})
	}
	return err
}

func (s *slurmTrial) release() {
	s.reserved.Add(-1)
	nudge(s.released)
}

func (s *slurmTrial) wait(ctx context.Context, files store, f follower) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(context.Cause(s.ctx)) })()
	task := s.attempt.task
	for killed := map[slurm.Worker]bool{}; ; {
		began := time.Now().UnixMilli()
		fate, err := s.follow(ctx, f)
		if err != nil {
			return err
		}
		if rec := s.end.Record; rec != nil {
			if err := s.exchange.copyFiles(ctx, s.attempt.ticket, rec, files); err != nil {
				return err
			}
			s.share.Succeeded()
			return s.count(task.mark(*rec), f)
		}
		if f.lost(); fate.Suspect {
			killed[s.attempt.worker] = true // one that outlives its job may take the trial again
		}
		if len(killed) == maxKills {
			cause := fmt.Sprintf("failed: its job was killed %d times while it ran, the last time as %s", maxKills, fate.Killed)
			s.end.Record = &record{Started: began, Ended: time.Now().UnixMilli(), Status: statusFailed, Cause: cause}
			return s.count(task.mark(*s.end.Record), f)
		}
		if s.attempt, err = s.issue(task, s.attempt.attemptID); err != nil {
			return err
		}
	}
}

// count removes the ticket only once the record is kept, so a crash in between loses nothing.
func (s *slurmTrial) count(rec record, f follower) error {
	err := f.ended(rec)
	if err == nil {
		s.replace(rec.Trial, nil)
	}
	return err
}

// follow returns when the attempt has ended, or will never be heard of again.
func (s *slurmTrial) follow(ctx context.Context, f follower) (fate slurm.Fate, err error) {
	s.end = ending{}
	defer close(s.attempt.read)
	if claimed, err := s.awaitWorker(ctx); !claimed {
		return fate, err
	}
	if s.attempt.before != nil {
		select {
		case <-s.attempt.before:
		case <-ctx.Done():
		}
	}
	t := s.attempt.ticket
	reader, stopped := ticketReader{exchange: s.exchange, ticket: t, began: f.began}, false
	for since, alive := time.Now(), time.Now(); ; {
		if fate = s.fate(t.worker); !fate.Ended { // before the file, which is then complete unless it lags
			alive = time.Now()
		}
		if reader.read(ctx, &s.end) {
			return slurm.Fate{}, nil
		}
		// A killed worker was most likely in this trial. One that ended by itself has finished it.
		if ctx.Err() == nil && (fate.Killed != "" || time.Since(alive) > slurm.Lag) {
			return fate, nil
		}
		stop := reader.observer.Stop
		if stopped {
			stop = nil
		}
		if err := slurm.Pause(ctx, since, stop); err != nil {
			return fate, err
		}
		if isClosed(stop) {
			if stopped, err = true, s.exchange.stop(t.attemptID); err != nil {
				return fate, err
			}
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// awaitWorker is false, with no error, if the ticket has vanished.
func (s *slurmTrial) awaitWorker(ctx context.Context) (claimed bool, _ error) {
	queued := s.exchange.path(ticket{attemptID: s.attempt.attemptID})
	for missing := false; ; {
		select {
		case <-s.attempt.claimed:
			return true, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(slurm.Lag):
		}
		if missing {
			return false, nil
		}
		missing = !tree.Exists(queued)
	}
}

// ticketReader reads a ticket that a worker may still be writing. A frame that does not open has not arrived yet.
type ticketReader struct {
	exchange exchange
	ticket   ticket
	began    func(unixMilli int64) sandbox.Observer // may be nil
	observer sandbox.Observer
	offset   int64
}

// read passes on the new frames, and reports whether the last has come. It opens the file anew, since only that makes NFS look again.
func (r *ticketReader) read(ctx context.Context, end *ending) bool {
	s, err := r.exchange.open(r.ticket, os.O_RDONLY)
	if err != nil {
		return false
	}
	defer s.file.Close()
	for ctx.Err() == nil {
		kind, content, next, err := s.frameAt(r.offset)
		if err != nil {
			return false
		}
		switch r.offset = next; {
		case kind == kindEnd:
			if json.Unmarshal(content, end, recordOptions) != nil {
				*end = ending{} // the trial is run again
			}
			return true
		case kind == kindBegan && r.began != nil:
			at, _ := strconv.ParseInt(string(content), 10, 64)
			r.observer = r.began(at)
		case (kind == kindOutput || kind == kindOutput+1) && r.observer.Output != nil:
			r.observer.Output(sandbox.Stream(kind-kindOutput), content)
		}
	}
	return false
}

// copyFiles moves the chunks that a ticket's record names into a store, and has the record name them there.
func (x exchange) copyFiles(ctx context.Context, t ticket, rec *record, files store) error {
	s, err := x.open(t, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer s.file.Close()
	lists := [][]int64{rec.Curves}
	for _, m := range rec.Members {
		lists = append(lists, m.Chunks)
	}
	for _, offsets := range lists {
		for i, offset := range offsets {
			chunk, err := s.frame(kindChunk, offset)
			if err == nil {
				offsets[i], err = files.append(kindChunk, chunk)
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// salvage keeps the trials that jobs have finished and nobody waits for, as at a cancel while no broker ran.
func (r *run) salvage(spool *spoolWriter, have []bool) {
	ctx, x := context.WithoutCancel(r.ctx), r.engine.cluster.exchange(r.row.ID)
	tickets, _ := x.recover(have) // the run ends all the same
	for _, t := range tickets {
		var end ending
		if reader := (ticketReader{exchange: x, ticket: t}); !t.taken() || !reader.read(ctx, &end) || end.Record == nil {
			continue
		}
		if x.copyFiles(ctx, t, end.Record, spool) == nil {
			_ = r.keep(spool, have, t.task.mark(*end.Record))
		}
	}
}
