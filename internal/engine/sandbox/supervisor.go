package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
)

// supervisorName is a supervisor's only argument. It differs from the
// program's name, so that killing the console by name leaves it to clear up.
const supervisorName = "glados-trial-supervisor"

var mainCalled atomic.Bool

// setup is the console's first message. Each later one is a request.
type setup struct {
	Limits     Limits
	Home       string
	Namespaces bool
	Landlock   landlock
	GPUs       []string
	Probe      bool // its programs get no folder to write in
	UID, GID   int  // as seen outside the namespaces
}

// request starts a trial, or stops the last one.
type request struct {
	Trial Trial
	Live  bool // its output is sent as it is printed
	Stop  bool
}

// reply answers the setup and each trial. One with Printed is only a piece of live output, and more follow.
type reply struct {
	Printed []byte
	Stream  Stream
	Outcome Outcome
	Error   string        // the sandbox's own failure
	Errno   syscall.Errno // behind Error, if any
	InSetup bool          // Error is a SetupError
	Last    bool          // the supervisor must be closed
}

func (r reply) err() error {
	if r.Error == "" {
		return nil
	}
	if r.InSetup {
		return SetupError{supervisorError{r.Error, r.Errno}}
	}
	return supervisorError{r.Error, r.Errno}
}

// SetupError means that a trial's folder could not be filled, so its program never started.
type SetupError struct{ supervisorError }

// supervisorError keeps the errno, so that the caller can recognize a full disk.
type supervisorError struct {
	text  string
	errno syscall.Errno
}

func (e supervisorError) Error() string { return e.text }
func (e supervisorError) Unwrap() error { return e.errno }

func failure(err error) reply {
	errno, _ := errors.AsType[syscall.Errno](err)
	return reply{Error: err.Error(), Errno: errno, Last: true}
}

// Main must be the first call of main and TestMain. In a supervisor it never returns.
func Main() {
	if len(os.Args) == 1 && os.Args[0] == supervisorName {
		supervise(gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout))
		os.Exit(0)
	}
	mainCalled.Store(true)
}

func supervise(requests *gob.Decoder, replies *gob.Encoder) {
	var s setup
	if requests.Decode(&s) != nil {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	closeInheritedOnExec()
	iso, err := newIsolation(s)
	if err != nil {
		_ = replies.Encode(failure(err))
		return
	}
	jobs := make(chan job)
	go func() {
		defer stop() // the console has gone
		receive(requests, jobs)
	}()
	var sending sync.Mutex
	live := func(stream Stream, text []byte) {
		sending.Lock()
		defer sending.Unlock()
		_ = replies.Encode(reply{Printed: text, Stream: stream}) // if the console has gone, ctx ends
	}
	for answer := (reply{}); ctx.Err() == nil && replies.Encode(answer) == nil && !answer.Last; {
		select {
		case <-ctx.Done():
		case j := <-jobs:
			observer := Observer{Stop: j.stop}
			if j.Live {
				observer.Output = live
			}
			answer = runTrial(ctx, iso, s.Limits, j.Trial, observer)
		}
	}
}

// job is a request to start a trial.
type job struct {
	request
	stop chan struct{}
}

// receive returns when the console's pipe closes.
func receive(requests *gob.Decoder, jobs chan<- job) {
	var stop chan struct{}
	for {
		var r request
		switch {
		case requests.Decode(&r) != nil:
			return
		case r.Stop:
			close(stop) // it comes at most once for a trial
		default:
			stop = make(chan struct{})
			jobs <- job{r, stop}
		}
	}
}

// closeInheritedOnExec keeps trials from inheriting the files that the operator's shell left open in the console.
func closeInheritedOnExec() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil {
			syscall.CloseOnExec(fd)
		}
	}
}

// setLimit lowers a resource limit for good. Trials inherit it.
func setLimit(resource int, value int64) error {
	var old syscall.Rlimit
	if err := syscall.Getrlimit(resource, &old); err != nil {
		return err
	}
	lowest := min(uint64(value), old.Cur)
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: lowest, Max: lowest})
}

// limitFiles forbids core files, and files larger than the whole folder may be.
func limitFiles(l Limits) error {
	return errors.Join(setLimit(syscall.RLIMIT_CORE, 0), setLimit(syscall.RLIMIT_FSIZE, max(l.Disk, l.Output)+1))
}
