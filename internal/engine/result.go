package engine

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxResultRow bounds one row of a result file.
const maxResultRow = 1 << 20

// lastLine, as a result line, picks the last row.
const lastLine = -1

func readResultFile(ctx context.Context, folder *os.Root, name string, line int) (header, row []string, err error) {
	f, err := openOrdinary(folder, name)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { _ = f.Close() })() // the last row can be gigabytes away
	return readResult(f, line)
}

// readResult returns a CSV's header, which is line 0, and the row at that line,
// equally wide. Blank rows are not counted. An error follows the file's name.
func readResult(src io.Reader, line int) (header, row []string, err error) {
	bounded := &io.LimitedReader{R: transform.NewReader(src, unicode.BOMOverride(transform.Nop))}
	reader := csv.NewReader(bounded)
	reader.FieldsPerRecord, reader.LazyQuotes = -1, true
	lines := 0
	for line == lastLine || lines <= line {
		bounded.N = maxResultRow
		cells, err := reader.Read()
		if bounded.N <= 0 {
			return nil, nil, fmt.Errorf("has a row of more than %d MiB", maxResultRow>>20)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, nil, errUnreadable
		}
		if allBlank(cells) {
			continue
		}
		if row, lines = cells, lines+1; header == nil {
			header = cells
		}
	}
	switch {
	case lines == 0:
		return nil, nil, errors.New("is empty")
	case lines == 1 && line != 0:
		return nil, nil, errors.New("has a header but no row")
	case lines <= line:
		return nil, nil, fmt.Errorf("ends at row %d, but trialResultLineNumber is %d", lines-1, line)
	}
	return align(header, row)
}

// align drops the empty cells that a trailing comma leaves. Any other
// difference in width would put a value under the wrong name, so it is refused.
func align(header, row []string) (_, _ []string, err error) {
	width := min(len(header), len(row))
	if !allBlank(header[width:]) || !allBlank(row[width:]) {
		return nil, nil, fmt.Errorf("has %d cells in the row but %d in the header", len(row), len(header))
	}
	if slices.ContainsFunc(slices.Concat(header, row), func(cell string) bool { return !utf8.ValidString(cell) }) {
		return nil, nil, errors.New("is not UTF-8 text")
	}
	return header[:width], row[:width], nil
}

func allBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
