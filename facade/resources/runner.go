package resources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"

	"glados-agent/facade"
	"glados-agent/facade/work"
	"glados-agent/internal/engine"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/panics"
	"glados-agent/keys"
)

var (
	interrupted  = End{Words: "the outcome is unknown: the broker stopped meanwhile, and the job was not repeated", Failed: true, Interrupted: true}
	errCancelled = errors.New("cancelled")
)

// runner does what a job asks.
type runner struct {
	host     *facade.Host
	catalog  *Catalog
	files    *files
	programs engine.Programs
	holding  work.KeyedMutex // by target; a cancelled job has it until it is really over
}

// do returns the job's end and its output, whose last line says that end. wanted reports whether the journal still has the job as running.
func (x *runner) do(ctx context.Context, job Job, stop <-chan struct{}, wanted func() bool) (End, []byte) {
	// proceed is asked right before each effect, so that a job which has lost its hold has none.
	proceed := func() error {
		if isClosed(stop) || !wanted() {
			return errCancelled
		}
		_, outdated := x.catalog.current(job.Resource, job.Version)
		return cmp.Or(ctx.Err(), outdated)
	}
	out := new(transcript)
	end, err := panics.CatchResult(func() (End, error) {
		unlock, err := x.holding.Lock(ctx, job.Target)
		if err != nil {
			return End{}, err
		}
		defer unlock()
		r, err := x.catalog.current(job.Resource, job.Version)
		if err != nil {
			return End{}, err
		}
		if job.Action == actionRun {
			return x.command(ctx, r, job.arguments(r), out, stop, proceed)
		}
		return x.act(ctx, r, job.Action, out, proceed)
	})
	switch {
	case err != nil && ctx.Err() != nil:
		end = interrupted
	case errors.Is(err, errCancelled):
		end = End{Words: err.Error(), Failed: true}
	case err != nil:
		end = End{Words: "failed: " + err.Error(), Failed: true}
	}
	out.note(end.Words)
	return end, out.bytes()
}

func (x *runner) command(ctx context.Context, r Resource, argv []string, out *transcript, stop <-chan struct{}, proceed func() error) (_ End, err error) {
	p := engine.Program{Argv: argv, Folder: r.inFolder, Network: r.Network, Timeout: r.TimeLimit(), MaxOutput: maxOutput, Secrets: map[string]keys.Secret{}}
	for _, name := range r.Secrets {
		if p.Secrets[name], err = x.host.Secret(name); err != nil {
			return End{}, err
		}
	}
	if p.Folder != "" {
		if p.Hidden, err = x.files.private(ctx, p.Folder); err != nil {
			return End{}, err
		}
	}
	if err := proceed(); err != nil {
		return End{}, err
	}
	outcome, err := x.programs.Run(ctx, p, sandbox.Observer{Stop: stop, Output: func(_ sandbox.Stream, text []byte) { _, _ = out.Write(text) }})
	return End{Words: describe(outcome, r), Failed: outcome != sandbox.Outcome{}}, err
}

func describe(o sandbox.Outcome, r Resource) string {
	return map[sandbox.Ending]string{
		sandbox.Exited:     fmt.Sprint("exit code ", o.Code),
		sandbox.Signalled:  fmt.Sprint("killed by a signal: ", syscall.Signal(o.Code)),
		sandbox.NotStarted: fmt.Sprint("it could not be started: ", syscall.Errno(o.Code)),
		sandbox.Lost:       "its sandbox was killed",
		sandbox.Stopped:    errCancelled.Error(),
		sandbox.TimedOut:   fmt.Sprint("timed out after ", r.TimeLimit()),
		sandbox.OverMemory: "stopped: it used too much memory",
		sandbox.OverTasks:  "stopped: it started too many processes",
		sandbox.OverOutput: fmt.Sprintf("stopped: it printed more than %d MiB", maxOutput>>20),
		sandbox.OverDisk:   "stopped: it wrote too much",
	}[o.Ending]
}

func (x *runner) act(ctx context.Context, r Resource, action string, out *transcript, proceed func() error) (End, error) {
	limited, cancel := context.WithTimeout(ctx, r.TimeLimit())
	defer cancel()
	err := r.service().Act(limited, out, action, proceed)
	timedOut := err != nil && ctx.Err() == nil && limited.Err() != nil
	noteStatus(ctx, r, out)
	if timedOut {
		return End{Words: fmt.Sprint("the outcome is unknown: it had not ended after ", r.TimeLimit()), Failed: true}, nil
	}
	return End{Words: "done"}, err
}

func noteStatus(ctx context.Context, r Resource, out *transcript) {
	ctx, cancel := context.WithTimeout(ctx, daemonPatience)
	defer cancel()
	_ = r.service().Status(ctx, out) // the end says what went wrong
}

// reconcile stands for the output that a crash lost. For a unit or a project it has the status now.
func (x *runner) reconcile(ctx context.Context, job Job) string {
	out := new(transcript)
	if r, err := x.catalog.current(job.Resource, job.Version); err == nil && r.service() != nil {
		noteStatus(ctx, r, out)
	}
	out.note(job.End.Words)
	return string(out.bytes())
}
