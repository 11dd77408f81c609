package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/tree"
)

// maxIdle is how long a job waits for a search to choose another trial.
const maxIdle = time.Minute

// errFenced ends a worker whose attempt the broker has given up, since it would give up the next one too.
var errFenced = errors.New("fenced")

// batchWorker is a Slurm job's side of an exchange. It runs one trial at a time.
type batchWorker struct {
	job      *slurm.Allocation
	exchange exchange
	try      bool
	work     *workspace
	place    place
	time     timeLeft
	listed   []ticket       // as the queue was last seen
	resumed  chan os.Signal // Slurm sends SIGCONT just before it ends a job
}

// WorkOnSlurm is the body of slurm.WorkerCommand: it takes a run's trials until none is left. ctx must end at SIGTERM.
func WorkOnSlurm(ctx context.Context, args []string) error {
	if len(args) == 2 && args[0] == wipeArgument {
		lockScratch(args[1]).close()
		return nil
	}
	return slurm.Work(ctx, args, func(job *slurm.Allocation) (busy bool, err error) {
		w := &batchWorker{job: job, exchange: newExchange(job.Run, job.Key), resumed: make(chan os.Signal, 1)}
		signal.Notify(w.resumed, syscall.SIGCONT)
		defer signal.Stop(w.resumed)
		busy, err = w.serve(ctx)
		if _, isFault := errors.AsType[fault](err); isFault {
			err = slurm.Refusal(err.Error())
		}
		return busy, err
	})
}

func (w *batchWorker) serve(ctx context.Context) (busy bool, err error) {
	var o order
	var job Job
	var bundle io.Closer
	err = slurm.Await(ctx, func() (err error) {
		if !w.job.AskedToLeave() {
			o, job, bundle, err = w.exchange.openOrder()
		}
		return err
	})
	if bundle == nil {
		return false, err
	}
	defer bundle.Close()
	allotted, err := w.prepare(o, job)
	if err != nil {
		return false, err
	}
	room, err := openScratch()
	if err != nil {
		return false, err
	}
	defer room.wipeIfKilled()()
	defer room.close()
	if w.work, err = room.openWorkspace(o.Home, job, o.Interpreter); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, w.work.close()) }()
	w.place = place{&worker{home: string(room.dir)}, allotted, newSharedDisk()}
	defer w.place.worker.close()
	if w.time, err = newTimeLeft(job.Experiment, w.job); err != nil {
		return false, err
	}
	for {
		t, ok, err := w.take(ctx)
		if ok {
			busy, err = true, w.run(ctx, t)
		}
		if errors.Is(err, errFenced) {
			return busy, nil
		} else if !ok || err != nil {
			return busy, err
		}
	}
}

// prepare checks that this node can run the order, and returns what each trial gets of it.
func (w *batchWorker) prepare(o order, job Job) (allotment, error) {
	w.try = o.Try
	for name, value := range o.Env {
		if err := os.Setenv(name, value); err != nil {
			return allotment{}, err
		}
	}
	for _, path := range append(job.Access.folders(), cmp.Or(o.Interpreter.Path, "/")) {
		if !tree.Exists(path) {
			return allotment{}, fault{fmt.Errorf("the node %s has no %s; keep the interpreter and the data on a shared file system", w.job.Node, path)}
		}
	}
	node, d := thisMachine(), demandOf(job.Experiment)
	if err := node.check(demand{gpus: d.gpus}); err != nil {
		return allotment{}, err
	}
	node.cores = w.job.CPUs
	return node.allot(demand{cpus: d.cpus, gpus: d.gpus, ownGPUs: d.ownGPUs}, 1, nil), nil
}

