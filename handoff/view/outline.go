package view

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sort"

	"glados-agent/keys/mask"
)

const (
	maxMarks        = 1_000_000 // errors or search hits
	checkpointEvery = 32 << 10
)

// Span is an error in a text: the bytes [Start, End).
type Span struct {
	Start, End int64
	Record     bool // an ERROR record, which the Failures form releases; otherwise a line that reads like an error
}

type checkpoint struct{ offset, line int64 }

// Outline is what it takes to move around a text of any size.
type Outline struct {
	Lines        int64
	Errors       []Span
	ErrorRecords int64
	FailedTrials int64
	text         *io.SectionReader
	checkpoints  []checkpoint
}

var errorWords = [][]byte{[]byte("Error"), []byte("ERROR"), []byte("error:"), []byte("Exception"), []byte("Traceback")}

// NewOutline reads a text once.
func NewOutline(ctx context.Context, text *io.SectionReader) (*Outline, error) {
	o := &Outline{text: text, checkpoints: []checkpoint{{0, 1}}}
	var inRecord, inError bool
	return o, eachPiece(ctx, text, func(p piece) error {
		o.Lines = p.line
		if p.offset-o.checkpoints[len(o.checkpoints)-1].offset >= checkpointEvery {
			o.checkpoints = append(o.checkpoints, checkpoint{p.offset, p.line})
		}
		span, canAdd := Span{Start: p.offset, End: p.offset + int64(len(p.text))}, len(o.Errors) < maxMarks
		if r, ok := parseRecord(p.text); ok && p.first {
			inRecord, inError = true, r.isError() && canAdd
			if r.failedTrial() {
				o.FailedTrials++
			}
			if span.Record = true; inError {
				o.Errors = append(o.Errors, span)
				o.ErrorRecords++
			}
		} else if inError {
			o.Errors[len(o.Errors)-1].End = span.End
		} else if !inRecord && canAdd && slices.ContainsFunc(errorWords, func(word []byte) bool { return bytes.Contains(p.text, word) }) {
			o.Errors = append(o.Errors, span)
		}
		return nil
	})
}

// ErrorAt returns the error that covers an offset.
func (o *Outline) ErrorAt(offset int64) (Span, bool) {
	i := sort.Search(len(o.Errors), func(i int) bool { return o.Errors[i].End > offset })
	if i < len(o.Errors) && o.Errors[i].Start <= offset {
		return o.Errors[i], true
	}
	return Span{}, false
}

// LineAt returns the number of the line that holds an offset.
func (o *Outline) LineAt(offset int64) (int64, error) {
	near := o.checkpoints[sort.Search(len(o.checkpoints), func(i int) bool { return o.checkpoints[i].offset > offset })-1]
	between, err := ReadRange(o.text, near.offset, offset)
	return near.line + int64(bytes.Count(between, newline)), err
}

// Offset returns where a line begins, or the nearest line that exists.
func (o *Outline) Offset(line int64) (int64, error) {
	if line = min(line, o.Lines); line <= 1 {
		return 0, nil
	}
	near := o.checkpoints[sort.Search(len(o.checkpoints), func(i int) bool { return o.checkpoints[i].line >= line })-1]
	text, err := ReadRange(o.text, near.offset, near.offset+checkpointEvery+blockSize)
	for ; near.line < line; near.line++ {
		n := bytes.IndexByte(text, '\n') + 1
		text, near.offset = text[n:], near.offset+int64(n)
	}
	return near.offset, err
}

// FindLines returns the offsets of a phrase in a text, whatever the case of its ASCII letters.
func FindLines(ctx context.Context, text *io.SectionReader, phrase string) ([]int64, error) {
	var hits []int64
	sought, in := string(lowerASCII([]byte(phrase))), stream(ctx, text)
	for offset := int64(0); offset < text.Size() && len(hits) < maxMarks; {
		block, err := in.Peek(int(min(blockSize, text.Size()-offset)))
		if err != nil {
			return nil, err
		}
		mask.EachIndex(lowerASCII(block), sought, func(at int) { hits = append(hits, offset+int64(at)) })
		if len(block) < blockSize {
			break
		}
		skipped, _ := in.Discard(max(blockSize-len(sought)+1, 1)) // the rest may begin a hit
		offset += int64(skipped)
	}
	return hits, nil
}
