package sweeps

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/experiment"
)

// GLADOS's runner writes no parameter columns for YAML configs. With ini configs, a trial that
// reads the first config before it is written loses its row's parameters. Both follow from the sweep.

var errOtherSweep = errors.New("the results are not those of the submitted sweep")

// Complete implements facade.Completer. Results that it cannot be sure of stay as they came.
func (o *outputs) Complete(a handoff.Artifact, data *io.SectionReader) (note string, write func(io.Writer) error) {
	sub, _ := o.experiments.ledger.get(a.Scope, a.Origin.ID)
	if a.Kind != view.Results || sub.Sent == nil {
		return "", nil
	}
	m, err := experiment.Parse(sub.Sent)
	if err != nil {
		return "", nil
	}
	return completeResults(m, data)
}

func completeResults(m *experiment.Experiment, data *io.SectionReader) (note string, write func(io.Writer) error) {
	t := serverTable{m, m.Columns(), data}
	if len(t.columns) == 0 {
		return "", nil
	}
	var runs []string
	err := t.fillShortRows(func(row []string, filled bool) error {
		if filled {
			runs = append(runs, row[0])
		}
		return nil
	})
	switch {
	case err == nil && len(runs) > 0:
		return "GLADOS cut off the parameters of " + view.Count(int64(len(runs)), "run") + " (" + firstFew(runs) + ")", writeRows(t.fillShortRows)
	case errors.Is(err, errOtherSweep) && m.Format == experiment.YAML && t.addColumns(func([]string, bool) error { return nil }) == nil:
		return "GLADOS gave no parameter columns (" + firstFew(t.columns) + ")", writeRows(t.addColumns)
	}
	return "", nil
}

func firstFew(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// serverTable is a server's results, beside the sweep that it was sent.
type serverTable struct {
	sweep   *experiment.Experiment
	columns []string // the sweep's
	data    *io.SectionReader
}

type rowVisitor func(row []string, filled bool) error

// each visits the header with the names of the parameter columns, and then each row with its run's values for them.
func (t serverTable) each(visit func(header, row, parameters []string) error) error {
	var header []string
	return view.EachRecord(t.data, func(row []string) error {
		if header == nil {
			if header = slices.Clone(row); header[0] != view.RunColumn {
				return errOtherSweep
			}
			return visit(header, row, t.columns)
		}
		run, err := strconv.ParseInt(row[0], 10, 64)
		if err != nil || run < 0 || run >= t.sweep.Count() {
			return errOtherSweep
		}
		return visit(header, row, t.sweep.Trial(run).Cells())
	})
}

// fillShortRows is for a table that has the parameter columns. It fails if a whole row disagrees with the sweep.
func (t serverTable) fillShortRows(visit rowVisitor) error {
	return t.each(func(header, row, parameters []string) error {
		switch has := len(row) > len(parameters) && slices.Equal(row[len(row)-len(parameters):], parameters); {
		case has: // even if it is short: then results may be what it lacks
		case len(row) == len(header):
			return errOtherSweep
		case len(row)+len(parameters) == len(header):
			return visit(slices.Concat(row, parameters), true)
		}
		return visit(row, false)
	})
}

func (t serverTable) addColumns(visit rowVisitor) error {
	return t.each(func(_, row, parameters []string) error { return visit(slices.Concat(row, parameters), true) })
}

func writeRows(rows func(rowVisitor) error) func(io.Writer) error {
	return func(w io.Writer) error {
		table := csv.NewWriter(w)
		err := rows(func(row []string, _ bool) error { return table.Write(row) })
		table.Flush()
		return errors.Join(err, table.Error())
	}
}
