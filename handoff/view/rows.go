package view

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"glados-agent/internal/visible"
)

const (
	maxRowBytes = 1 << 20
	maxColumns  = 20_000
	maxRows     = 10_000_000 // that are indexed, plotted or compared

	byteOrderMark = "\uFEFF"
)

// ErrNotTable is wrapped, with the cause, when a text cannot be read as CSV.
var ErrNotTable = errors.New("not readable as a table")

var (
	errLongRow  = fmt.Errorf("%w: a row is longer than %d MiB", ErrNotTable, maxRowBytes>>20)
	errManyRows = fmt.Errorf("%w: it has over %s", ErrNotTable, Count(maxRows, "row"))
)

// records reads CSV records, none longer than maxRowBytes, and skips blank ones.
// Quotes are strict: a lenient reader lets one stray quote pull other columns
// and rows into a cell.
type records struct {
	csv    *csv.Reader
	budget *io.LimitedReader
	base   int64
	offset int64 // where to read the latest record again
}

// newRecords reads from r, which begins at the given offset of its text.
func newRecords(r io.Reader, offset int64) *records {
	budget := &io.LimitedReader{R: r}
	reader := csv.NewReader(budget)
	reader.FieldsPerRecord, reader.ReuseRecord, reader.TrimLeadingSpace = -1, true, true
	return &records{csv: reader, budget: budget, base: offset}
}

// next returns a record that is good until the next call, or io.EOF.
func (r *records) next() ([]string, error) {
	for {
		r.offset, r.budget.N = r.base+r.csv.InputOffset(), maxRowBytes
		cells, err := r.csv.Read()
		if r.budget.N == 0 {
			return nil, errLongRow
		}
		if err != nil {
			if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
				err = fmt.Errorf("%w: line %d: %w", ErrNotTable, syntax.StartLine, syntax.Err)
			}
			return nil, err
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
			return cells, nil
		}
	}
}

// EachRecord visits a CSV's records with their cells as written. A record is good until visit returns.
func EachRecord(data *io.SectionReader, visit func(cells []string) error) error {
	r := newRecords(stream(context.Background(), data), 0)
	r.csv.TrimLeadingSpace = false
	for {
		cells, err := r.next()
		if err == nil {
			err = visit(cells)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// rowReader reads the rows of a CSV, under its header.
type rowReader struct {
	*records
	header  []string
	columns []Column
	size    int64 // of the text, if known
}

func readRows(ctx context.Context, text *io.SectionReader) (*rowReader, error) {
	r, err := newRowReader(stream(ctx, text))
	if err == nil {
		r.size = text.Size()
	}
	return r, err
}

func newRowReader(in *bufio.Reader) (*rowReader, error) {
	skipped := 0
	if start, _ := in.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		skipped, _ = in.Discard(len(byteOrderMark))
	}
	r := &rowReader{records: newRecords(in, int64(skipped))}
	header, err := r.next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%w: it is empty", ErrNotTable)
	case err != nil:
		return nil, err
	case len(header) > maxColumns:
		return nil, fmt.Errorf("%w: it has over %s", ErrNotTable, Count(maxColumns, "column"))
	}
	r.header, r.columns = slices.Clone(header), nameColumns(header)
	return r, nil
}

// nameColumns gives each column a name that is not empty, can be drawn and stored, and is its alone.
func nameColumns(header []string) []Column {
	columns := make([]Column, len(header))
	uses := map[string]int{}
	for i, cell := range header {
		name := columnName(cell)
		uses[name]++
		columns[i] = Column{name, uses[name]}
	}
	for i, c := range columns {
		if uses[c.Name] == 1 {
			columns[i].Nth = 0
		}
	}
	return columns
}

func columnName(cell string) string {
	return cmp.Or(visible.Text(strings.TrimSpace(cell)), "(unnamed)")
}

// each calls visit for every row, until it returns an error. errStop ends it with no error.
func (r *rowReader) each(visit func(cells []string) error) error {
	for {
		cells, err := r.next()
		if err == nil {
			err = visit(cells)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, errStop) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

var errStop = errors.New("enough rows were read")

func (r *rowReader) find(c Column) (int, error) {
	if i := slices.Index(r.columns, c); i >= 0 {
		return i, nil
	}
	if slices.ContainsFunc(r.columns, func(other Column) bool { return other.Name == c.Name }) {
		return 0, fmt.Errorf("the number of columns named %q has changed: choose again", shorten(c.Name))
	}
	return 0, fmt.Errorf("there is no column %q", shorten(c.String()))
}

// appendRow is append for a slice with an item for some of r's rows. It grows
// straight to the length that the rows so far suggest, where append would
// leave four times that behind as garbage.
func appendRow[T any](r *rowReader, items []T, item T) []T {
	const sample, mostGrowth = 1024, 32
	if n := len(items); n == cap(items) && n >= sample {
		growth := min(1.05*float64(r.size)/float64(r.offset), mostGrowth)
		items = slices.Grow(items, max(int(float64(n)*growth)-n, 1))
	}
	return append(items, item)
}

// rowAt reads again the record at an offset that records gave.
func rowAt(text *io.SectionReader, offset int64) ([]string, error) {
	return newRecords(io.NewSectionReader(text, offset, text.Size()-offset), offset).next()
}
