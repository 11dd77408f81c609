package view

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
)

var newline = []byte{'\n'}

// piece is a line with its line break, or a part of a very long one.
type piece struct {
	text   []byte // good until the next piece
	offset int64
	line   int64 // counted from 1
	first  bool  // of its line
}

// eachPiece visits a text from start to end. errStop ends it with no error.
func eachPiece(ctx context.Context, text *io.SectionReader, visit func(piece) error) error {
	in := stream(ctx, text)
	for p := (piece{line: 1, first: true}); p.offset < text.Size(); p.offset += int64(len(p.text)) {
		var err error
		p.text, err = in.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) && (!errors.Is(err, io.EOF) || len(p.text) == 0) {
			return err
		}
		if err := visit(p); errors.Is(err, errStop) {
			return nil
		} else if err != nil {
			return err
		}
		if p.first = err == nil; p.first {
			p.line++
		}
	}
	return nil
}

func writeLines(ctx context.Context, w io.Writer, text *io.SectionReader, from, to int64) error {
	var last int64
	err := eachPiece(ctx, text, func(p piece) (err error) {
		if p.line > to {
			return errStop
		}
		if last = p.line; p.line >= from {
			_, err = w.Write(p.text)
		}
		return err
	})
	if err == nil && last < from {
		return fmt.Errorf("there is no line %d: the text has %s", from, Count(last, "line"))
	}
	return err
}

// logRecord is the first line of a record in a GLADOS log: time | level | logger | message.
type logRecord struct{ time, level, message []byte }

// parseRecord reports whether a line begins a record. Other lines continue the one before.
func parseRecord(line []byte) (r logRecord, ok bool) {
	const date, longestTime = len("2006-01-02"), 40
	line = bytes.TrimPrefix(line, []byte(byteOrderMark))
	if len(line) <= date || line[4] != '-' || line[7] != '-' || line[date] != 'T' {
		return r, false
	}
	separator := []byte(" | ")
	r.time, line, _ = bytes.Cut(line, separator)
	r.level, line, ok = bytes.Cut(line, separator)
	_, r.message, _ = bytes.Cut(line, separator)
	return r, ok && len(r.time) <= longestTime
}

func (r logRecord) isError() bool { return string(r.level) == "ERROR" }

// failedTrial reports whether this is the one record that a failed trial gets.
func (r logRecord) failedTrial() bool {
	return r.isError() && bytes.HasPrefix(r.message, []byte("Trial#"))
}

func writeFailures(ctx context.Context, w io.Writer, text *io.SectionReader) error {
	var inside, found bool
	err := eachPiece(ctx, text, func(p piece) (err error) {
		if r, ok := parseRecord(p.text); ok && p.first {
			inside = r.isError()
		}
		if inside {
			found = true
			_, err = w.Write(p.text)
		}
		return err
	})
	if err == nil && !found {
		return errors.New("there is no ERROR record")
	}
	return err
}
