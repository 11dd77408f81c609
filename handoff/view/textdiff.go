package view

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	maxDiffBytes = 8 << 20 // of each text
	maxDiffLines = 200_000 // of each text, and of a diff
	contextLines = 2
)

// Op says what a line of a diff is.
type Op byte

// The kinds of line. A Note is ours; the text of the others comes from outside.
const (
	Same    Op = ' '
	Added   Op = '+'
	Removed Op = '-'
	Changed Op = '~' // a row or a member
	Heading Op = '=' // the name of the file whose lines follow
	Note    Op = '@'
)

// DiffLine is one line of a diff. Text is raw: make it visible before drawing it.
type DiffLine struct {
	Op   Op
	Text string
}

// compareLines compares two texts line by line, ignoring the times of log records.
func (d *Diff) compareLines(ctx context.Context, before, after *io.SectionReader) error {
	var sides [2][]string
	for i, text := range []*io.SectionReader{before, after} {
		content, err := io.ReadAll(io.LimitReader(stream(ctx, text, 0), maxDiffBytes))
		if err != nil {
			return err
		}
		read := 0
		for line := range bytes.Lines(content) {
			if len(sides[i]) == maxDiffLines {
				break
			}
			read += len(line)
			line = bytes.TrimPrefix(line, []byte(byteOrderMark))
			if r, ok := parseRecord(line); ok {
				line = line[len(r.time)+len(" | "):]
			}
			sides[i] = append(sides[i], strings.TrimRight(string(line), "\r\n"))
		}
		if int64(read) < text.Size() {
			d.Notes = []string{fmt.Sprintf("only the first %s (%s) were compared", Count(int64(len(sides[i])), "line"), Size(int64(read)))}
		}
	}
	d.Lines = diffLines(sides[0], sides[1])
	for _, line := range d.Lines {
		d.count(line.Op)
	}
	return nil
}

// diffLines lays out the library's edits with a little context.
func diffLines(before, after []string) []DiffLine {
	var out []DiffLine
	emit := func(op Op, lines []string) {
		for _, line := range lines {
			out = append(out, DiffLine{op, line})
		}
	}
	edits, shown := lcs.DiffLines(before, after), 0
	for i, e := range edits {
		from := max(e.Start-contextLines, shown)
		if i == 0 || from > shown {
			out = append(out, DiffLine{Note, fmt.Sprintf("line %d", e.ReplStart-(e.Start-from)+1)})
		}
		shown = min(e.End+contextLines, len(before))
		if i+1 < len(edits) {
			shown = min(shown, edits[i+1].Start)
		}
		emit(Same, before[from:e.Start])
		emit(Removed, before[e.Start:e.End])
		emit(Added, after[e.ReplStart:e.ReplEnd])
		emit(Same, before[e.End:shown])
	}
	return out
}
