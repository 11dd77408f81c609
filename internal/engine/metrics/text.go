package metrics

import (
	"fmt"
	"slices"
	"strings"
)

// textTable is delimited text under a header.
type textTable struct {
	lines  *lineReader
	header header
}

func newTextTable(lines *lineReader, head []line) (*textTable, error) {
	h, err := findHeader(head)
	return &textTable{lines, h}, err
}

func (t *textTable) names() []string { return t.header.names }

// next skips comments, and the header where a program that appends wrote it again.
func (t *textTable) next() ([]string, int, error) {
	h := t.header
	for {
		l, err := t.lines.next()
		if err != nil {
			return nil, 0, err
		}
		cells, fits := fit(h.names, l.text, h.separator)
		switch {
		case l.number <= h.line.number, slices.Equal(cells, h.names):
		case l.isComment() && (!fits || !startsWithHashValue(cells)):
		case strings.TrimSpace(l.text) == "" && (h.separator != '\t' || !fits):
		case fits:
			if h.separator == ',' && strings.Contains(l.text, " ") && !strings.Contains(h.line.text, ", ") {
				restoreSpaces(cells, l.text)
			}
			return cells, l.number, usePoints(cells, h.separator, l.number)
		case !allBlank(cells):
			return nil, 0, fmt.Errorf("has %d cells on line %d but %d in the header", len(cells), l.number, len(h.names))
		}
	}
}

// startsWithHashValue tells a row such as "#ff0000,0.5" from a comment.
func startsWithHashValue(cells []string) bool {
	return len(cells[0]) > 1 && !strings.Contains(cells[0], " ") && slices.ContainsFunc(cells[1:], isNumber)
}
