package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"time"
)

// closeGrace is how long a supervisor gets to clear up before it is killed.
const closeGrace = 700 * time.Millisecond

// noNamespaces is set once this machine has refused them.
var noNamespaces atomic.Bool

// Runner runs trials, one at a time.
type Runner struct {
	cmd                *exec.Cmd
	pipe               io.Closer
	requests           *gob.Encoder
	replies            *gob.Decoder
	namespaces, scoped bool
	closed             bool
}

// Start starts a supervisor for trials whose folders lie under home.
func Start(limits Limits, home string) (*Runner, error) {
	r, err := startBest(setup{Limits: limits, Home: home, GPUs: findGPUs()})
	if err != nil {
		return nil, err
	}
	r.scoped = enterScope(r.cmd.Process.Pid, limits)
	return r, nil
}

// startBest starts a supervisor with namespaces, or without if the machine refuses them.
func startBest(s setup) (*Runner, error) {
	if !mainCalled.Load() {
		return nil, errors.New("this program cannot run trials: it does not call sandbox.Main")
	}
	s.UID, s.GID, s.Namespaces = os.Getuid(), os.Getgid(), hasNamespaces && !noNamespaces.Load()
	s.Landlock = kernelLandlock()
	r, err := start(s)
	if err != nil && s.Namespaces {
		s.Namespaces = false
		r, err = start(s)
		noNamespaces.Store(err == nil)
	}
	if err != nil {
		return nil, fmt.Errorf("starting a trial supervisor: %w", err)
	}
	return r, nil
}

func start(s setup) (*Runner, error) {
	cmd, err := supervisorCommand(s.Namespaces)
	if err != nil {
		return nil, err
	}
	cmd.Args, cmd.Env, cmd.Dir = []string{supervisorName}, []string{"GOMAXPROCS=2"}, "/"
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	r := &Runner{cmd: cmd, pipe: in, requests: gob.NewEncoder(in), replies: gob.NewDecoder(out), namespaces: s.Namespaces}
	var ready reply
	if err = r.requests.Encode(s); err == nil {
		err = r.replies.Decode(&ready)
	}
	if err = errors.Join(err, ready.err()); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Run runs a trial to its end, or kills it when ctx is done. An error is never
// the trial's doing, so the trial may be run again. Check Closed afterwards.
func (r *Runner) Run(ctx context.Context, t Trial) (Outcome, error) {
	return r.Observe(ctx, t, Observer{})
}

// Observe is Run with an observer.
func (r *Runner) Observe(ctx context.Context, t Trial, o Observer) (Outcome, error) {
	if err := r.requests.Encode(request{Trial: t, Live: o.Output != nil}); err != nil {
		r.Close()
		return Outcome{}, fmt.Errorf("reaching the trial supervisor: %w", err)
	}
	answer := make(chan reply, 1)
	go func() { answer <- r.await(o.Output) }()
	for {
		select {
		case <-ctx.Done():
			r.Close()
			<-answer
			return Outcome{}, ctx.Err()
		case <-o.Stop:
			o.Stop = nil
			_ = r.requests.Encode(request{Stop: true}) // if the supervisor has gone, the answer says so
		case got := <-answer:
			if got.Last {
				r.Close()
			}
			return got.Outcome, got.err()
		}
	}
}

// await passes on a trial's output until its last reply.
func (r *Runner) await(output func(Stream, []byte)) reply {
	for {
		var got reply
		if r.replies.Decode(&got) != nil {
			return reply{Outcome: Outcome{Ending: Lost}, Last: true}
		}
		if len(got.Printed) == 0 {
			return got
		}
		output(got.Stream, got.Printed)
	}
}

// Closed reports whether the supervisor has gone, so that a new Runner is needed.
func (r *Runner) Closed() bool { return r.closed }

// Close ends the supervisor, and returns when it and its trial are dead.
func (r *Runner) Close() {
	if r.closed {
		return
	}
	r.closed = true
	_ = r.pipe.Close()
	timer := time.AfterFunc(closeGrace, func() {
		killDescendants(r.cmd.Process.Pid)
		_ = r.cmd.Process.Kill()
	})
	defer timer.Stop()
	if r.cmd.Wait() != nil && !r.namespaces {
		killDescendants(r.cmd.Process.Pid) // it died before it could kill them
	}
}
