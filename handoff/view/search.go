package view

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"glados-agent/internal/number"
)

// Search says what an experiment's results were a search for. Any of it may be unknown.
type Search struct {
	Metric     string
	Maximize   bool
	Swept      []string // the parameters that vary between trials
	LogScale   []string // those of them that were searched on a log scale
	RepeatOver string   // the parameter, such as a seed, over which each setting was repeated
	// Curves opens a CSV with the columns trial, step, metric and value. It can
	// be large, and is only drawn for the operator: no view is cut from it.
	Curves func(context.Context) (io.ReadCloser, error)
}

// Order is the sort that puts the best first.
func (s Search) Order(c Column) Sort { return Sort{Column: c, Descending: s.Maximize} }

// MetricColumn finds the metric among a table's columns. Results come before
// parameters, so of several columns with its name it is the first.
func (s Search) MetricColumn(columns []Column) (Column, bool) {
	i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == columnName(s.Metric) })
	if s.Metric == "" || i < 0 {
		return Column{}, false
	}
	return columns[i], true
}

// ParameterColumns returns the columns that hold the named parameters, in the order of the names.
func ParameterColumns(columns []Column, names ...string) (found []Column) {
	last := map[string]Column{}
	for _, c := range columns {
		last[c.Name] = c
	}
	for _, name := range names {
		if c, ok := last[columnName(name)]; ok && name != "" {
			found = append(found, c)
			delete(last, c.Name)
		}
	}
	return found
}

// StatusColumn says how each trial ended. A table has it only if some trial did not pass.
const StatusColumn = "Trial Status"

const (
	statusPassed     = "passed"
	statusStopped    = "stopped early"
	statusIncomplete = "incomplete" // of a setting in a grouped view
)

// Statuses is where a table's StatusColumn is, or -1.
type Statuses int

// FindStatuses takes the last column of that name, since a program can report one too.
func FindStatuses(columns []Column) Statuses {
	for i, c := range slices.Backward(columns) {
		if c.Name == StatusColumn {
			return Statuses(i)
		}
	}
	return -1
}

// Unfinished returns a row's status if its results do not count, and otherwise "".
func (s Statuses) Unfinished(cells []string) string {
	if s >= 0 && int(s) < len(cells) {
		switch cells[s] {
		case "failed", "timed out", statusStopped, statusIncomplete:
			return cells[s]
		}
	}
	return ""
}

// ranked adds the order by the metric to spec. It fails if that would lose a row, or cannot be done.
func (s Source) ranked(ctx context.Context, spec Spec) (Spec, error) {
	text := masked(s.Data, s.Secrets)
	rows, err := readRows(ctx, text)
	if err != nil {
		return spec, err
	}
	metric, ok := s.Search.MetricColumn(rows.columns)
	if !ok {
		return spec, errors.New("there is no column for the metric")
	}
	spec.Form, spec.Sort, spec.ByStatus = Table, s.Search.Order(metric), FindStatuses(rows.columns) >= 0
	return spec, writeTable(ctx, io.Discard, text, spec)
}

// scorer returns a function that scores a table's rows, the best lowest. With no metric, all tie.
func (s Search) scorer(columns []Column) func(cells []string) float64 {
	metric, _ := s.MetricColumn(columns)
	at, statuses := slices.Index(columns, metric), FindStatuses(columns)
	return func(cells []string) float64 {
		if at < 0 || statuses.Unfinished(cells) != "" {
			return math.Inf(1)
		}
		switch x, ok := number.Parse(cells[at]); {
		case !ok:
			return math.Inf(1)
		case s.Maximize:
			return -x
		default:
			return x
		}
	}
}
