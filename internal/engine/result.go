package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"glados-agent/internal/engine/metrics"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
)

// readResultFile returns a trial's result. An error is worded to follow the file's name.
func readResultFile(ctx context.Context, folder *os.Root, name string, line int) (header, row []string, err error) {
	f, err := openOrdinary(folder, name)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { _ = f.Close() })() // the last row can be gigabytes away
	result, err := metrics.Read(f, line)
	return result.Names, result.Values, err
}

// maxRowsKept is the size of the largest result file of a manifest whose rows are kept as curves.
const maxRowsKept = 16 << 20

// keepRows keeps the rows of a manifest's result file as the trial's curves, as far as they can be read.
func (t trial) keepRows(ctx context.Context, rec *record, folder *os.Root, spool store) error {
	f, err := openOrdinary(folder, t.manifest.TrialResult)
	if err != nil {
		return ctx.Err()
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || t.inherited(t.manifest.TrialResult, info) {
		return ctx.Err()
	}
	if info.Size() > maxRowsKept {
		rec.Warnings = append(rec.Warnings, fmt.Sprintf("%q is over %d MiB, so its rows are not kept as curves", t.manifest.TrialResult, maxRowsKept>>20))
		return nil
	}
	curves := newCurveWriter(spool, t.masks)
	_ = metrics.ReadCurves(f, metricsSpec(t.manifest), curves.add) // judge has reported a fault that matters
	return curves.finish(rec)
}

// readMetrics keeps the trial's curves, however it ended. A sweep file's trial also
// gets each metric's last value, and fails if the sweep's metric is not among them.
func (t trial) readMetrics(ctx context.Context, rec *record, outcome sandbox.Outcome, folder *os.Root, spool store) error {
	if t.manifest.Kind != experiment.SweepFile {
		return t.keepRows(ctx, rec, folder, spool)
	}
	out := metrics.Output{Folder: trialFiles{folder, t.workspace}, Interrupted: outcome.Ending != sandbox.Exited}
	for path, stream := range map[string]*io.Reader{t.stdout(): &out.Stdout, t.stderr(): &out.Stderr} {
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		defer f.Close()
		if *stream = f; outcome.Ending == sandbox.OverOutput {
			*stream = io.LimitReader(f, maxFloodKept)
		}
	}
	curves := newCurveWriter(spool, t.masks)
	report, err := metrics.Collect(ctx, metricsSpec(t.manifest), out, curves.add)
	if err != nil {
		return err
	}
	rec.Header, rec.Row, rec.Warnings = report.Names, report.Values, append(rec.Warnings, report.Warnings...)
	if rec.Status == statusPassed && report.Fault != nil {
		rec.Status, rec.Cause = statusFailed, "failed: "+report.Fault.Error()
	}
	return curves.finish(rec)
}

func metricsSpec(e *experiment.Experiment) metrics.Spec {
	return metrics.Spec{Metric: e.Search.Metric, Patterns: e.Patterns, Results: e.Results, Parameters: slices.Concat(e.Names(), e.Columns())}
}
