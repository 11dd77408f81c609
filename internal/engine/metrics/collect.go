package metrics

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Output is what a trial left behind.
type Output struct {
	Stdout, Stderr io.Reader // either may be nil
	Folder         Folder
	Interrupted    bool // the program did not end by itself, so its buffered logs are incomplete
}

// Report is what Collect found.
type Report struct {
	Result   // each metric's last value, the sweep's first
	Warnings []string
	Fault    error // why the trial has no sound result; it is worded to follow "failed: "
}

// Collect reads a trial's metrics from every source, and calls curve with each
// value that it keeps, in order for each name. Where sources share a name, the
// first of these has it: a pattern, a named result file, wandb, a result file
// that was found, TensorBoard, stdout, stderr. The error is the context's, or a stream's.
func Collect(ctx context.Context, spec Spec, out Output, curve func(Value)) (Report, error) {
	c := &collector{ctx: ctx, folder: out.Folder, tally: newTally(spec, curve)}
	found := findFiles(ctx, out.Folder, spec.Results)
	var err error
	printed := func() {
		for _, stream := range []io.Reader{out.Stdout, out.Stderr} {
			if stream != nil && err == nil {
				err = c.readPrinted(stream)
			}
		}
	}
	c.readResults(found.named, true)
	if out.Interrupted {
		c.readResults(found.ordinary, false)
		printed()
		c.readWandb(found.wandb)
		c.readTensorBoard(found.events)
	} else {
		c.readWandb(found.wandb)
		c.readResults(found.ordinary, false)
		c.readTensorBoard(found.events)
		printed()
	}
	if len(c.tally.order) == 0 || spec.Metric != "" && c.tally.byName[spec.Metric] == nil {
		c.readResults(found.other, false)
	}
	if err == nil {
		err = ctx.Err()
	}
	return c.finish(found), err
}

func newTally(spec Spec, curve func(Value)) *tally {
	return &tally{spec: spec, curve: curve, byName: map[string]*series{}}
}

// collector reads one trial's sources into its tally.
type collector struct {
	ctx    context.Context
	folder Folder
	tally  *tally
	report Report
}

func (c *collector) readPrinted(stream io.Reader) error {
	c.tally.nextSource()
	p := NewPrinted(c.tally.spec, c.tally.add)
	_, err := io.Copy(p, cancellable{c.ctx, stream})
	p.Flush()
	return err
}

// add takes a value from a file. A name that has a pattern is read only by that.
func (c *collector) add(v Value, restated bool) {
	switch {
	case c.tally.spec.Patterns[v.Name] != nil:
	case restated:
		c.tally.restate(v)
	default:
		c.tally.add(v)
	}
}

// readFile notes a file that cannot be read to its end. That is a fault if the
// file is vital, or gave the sweep's metric, whose last value is then unknown.
func (c *collector) readFile(name string, vital bool, read func(io.Reader) error) {
	before := c.metricCount()
	f, err := c.folder.Open(name)
	if err == nil {
		err = read(cancellable{c.ctx, f})
		_ = f.Close()
	}
	switch {
	case err == nil:
	case c.report.Fault == nil && (vital || c.metricCount() != before):
		c.report.Fault = fmt.Errorf("its result file %q %w", name, err)
	default:
		c.warn("%q %v, so some of its metrics may be missing", name, err)
	}
}

func (c *collector) metricCount() int {
	if s := c.tally.byName[c.tally.spec.Metric]; s != nil && s.final == nil {
		return s.count
	} else if s != nil {
		return 1
	}
	return 0
}

func (c *collector) warn(format string, args ...any) {
	const mostWarnings = 10
	if len(c.report.Warnings) < mostWarnings {
		c.report.Warnings = append(c.report.Warnings, fmt.Sprintf(format, args...))
	}
}

func (c *collector) finish(found files) Report {
	spec := c.tally.spec
	c.report.Result = c.tally.finish()
	if c.tally.crowded {
		c.warn("it reported more than %d metrics, and the rest are left out", MaxNames)
	}
	if found.tooMany {
		c.warn("it wrote more than %d files of metrics, and the oldest are left out", maxFiles)
	}
	if len(spec.Results) > 0 && len(found.named) == 0 {
		c.warn("it wrote no file that matches %q", strings.Join(spec.Results, ", "))
	}
	if c.report.Fault == nil && spec.Metric != "" && c.tally.byName[spec.Metric] == nil {
		c.report.Fault = &MissingError{spec.Metric, c.report.Names, spec.IsParameter(spec.Metric)}
	}
	return c.report
}

// MissingError is the fault of a trial that never reported the sweep's metric.
type MissingError struct {
	Metric      string
	Reported    []string
	IsParameter bool
}

func (e *MissingError) Error() string {
	const mostListed = 40
	var names []string
	for _, name := range e.Reported[:min(len(e.Reported), mostListed)] {
		names = append(names, fmt.Sprintf("%q", name))
	}
	reported := strings.Join(names, ", ")
	switch more := len(e.Reported) - len(names); {
	case e.IsParameter:
		return fmt.Sprintf("the metric %q is also a parameter: report it under another name", e.Metric)
	case len(names) == 0:
		return fmt.Sprintf("it never reported the metric %q, nor any other", e.Metric)
	case more > 0:
		reported += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("it never reported the metric %q; it reported %s", e.Metric, reported)
}

func (r *Result) moveFirst(name string) {
	if i := slices.Index(r.Names, name); i > 0 {
		value := r.Values[i]
		r.Names = slices.Insert(slices.Delete(r.Names, i, i+1), 0, name)
		r.Values = slices.Insert(slices.Delete(r.Values, i, i+1), 0, value)
	}
}

// cancellable ends a long read once its context has.
type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
