// Package metrics reads a trial's result and curves from what its program printed and wrote.
package metrics

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// Result is a trial's named values, as the program spelled them. The two are equally long.
type Result struct{ Names, Values []string }

// Besides a row's number, which counts from 1, Read takes these.
const (
	// LastRow is the last row or, in a sparse file, each column's last value.
	LastRow = -1
	// FirstLine is the first line itself, as both names and values.
	FirstLine = 0
)

// maxRow bounds a line of a result file, and the values that are kept from it.
const maxRow = 1 << 20

var (
	// ErrUnreadable is returned when the reader fails.
	ErrUnreadable = errors.New("cannot be read")

	errLongRow = fmt.Errorf("has a row of more than %d MiB", maxRow>>20)
	errNotText = errors.New("is not UTF-8 text")
)

// table is a result file of any format, read row by row.
type table interface {
	// next returns the next row and the number of its line, or io.EOF.
	next() (cells []string, line int, err error)
	// names lists the columns so far. No row is wider.
	names() []string
}

// Read takes one row from a result file: delimited text with a header, or JSON
// Lines. Its memory does not grow with the file. Wherever the file could be read
// in two ways it fails, with an error that is worded to follow the file's name.
func Read(r io.Reader, row int) (Result, error) {
	lines := newLineReader(r)
	head := lines.peek()
	if row == FirstLine {
		first, err := firstLine(lines, head)
		if err != nil {
			return Result{}, err
		}
		cells := split(first.text, likeliestSeparator(first.text))
		return newResult(cells, cells)
	}
	t, err := detectTable(lines, head)
	if err != nil {
		return Result{}, err
	}
	values, err := pick(t, row)
	if err != nil {
		return Result{}, err
	}
	return newResult(t.names(), values)
}

// firstLine returns the first line that is not a comment.
func firstLine(lines *lineReader, head []line) (line, error) {
	first := slices.IndexFunc(head, func(l line) bool { return !l.isComment() })
	switch {
	case slices.ContainsFunc(head, func(l line) bool { return strings.ContainsRune(l.text, 0) }):
		return line{}, errNotText
	case first < 0:
		return line{}, cmp.Or(lines.err, errors.New("is empty"))
	}
	return head[first], nil
}

func detectTable(lines *lineReader, head []line) (table, error) {
	first, err := firstLine(lines, head)
	if err != nil {
		return nil, err
	}
	switch text := strings.TrimSpace(first.text); {
	case strings.HasPrefix(text, "{"):
		return &jsonTable{lines: lines, places: map[string]int{}}, nil
	case text == "[" || strings.HasPrefix(text, "[{"):
		return nil, cmp.Or(lines.err, errors.New("is a JSON array: write one object on each line instead"))
	}
	t, err := newTextTable(lines, head)
	if err != nil {
		return nil, cmp.Or(lines.err, err)
	}
	return t, nil
}

// pick returns the values of the wanted row.
func pick(t table, wanted int) ([]string, error) {
	var last lastValues
	rows, emptyLine := 0, 0
	for wanted == LastRow || rows < wanted && emptyLine == 0 {
		cells, line, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if allBlank(cells) {
			emptyLine = line
			continue
		}
		if rows, emptyLine = rows+1, 0; rows == wanted {
			return cells, nil
		}
		if err := last.add(cells); err != nil {
			return nil, err
		}
	}
	switch {
	case emptyLine > 0:
		return nil, fmt.Errorf("has only empty cells on line %d, which is how pandas writes a row of NaN", emptyLine)
	case rows == 0:
		return nil, errors.New("has a header but no row")
	case rows < wanted:
		return nil, fmt.Errorf("ends at row %d, but trialResultLineNumber is %d", rows, wanted)
	}
	return last.values(), nil
}

// newResult drops the nameless, empty columns that a trailing separator leaves.
func newResult(names, values []string) (Result, error) {
	values = append(values, make([]string, len(names)-len(values))...)
	n := len(names)
	for n > 0 && names[n-1] == "" && values[n-1] == "" {
		n--
	}
	if slices.ContainsFunc(slices.Concat(names, values), func(cell string) bool { return !utf8.ValidString(cell) }) {
		return Result{}, errNotText
	}
	return Result{names[:n], values[:n]}, nil
}

func allBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}
