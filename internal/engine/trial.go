package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
	"glados-agent/keys/mask"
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
	statusStopped  trialStatus = "stopped early"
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
	Stdout   string      `json:"stdout,omitzero"` // the end of a failed trial's
	Stderr   string      `json:"stderr,omitzero"` // likewise
	Warnings []string    `json:"warnings,omitzero"`
	Header   []string    `json:"header,omitzero"`
	Row      []string    `json:"row,omitzero"`
	Curves   []int64     `json:"curves,omitzero"` // offsets in the spool
	Members  []member    `json:"members"`

	Setting experiment.Setting `json:"setting,omitzero"` // if a sampler chose it
	Rungs   []float64          `json:"rungs,omitzero"`   // its losses where early stopping compared them

	Origin     *origin `json:"origin,omitzero"`      // in a rerun
	ByOperator bool    `json:"by_operator,omitzero"` // who stopped it; no output says so
}

func (r record) failed() bool { return r.Status != statusPassed && r.Status != statusStopped }

// masked covers the secrets in all that a trial can have chosen. Its output is masked
// already, but taking out a terminal's sequences can put a secret together.
func (r record) masked(secrets mask.Secrets) record {
	if len(secrets) == 0 {
		return r
	}
	r.Cause, r.Stdout, r.Stderr = secrets.Text(r.Cause), secrets.Text(r.Stdout), secrets.Text(r.Stderr)
	for _, texts := range [][]string{r.Warnings, r.Header, r.Row} {
		for i, text := range texts {
			texts[i] = secrets.Text(text)
		}
	}
	for i, m := range r.Members {
		r.Members[i].Name = secrets.Text(m.Name)
	}
	return r
}

// trial is the nth trial of a run. It needs neither the pool nor the spool: see attempt.
type trial struct {
	*workspace
	n      int64
	values experiment.Trial
	// observer gets its output as it is printed, and can stop it. A trial that is run again prints anew.
	observer sandbox.Observer
}

// place is where a trial runs.
type place struct {
	worker    *worker
	allotment allotment
	disk      *sharedDisk
}

// store keeps a trial's files, and says where.
type store interface {
	append(kind byte, content []byte) (offset int64, err error)
	appendContent(ctx context.Context, src io.Reader) (chunks []int64, err error)
}

func configName(m *experiment.Experiment, n int64) string {
	return fmt.Sprintf("%s/%d.%s", configFolder, n, string(m.Format))
}

func (t trial) entry(suffix string) string { return filepath.Join(t.trials, fmt.Sprint(t.n, suffix)) }
func (t trial) parent() string             { return t.entry(".dir") }
func (t trial) folder() string             { return filepath.Join(t.parent(), fmt.Sprint("trial", t.n)) }
func (t trial) stdout() string             { return t.entry(".out") }
func (t trial) stderr() string             { return t.entry(".err") }
func (t trial) overlayWork() string        { return t.entry(".work") }
func (t trial) configFile() string         { return filepath.Join(t.parent(), configName(t.manifest, t.n)) }
func (t trial) argsFile() string           { return filepath.Join(t.parent(), configFolder, "args.json") }

// run runs the trial, seals its files and wipes them. A failed trial is a
// record, not an error: after an error the trial is still to be run.
//
// If the disk fills up meanwhile, any trial may have caused it. So this one runs
// again, alone, and fails only if it then fills a disk that has ample space.
func (t trial) run(ctx context.Context, at place, spool store) (record, error) {
	rec, err := at.disk.use(ctx, shareDisk, func() (record, error) { return t.attempt(ctx, at, spool, false) })
	if errors.Is(err, errDiskFilled) {
		return at.disk.use(ctx, ownDisk, func() (record, error) { return t.attemptAlone(ctx, at, spool) })
	}
	return rec, err
}

func (t trial) attemptAlone(ctx context.Context, at place, spool store) (record, error) {
	rec, err := t.attempt(ctx, at, spool, true)
	if !errors.Is(err, errDiskFilled) {
		return rec, err
	}
	if err := requireAmpleSpace(t.dir); err != nil {
		return record{}, err
	}
	free, _ := diskSpace(t.dir)
	cause := fmt.Sprintf("failed: it filled the disk, which had %s left", humanize.Bytes(uint64(free)))
	return record{Trial: t.n, Status: statusFailed, Cause: cause, Stdout: rec.Stdout, Stderr: rec.Stderr}, nil
}

