package view

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// maxExportRow bounds the memory of CopyForSpreadsheet.
const maxExportRow = 64 << 20

var signedNumber = regexp.MustCompile(`^[-+](?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?|(?i:inf|infinity|nan)) *$`)

// CopyForSpreadsheet copies a CSV, and puts an apostrophe before each cell that a
// spreadsheet would run as a formula. Numbers, and rows with no such cell, keep
// their bytes. A file that is not CSV is an error, since its cells cannot be told apart.
func CopyForSpreadsheet(w io.Writer, r io.Reader) error {
	in, out := bufio.NewReader(r), bufio.NewWriter(w) // out keeps its first error for Flush
	if start, _ := in.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = io.CopyN(out, in, int64(len(start)))
	}
	var pending bytes.Buffer // read from r, and not yet written
	budget := &io.LimitedReader{R: io.TeeReader(in, &pending)}
	reader := csv.NewReader(budget)
	reader.FieldsPerRecord, reader.ReuseRecord = -1, true
	for {
		start := reader.InputOffset()
		budget.N = maxExportRow
		cells, err := reader.Read()
		raw := pending.Next(int(reader.InputOffset() - start))
		_, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case budget.N == 0:
			return fmt.Errorf("%w: a row is longer than %d MiB", ErrNotTable, maxExportRow>>20)
		case malformed:
			return fmt.Errorf("%w: %w", ErrNotTable, err)
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case escapeFormulas(cells):
			raw = encodeRow(cells, bytes.HasSuffix(raw, []byte("\r\n")))
		}
		if _, failed := out.Write(raw); failed != nil || err != nil {
			return out.Flush()
		}
	}
}

// escapeFormulas reports whether the row must be encoded again.
func escapeFormulas(cells []string) (changed bool) {
	for i, cell := range cells {
		if isFormula(cell) {
			cells[i], changed = "'"+cell, true
		}
		// Outside quotes, a spreadsheet begins a new row after a carriage return.
		for _, part := range strings.Split(cell, "\r")[1:] {
			changed = changed || isFormula(strings.TrimLeft(part, `"`))
		}
	}
	return changed
}

func isFormula(cell string) bool {
	cell = strings.TrimLeft(cell, " ")
	return cell != "" && strings.ContainsAny(cell[:1], "=+-@\t\r") && !signedNumber.MatchString(cell)
}

func encodeRow(cells []string, crlf bool) []byte {
	var row bytes.Buffer
	_ = csv.NewWriter(&row).WriteAll([][]string{cells}) // a bytes.Buffer takes every write
	if crlf {
		row.Truncate(row.Len() - 1)
		row.WriteString("\r\n")
	}
	return row.Bytes()
}
