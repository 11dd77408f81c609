package engine

import (
	"context"
	"errors"
	"io"
	"strings"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
	"glados-agent/internal/home"
)

// Tried is how a trial that Try ran has fared. The trial chose much of the text, and secrets are masked in it.
type Tried struct {
	Passed        bool
	TimedOut      bool
	Names, Values []string // its metrics
	Kept          []string // the files that an archive would hold, beside its output
	Warnings      []string
	Cause         string // of a failure
	Remedy        string // if one is known
	// Node and Sandbox are set if it ran on Slurm.
	Node    string
	Sandbox sandbox.Report
}

// Try runs one trial as a run would, and keeps nothing of it. It needs no Engine, and may run beside one.
// output, if not nil, gets what the trial prints. A failed trial is not an error.
func Try(ctx context.Context, dir home.Dir, job Job, values experiment.Trial, output func(sandbox.Stream, []byte)) (_ Tried, err error) {
	m, d := thisMachine(), demandOf(job.Experiment)
	if err := m.check(d); err != nil {
		return Tried{}, err
	}
	found, err := new(interpreters).forJob(ctx, dir, job)
	if err != nil {
		return Tried{}, err
	}
	w, err := openWorkspace(dir, dir, job, found, sandbox.DefaultLimits())
	if err != nil {
		return Tried{}, err
	}
	defer func() { err = errors.Join(err, w.close()) }()
	at := place{&worker{home: string(dir)}, m.allot(d, m.cores, nil), newSharedDisk()}
	defer at.worker.close()
	t := trial{workspace: w, values: values, observer: sandbox.Observer{Output: output}}
	rec, err := t.attemptAlone(ctx, at, nowhere{})
	if err != nil {
		return Tried{}, err
	}
	return rec.tried(t.remedy(rec)), nil
}

func (r record) tried(remedy string) Tried {
	tried := Tried{Passed: r.Status == statusPassed, TimedOut: r.Status == statusTimedOut, Names: r.Header, Values: r.Row, Warnings: r.Warnings}
	for i, file := range r.Members {
		if i > 0 && !strings.HasSuffix(file.Name, "/") {
			tried.Kept = append(tried.Kept, file.Name)
		}
	}
	if !tried.Passed {
		tried.Cause, tried.Remedy = r.errorLine(), remedy
	}
	return tried
}

// nowhere is a store that keeps nothing.
type nowhere struct{}

func (nowhere) appendContent(context.Context, io.Reader) ([]int64, error) { return nil, nil }

func (nowhere) append(byte, []byte) (int64, error) { return 0, nil }
