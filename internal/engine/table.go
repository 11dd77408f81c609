package engine

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"glados-agent/internal/engine/metrics"
	"glados-agent/internal/experiment"
)

const (
	runColumn = "Experiment Run"
	// statusColumn is the last column, and is there only if a trial did not pass.
	statusColumn = "Trial Status"
	// maxColumns bounds what trials with headers of their own can add to the first one's.
	maxColumns = 4096
	// statusUnplaced marks a trial that passed, but whose columns were past that bound.
	statusUnplaced trialStatus = "too many columns"
)

// column is the nth column of that name in a trial's header.
type column struct {
	name string
	nth  int
}

// layout places trials' cells by name, so that trials may differ in their
// columns and in their order. Columns come in the order in which they first appear.
type layout struct {
	byPosition bool // the result is the first line itself, so its cells are no names
	names      []string
	places     map[column]int

	lastHeader []string
	lastPlaces []int
}

// place says where each cell goes, adding columns as needed. It is nil if they would be too many.
func (l *layout) place(header []string) []int {
	if slices.Equal(header, l.lastHeader) {
		return l.lastPlaces
	}
	places, seen := make([]int, len(header)), map[string]int{}
	full := len(l.names) >= maxColumns
	for i, name := range header {
		key := column{name, seen[name]}
		seen[name]++
		if l.byPosition {
			key = column{nth: i}
		}
		at, known := l.places[key]
		if !known && full {
			return nil
		}
		if !known {
			at = len(l.names)
			l.places[key], l.names = at, append(l.names, name)
		}
		places[i] = at
	}
	l.lastHeader, l.lastPlaces = header, places
	return places
}

// fill returns the trial's cells under the layout's columns, and its mark.
func (l *layout) fill(rec record) ([]string, trialStatus) {
	if rec.failed() {
		return make([]string, len(l.names)), rec.Status
	}
	places := l.place(rec.Header)
	cells := make([]string, len(l.names))
	if places == nil {
		return cells, statusUnplaced
	}
	for i, at := range places {
		cells[at] = rec.Row[i]
	}
	return cells, rec.Status
}

// table visits the results' header and then each finished trial's row, all equally wide.
func (o *outputs) table(visit func(cells []string) error) error {
	l := layout{byPosition: o.manifest.ResultLine == metrics.FirstLine, places: map[column]int{}}
	if metric := o.manifest.Search.Metric; metric != "" && o.manifest.Kind == experiment.SweepFile {
		l.place([]string{metric})
	}
	marked := false
	err := o.each(func(rec record) error {
		if _, status := l.fill(rec); status != statusPassed {
			marked = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	emit := func(run string, results, parameters []string, status string) error {
		cells := slices.Concat([]string{run}, results, parameters)
		if marked {
			cells = append(cells, status)
		}
		return visit(cells)
	}
	if err := emit(runColumn, l.names, o.manifest.Columns(), statusColumn); err != nil {
		return err
	}
	return o.each(func(rec record) error {
		results, status := l.fill(rec)
		return emit(strconv.FormatInt(rec.Trial, 10), results, trialOf(o.manifest, rec).Cells(), string(status))
	})
}

// writeResults quotes as Python's csv module does, to match GLADOS byte for
// byte. encoding/csv would also quote a cell that begins with a space.
func (o *outputs) writeResults(w io.Writer) error {
	return o.table(func(cells []string) error {
		for i, cell := range cells {
			if strings.ContainsAny(cell, ",\"\r\n") {
				cells[i] = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
			}
		}
		_, err := io.WriteString(w, strings.Join(cells, ",")+"\n")
		return err
	})
}
