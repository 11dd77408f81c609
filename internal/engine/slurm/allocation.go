package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"glados-agent/internal/tree"
	"glados-agent/keys"
)

// keyVar brings a job its run's key.
const keyVar = "GLADOS_RUN_KEY"

// Worker is one life of a job. A requeue begins another.
type Worker struct {
	Job      string // its name
	Restarts int
}

// Allocation is a job as it sees itself.
type Allocation struct {
	Worker
	Run  string      // its run's folder
	Key  keys.Secret // its run's, and no other's
	Node string
	CPUs int
	// Limit is its time limit, or 0 if it has none. Slurm ends it at Deadline.
	Limit    time.Duration
	Deadline time.Time

	folder Folder
	note   note
}

// Work is the body of WorkerCommand. It calls work, and tells the broker how that ended, unless Slurm is ending the job.
// work reports whether it found anything to do.
func Work(ctx context.Context, args []string, work func(*Allocation) (busy bool, err error)) error {
	key := keys.NewSecret(os.Getenv(keyVar))
	if len(args) != 3 || key.Empty() || runOf(args[1]) == "" {
		return errors.New("only a job that glados-agent has submitted uses this command")
	}
	folder, name, scontrol := Folder(args[0]), args[1], args[2]
	number := func(variable string) int { n, _ := strconv.Atoi(os.Getenv(variable)); return n }
	a := &Allocation{
		Worker: Worker{name, number("SLURM_RESTART_COUNT")}, Run: folder.Run(runOf(name)), Key: key,
		Node: os.Getenv("SLURMD_NODENAME"), CPUs: cmp.Or(number("SLURM_CPUS_PER_TASK"), number("SLURM_CPUS_ON_NODE"), 1), folder: folder,
	}
	a.note = note{ID: os.Getenv("SLURM_JOB_ID"), Node: a.Node, Restarts: a.Restarts}
	err := errors.Join(os.Unsetenv(keyVar), Await(ctx, func() error { return folder.writeNote(name, key, a.note) }))
	if err == nil {
		err = a.learnLimit(ctx, scontrol)
	}
	var busy bool
	if err == nil {
		busy, err = work(a)
	}
	if ctx.Err() != nil || a.givenUp() {
		return cmp.Or(ctx.Err(), err)
	}
	if a.note.Ended, a.note.Idle = true, !busy; err != nil {
		a.note.Error, a.note.Refusal = err.Error(), IsRefusal(err)
	}
	return errors.Join(err, folder.writeNote(name, key, a.note))
}

// learnLimit asks the controller, since Slurm tells a job its end only from version 23.02.
func (a *Allocation) learnLimit(ctx context.Context, scontrol string) error {
	start, _ := strconv.ParseInt(os.Getenv("SLURM_JOB_START_TIME"), 10, 64)
	if end, _ := strconv.ParseInt(os.Getenv("SLURM_JOB_END_TIME"), 10, 64); start > 0 && end > start {
		a.Limit, a.Deadline = time.Duration(end-start)*time.Second, time.Unix(end, 0)
		return nil
	}
	if !tree.Exists(scontrol) {
		scontrol = "/usr/bin/scontrol"
	}
	s, err := backoff.Retry(ctx, func() (status, error) { return inspect(ctx, scontrol, a.note.ID) },
		backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Second)), backoff.WithMaxTries(12))
	if err != nil {
		return fmt.Errorf("asking for the job's time limit: %w", err)
	}
	a.Limit, a.Deadline = s.limit, time.Now().Add(s.limit-s.elapsed)
	return nil
}

// AskedToLeave reports whether the job should take no more work.
func (a *Allocation) AskedToLeave() bool {
	return tree.Exists(a.folder.job(a.Job)+leaveSuffix) || a.givenUp()
}

// givenUp reports whether this worker has outlived its job, as on a node that was cut off: its note has been removed or replaced.
func (a *Allocation) givenUp() bool {
	n, ok := a.folder.readNote(a.Job, a.Key)
	return n.Restarts > a.Restarts || !ok && !tree.Exists(a.folder.job(a.Job)+noteSuffix)
}

// Usable is how much of a time limit a worker may spend on trials. The rest is for starting, and for sealing results.
func Usable(limit time.Duration) time.Duration { return limit - min(limit/10, 5*time.Minute) }

// CheckTimeout returns a Refusal if no job with that limit can hold a trial.
func CheckTimeout(timeout, limit time.Duration) error {
	if limit == 0 || timeout <= Usable(limit) {
		return nil
	}
	return Refusal(fmt.Sprintf("a trial's timeout of %s does not fit in the job's time limit of %s, which leaves a trial %s; "+
		"lower the timeout, or raise --time in the policy's slurm options", short(timeout), short(limit), short(Usable(limit))))
}

// short leaves out the zeros at the end of 1h0m0s.
func short(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Pause waits before the next look at something that has been awaited since then. The wait is a twentieth
// of that time, so that short work is noticed soon and long work costs the file system little. It ends early at wake, which may be nil.
func Pause(ctx context.Context, since time.Time, wake <-chan struct{}) error {
	const least, most = 20 * time.Millisecond, 2 * time.Second
	select {
	case <-time.After(min(max(time.Since(since)/20, least), most)):
	case <-wake:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Await calls try until it succeeds, for as long as a file may lag.
func Await(ctx context.Context, try func() error) error {
	for since := time.Now(); ; {
		err := try()
		if err == nil || time.Since(since) > Lag || Pause(ctx, since.Add(-time.Second), nil) != nil {
			return err
		}
	}
}