// attempt runs the trial once. With errDiskFilled, the record holds the end of what it printed.
func (t trial) attempt(ctx context.Context, at place, spool store, alone bool) (_ record, err error) {
	if err := requireSpace(t.dir); err != nil && alone {
		return record{}, err
	} else if err != nil {
		return record{}, errDiskFilled
	}
	request, err := t.request(at.allotment)
	if err != nil {
		return record{}, err
	}
	defer func() {
		if err == nil {
			t.clearSoon()
		} else {
			t.clear()
		}
	}()
	wasFull := at.disk.watch(t.dir)
	folder, err := t.setUp()
	var outcome sandbox.Outcome
	if err == nil {
		defer folder.Close()
		outcome, err = at.worker.run(ctx, t.limits, request, t.observer)
	}
	if wasFull(err) && ctx.Err() == nil {
		if _, notSetUp := errors.AsType[sandbox.SetupError](err); alone && (notSetUp || folder == nil) {
			return record{}, explainDiskFull(err, t.dir)
		}
		return t.withOutput(record{}), errDiskFilled
	} else if err != nil {
		return record{}, err
	}
	if killedFromOutside(outcome) {
		sleep(ctx, shutdownGrace)
	}
	rec := t.judge(ctx, outcome, folder)
	if err := t.readMetrics(ctx, &rec, outcome, folder, spool); err != nil {
		return record{}, err
	}
	if rec.failed() {
		if rec = t.withOutput(rec); ctx.Err() != nil {
			return record{}, ctx.Err()
		}
		// The disk need not look full: there may be a quota, or the program may have removed its file.
		if mentionsDiskFull(rec.Stderr + rec.Stdout) {
			if !alone {
				return rec, errDiskFilled
			}
			_ = wipe(t.parent())
			if err := requireAmpleSpace(t.dir); err != nil {
				return record{}, err
			}
		}
	}
	err = t.collect(ctx, &rec, outcome, folder, spool)
	return rec.masked(t.masks), err
}

// setUp makes the trial's folder and its config. The sandbox adds the bundle.
func (t trial) setUp() (*os.Root, error) {
	for _, dir := range []string{t.parent(), filepath.Join(t.parent(), configFolder), t.folder()} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return nil, err
		}
	}
	if err := os.WriteFile(t.configFile(), t.values.Config(), 0o600); err != nil {
		return nil, err
	}
	if t.isSweep() {
		if err := os.WriteFile(t.argsFile(), t.values.JSON(), 0o600); err != nil {
			return nil, err
		}
	}
	if _, err := makeLinks(t.parent(), up, t.links.outside); err != nil {
		return nil, err
	}
	return os.OpenRoot(t.folder())
}

// withOutput adds the end of what the trial printed. Paths in its folder become relative, so that equal errors read the same.
func (t trial) withOutput(rec record) record {
	relative := strings.NewReplacer(t.folder()+"/", "", t.parent()+"/", "../").Replace
	rec.Stdout, rec.Stderr = relative(tailOfFile(t.stdout(), maxStdoutTail)), relative(tailOfFile(t.stderr(), maxStderrTail))
	return rec.masked(t.masks)
}

func killedFromOutside(o sandbox.Outcome) bool {
	return o.Ending == sandbox.Lost || o == sandbox.Outcome{Ending: sandbox.Signalled, Code: int(syscall.SIGTERM)}
}

// judge passes a trial that exited with 0 and left a result. For a sweep file, readMetrics looks for that.
func (t trial) judge(ctx context.Context, outcome sandbox.Outcome, folder *os.Root) record {
	rec := record{Trial: t.n, Status: statusFailed}
	if outcome.Ending == sandbox.TimedOut {
		rec.Status, rec.Cause = statusTimedOut, fmt.Sprint("timed out after ", t.manifest.Timeout)
		return rec
	}
	if outcome.Ending == sandbox.Stopped {
		rec.Status = statusStopped
		return rec
	}
	if outcome != (sandbox.Outcome{Ending: sandbox.Exited}) {
		rec.Cause = "failed: " + t.explain(outcome)
		return rec
	}
	if t.manifest.Kind == experiment.SweepFile {
		rec.Status = statusPassed
		return rec
	}
	header, row, err := readResultFile(ctx, folder, t.manifest.TrialResult, t.manifest.ResultLine)
	if err != nil {
		rec.Cause = fmt.Sprintf("failed: its result file %q %v", t.manifest.TrialResult, err)
		return rec
	}
	if o := objectiveOf(t.manifest); o.Metric != "" && o.placeIn(header) < 0 {
		rec.Cause = fmt.Sprintf("failed: its result file has no column %q, only %q", o.Metric, header[:min(len(header), 20)])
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
		return "it used more than " + size(cmp.Or(demandOf(t.manifest).memory, t.limits.Memory)) + " of memory"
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
