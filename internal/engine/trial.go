package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/manifest"
)

// shutdownGrace is the wait before a trial that something else killed counts as
// failed. At a shutdown the console's signal comes next, and the trial is run again.
const shutdownGrace = time.Second

// trialStatus is a trial's mark in the results.
type trialStatus string

const (
	statusPassed   trialStatus = "passed"
	statusFailed   trialStatus = "failed"
	statusTimedOut trialStatus = "timed out"
)

// causeExit begins the cause of a trial that exited with an error by itself.
const causeExit = "it exited with code "

// record is what is kept of a trial: a stored format. Times are in Unix milliseconds.
type record struct {
	Trial    int64       `json:"trial"`
	Started  int64       `json:"started"`
	Ended    int64       `json:"ended"`
	Status   trialStatus `json:"status"`
	Cause    string      `json:"cause,omitzero"`  // of a failure: it follows "Trial#N " in the log
	Stderr   string      `json:"stderr,omitzero"` // the end of a failed trial's
	Warnings []string    `json:"warnings,omitzero"`
	Header   []string    `json:"header,omitzero"`
	Row      []string    `json:"row,omitzero"`
	Members  []member    `json:"members"`
}

// trial is the nth trial of a run.
type trial struct {
	*workspace
	n int64
}

func configName(m *manifest.Manifest, n int64) string {
	return fmt.Sprintf("%s/%d.%s", configFolder, n, string(m.Format))
}

func (t trial) folder() string { return filepath.Join(t.trials(), fmt.Sprint("trial", t.n)) }
func (t trial) config() string { return filepath.Join(t.trials(), configName(t.manifest, t.n)) }
func (t trial) stdout() string { return filepath.Join(t.dir, fmt.Sprint(t.n, ".out")) }
func (t trial) stderr() string { return filepath.Join(t.dir, fmt.Sprint(t.n, ".err")) }

// run runs the trial, seals its files and wipes them. A failed trial is a
// record, not an error: after an error the trial is still to be run.
func (t trial) run(ctx context.Context, slot *slot, spool *spoolWriter) (record, error) {
	defer t.clear()
	if err := errors.Join(t.mirror.create(t.folder()), os.WriteFile(t.config(), t.manifest.Trial(t.n).Config(), 0o600)); err != nil {
		return record{}, err
	}
	folder, err := os.OpenRoot(t.folder())
	if err != nil {
		return record{}, err
	}
	defer folder.Close()
	argv, env := t.interpreter.command(t.program(), "../"+configName(t.manifest, t.n), t.folder())
	outcome, err := slot.run(ctx, sandbox.Trial{
		Argv: argv, Env: env, Dir: t.folder(), Read: slices.Concat(t.readable, []string{t.config()}),
		Network: t.network, Timeout: t.manifest.Timeout, Stdout: t.stdout(), Stderr: t.stderr(),
	})
	if err != nil {
		return record{}, err
	}
	if killedFromOutside(outcome) {
		sleep(ctx, shutdownGrace)
	}
	rec := t.judge(ctx, outcome, folder)
	if rec.Status != statusPassed && ctx.Err() != nil {
		return record{}, ctx.Err()
	}
	err = t.collect(ctx, &rec, outcome, folder, spool)
	return rec, err
}

// clear removes the trial's files. The wipe of the whole workspace reports any that remain.
func (t trial) clear() {
	for _, path := range []string{t.folder(), t.config(), t.stdout(), t.stderr()} {
		_ = wipe(path)
	}
}

func killedFromOutside(o sandbox.Outcome) bool {
	return o.Ending == sandbox.Lost || o == sandbox.Outcome{Ending: sandbox.Signalled, Code: int(syscall.SIGTERM)}
}

// judge passes a trial that exited with 0 and left a result.
func (t trial) judge(ctx context.Context, outcome sandbox.Outcome, folder *os.Root) record {
	rec := record{Trial: t.n, Status: statusFailed}
	if outcome.Ending == sandbox.TimedOut {
		rec.Status, rec.Cause = statusTimedOut, fmt.Sprint("timed out after ", t.manifest.Timeout)
		return rec
	}
	if outcome != (sandbox.Outcome{Ending: sandbox.Exited}) {
		rec.Cause = "failed: " + t.explain(outcome)
		return rec
	}
	header, row, err := readResultFile(ctx, folder, t.manifest.TrialResult, t.manifest.ResultLine)
	if err != nil {
		rec.Cause = fmt.Sprintf("failed: its result file %q %v", t.manifest.TrialResult, err)
		return rec
	}
	rec.Status, rec.Header, rec.Row = statusPassed, header, row
	return rec
}

func (t trial) explain(o sandbox.Outcome) string {
	size := func(n int64) string { return humanize.IBytes(uint64(n)) }
	switch o.Ending {
	case sandbox.Exited:
		return fmt.Sprint(causeExit, o.Code)
	case sandbox.Signalled:
		return fmt.Sprintf("it was ended by signal %d (%v)", o.Code, syscall.Signal(o.Code))
	case sandbox.NotStarted:
		return fmt.Sprintf("it could not be started (%v): a program is a .py file, a .jar, a binary for this machine, "+
			"or a script whose #! line names an installed interpreter", syscall.Errno(o.Code))
	case sandbox.OverMemory:
		return "it used more than " + size(t.limits.Memory) + " of memory"
	case sandbox.OverTasks:
		return fmt.Sprintf("it had more than %d processes and threads", t.limits.Tasks)
	case sandbox.OverOutput:
		return "it printed more than " + size(t.limits.Output)
	case sandbox.OverDisk:
		return "it wrote more than " + size(t.limits.Disk) + " of files"
	default:
		return "its supervisor was killed"
	}
}
