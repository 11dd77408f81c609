package view

import (
	"context"
	"io"
	"slices"
	"strings"

	"glados-agent/internal/number"
)

// RunColumn numbers the trials in a GLADOS results table. It is neither a parameter nor a result.
const RunColumn = "Experiment Run"

// Grid is the rows that a view picks from a table, in its order and with every
// column, for browsing. It holds where the rows are, not the rows.
type Grid struct {
	Columns  []Column
	Widths   []int      // of each column's longest cell, in bytes
	Values   [][]string // each column's first few distinct values
	Ragged   int64
	Statuses Statuses
	numbers  []int // how many more of each column's cells are numbers than text
	text     *io.SectionReader
	offsets  []int64
}

// Select finds the rows of a view. The zero Spec keeps every row, ragged ones too.
func Select(ctx context.Context, text *io.SectionReader, spec Spec) (*Grid, error) {
	q, err := newQuery(ctx, text, spec)
	if err != nil {
		return nil, err
	}
	n := len(q.columns)
	g := &Grid{Columns: q.columns, Widths: make([]int, n), Values: make([][]string, n), numbers: make([]int, n), text: text, Statuses: q.statuses}
	const fewValues = 8
	err = rank(q, func(cells []string) (int64, int) {
		for i, cell := range cells[:min(len(cells), n)] {
			g.Widths[i] = max(g.Widths[i], len(cell))
			g.numbers[i] += numberVote(cell)
			if len(g.Values[i]) < fewValues && !slices.Contains(g.Values[i], cell) {
				g.Values[i] = append(g.Values[i], strings.Clone(cell))
			}
		}
		return q.offset, 0
	}, func(offset int64) error {
		if g.offsets = appendRow(q.rowReader, g.offsets, offset); len(g.offsets) > maxRows {
			return errManyRows
		}
		return nil
	})
	g.Ragged = q.ragged
	return g, err
}

// numberVote is 1 for a number, -1 for text, and 0 for the marks of a missing value.
func numberVote(cell string) int {
	if _, ok := number.Parse(cell); ok {
		return 1
	}
	if cell == "" || cell == "ERROR" || cell == "NA" || cell == "None" || number.IsNaN(cell) {
		return 0
	}
	return -1
}

// IsText reports whether most of a column's values are not numbers.
func (g *Grid) IsText(c Column) bool {
	i := slices.Index(g.Columns, c)
	return i >= 0 && g.numbers[i] < 0
}

// Len is the number of rows.
func (g *Grid) Len() int { return len(g.offsets) }

// Row reads row i.
func (g *Grid) Row(i int) ([]string, error) { return rowAt(g.text, g.offsets[i]) }

// Search returns the numbers of the rows in which a cell Contains the phrase.
func (g *Grid) Search(ctx context.Context, phrase string) ([]int64, error) {
	rows, err := readRows(ctx, g.text)
	if err != nil {
		return nil, err
	}
	var offsets, hits []int64
	err = rows.each(func(cells []string) error {
		if slices.ContainsFunc(cells, func(cell string) bool { return Contains(cell, phrase) }) {
			offsets = append(offsets, rows.offset)
		}
		return nil
	})
	for i, offset := range g.offsets {
		if _, found := slices.BinarySearch(offsets, offset); found {
			hits = append(hits, int64(i))
		}
	}
	return hits, err
}

// Contains is how a search matches: anywhere, and whatever the letter case.
func Contains(text, phrase string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(phrase))
}