// take returns false when the job should end.
func (w *batchWorker) take(ctx context.Context) (t ticket, ok bool, err error) {
	for since := time.Now(); ctx.Err() == nil && w.time.holdsTrial() && !w.job.AskedToLeave(); {
		if t, ok := w.claim(); ok {
			return t, true, nil
		}
		var drained bool
		if w.listed, drained, err = listTickets(w.exchange.queue()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return t, false, err
		}
		if t, ok := w.claim(); ok {
			return t, true, nil
		}
		if drained || err != nil && w.time.longest > 0 || time.Since(since) > maxIdle {
			break
		}
		_ = slurm.Pause(ctx, since, nil)
	}
	return t, false, nil
}

// claim takes the first listed ticket that no other worker has.
func (w *batchWorker) claim() (ticket, bool) {
	for len(w.listed) > 0 {
		queued, mine := w.listed[0], w.listed[0]
		w.listed, mine.worker = w.listed[1:], w.job.Worker
		// NFS can report a failure for a rename that it has done.
		if os.Rename(w.exchange.path(queued), w.exchange.path(mine)) == nil || tree.Exists(w.exchange.path(mine)) {
			return mine, true
		}
	}
	return ticket{}, false
}

// run appends the attempt to its ticket. After an error, and when Slurm ends the job, the trial is given back.
func (w *batchWorker) run(ctx context.Context, t ticket) error {
	opened, err := w.exchange.open(t, os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		return errFenced
	} else if err != nil {
		return err
	}
	file := &spoolWriter{spool: opened}
	var end ending
	if err = slurm.Await(ctx, func() (err error) { t.task, file.size, err = opened.readTask(); return err }); err != nil {
		return errors.Join(err, opened.file.Close())
	}
	if end, err = w.attempt(ctx, t, file); w.fenced(t) {
		_, _ = file.close()
		return errFenced
	}
	content, endErr := json.Marshal(end, recordOptions)
	if endErr == nil {
		_, endErr = file.append(kindEnd, content)
	}
	_, closeErr := file.close()
	if w.fenced(t) {
		return err // the broker has read its end already
	}
	return cmp.Or(err, endErr, closeErr)
}

func (w *batchWorker) fenced(t ticket) bool {
	_, err := os.Stat(w.exchange.path(t))
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE)
}

func (w *batchWorker) attempt(ctx context.Context, t ticket, file *spoolWriter) (ending, error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	began, m := time.Now(), w.work.manifest
	if _, err := file.append(kindBegan, strconv.AppendInt(nil, began.UnixMilli(), 10)); err != nil {
		return ending{}, err
	}
	stop := make(chan struct{})
	go w.obey(ctx, t, stop, giveUp)
	run := trial{workspace: w.work, n: t.trial, observer: sandbox.Observer{Stop: stop, Output: func(stream sandbox.Stream, text []byte) {
		_, _ = file.append(kindOutput+byte(stream), text) // the record has all of the output, or fails
	}}}
	if w.try {
		run.values = m.Trial(0)
	} else {
		run.values = t.task.values(m)
	}
	m.Timeout = w.time.timeout()
	rec, err := run.run(ctx, w.place, file)
	// A program may catch the SIGTERM that ends the job, and exit as if it had finished.
	select {
	case <-w.resumed:
		sleep(ctx, shutdownGrace)
	default:
	}
	w.time.longest = max(w.time.longest, time.Since(began))
	if err = cmp.Or(err, ctx.Err()); err != nil || rec.Status == statusTimedOut && !w.time.isFair(m.Timeout) {
		return ending{}, err
	}
	rec.Started, rec.Ended = began.UnixMilli(), time.Now().UnixMilli()
	if w.try {
		return ending{&rec, run.remedy(rec), w.job.Node, sandbox.Describe()}, nil
	}
	return ending{Record: &rec}, nil
}

// obey closes stop if the broker stops the attempt, and gives it up if the broker fences it.
func (w *batchWorker) obey(ctx context.Context, t ticket, stop chan struct{}, giveUp func()) {
	for since := time.Now(); slurm.Pause(ctx, since, nil) == nil; {
		if w.fenced(t) {
			giveUp()
		} else if !isClosed(stop) && w.exchange.stopped(t.attemptID) {
			close(stop)
		}
	}
}
