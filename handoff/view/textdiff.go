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
	maxDiffBytes  = 8 << 20 // of each text
	maxDiffLines  = 200_000 // of each text, and of a diff
	maxDiffRounds = 4000
	contextLines  = 2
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
		content, err := io.ReadAll(io.LimitReader(stream(ctx, text), maxDiffBytes))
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

// refine appends the edits within one region. The library stops looking after
// about a hundred differences and gives what is left as one replacement, so it
// is asked again about each large one, for as many rounds as remain.
func refine(edits []lcs.Diff, before, after []string, region lcs.Diff, rounds *int) []lcs.Diff {
	const large = 20
	*rounds--
	for _, e := range lcs.DiffLines(before[region.Start:region.End], after[region.ReplStart:region.ReplEnd]) {
		e = lcs.Diff{
			Start: region.Start + e.Start, End: region.Start + e.End,
			ReplStart: region.ReplStart + e.ReplStart, ReplEnd: region.ReplStart + e.ReplEnd,
		}
		if e != region && *rounds > 0 && min(e.End-e.Start, e.ReplEnd-e.ReplStart) > large {
			edits = refine(edits, before, after, e, rounds)
		} else {
			edits = append(edits, e)
		}
	}
	return edits
}

// diffLines lays out the library's edits with a little context.
func diffLines(before, after []string) []DiffLine {
	var out []DiffLine
	emit := func(op Op, lines []string) {
		for _, line := range lines {
			out = append(out, DiffLine{op, line})
		}
	}
	rounds, shown := maxDiffRounds, 0
	edits := refine(nil, before, after, lcs.Diff{End: len(before), ReplEnd: len(after)}, &rounds)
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
