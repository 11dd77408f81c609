package view

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

// Render writes exactly what the agent gets, which is always valid UTF-8. After
// an error, what was written must be thrown away. Errors are for the operator:
// they can name columns and members.
func Render(ctx context.Context, w io.Writer, src Source, spec Spec) error {
	text, err := src.Text(ctx, spec.Member)
	if err != nil {
		return err
	}
	return src.render(ctx, w, text, spec)
}

func (s Source) render(ctx context.Context, w io.Writer, text *io.SectionReader, spec Spec) error {
	if err := spec.check(); err != nil {
		return err
	}
	counted := &lineCounter{w: w}
	valid := transform.NewWriter(counted, encoding.UTF8Validator)
	out := bufio.NewWriterSize(valid, 64<<10)
	err := cut(ctx, out, text, spec)
	if err == nil && spec.Errors {
		err = s.writeErrors(ctx, out, text, spec.Withheld)
	}
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		err = valid.Close()
	}
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return fmt.Errorf("line %d of this view is not UTF-8 text: leave it out, or export the artifact instead", counted.lines+1)
	}
	return err
}

func cut(ctx context.Context, w io.Writer, text *io.SectionReader, spec Spec) (err error) {
	if !spec.Group.IsZero() {
		if text, spec, err = grouped(ctx, text, spec); err != nil {
			return err
		}
	}
	switch spec.Form {
	case Table:
		return writeTable(ctx, w, text, spec)
	case Statistics:
		return writeStatistics(ctx, w, text, spec)
	case Lines:
		return writeLines(ctx, w, text, spec.From, spec.To)
	case Failures:
		return writeFailures(ctx, w, text)
	}
	return copyBlocks(w, stream(ctx, text))
}

// copyBlocks is io.Copy in the reader's own large blocks, which io.Copy would bypass.
func copyBlocks(w io.Writer, r *bufio.Reader) error {
	_, err := io.Copy(struct{ io.Writer }{w}, struct{ io.Reader }{r})
	return err
}

func writeTable(ctx context.Context, w io.Writer, text *io.SectionReader, spec Spec) error {
	q, err := newQuery(ctx, text, spec)
	if err != nil {
		return err
	}
	var line bytes.Buffer
	encoder, picked := csv.NewWriter(&line), make([]string, len(q.chosen))
	encode := func(cells []string) (string, int) {
		for i, column := range q.chosen {
			picked[i] = cells[column]
		}
		line.Reset()
		_ = encoder.Write(picked) // a bytes.Buffer takes every write
		encoder.Flush()
		return line.String(), line.Len()
	}
	emit := func(row string) error {
		_, err := io.WriteString(w, row)
		return err
	}
	header, _ := encode(q.header)
	if err := emit(header); err != nil {
		return err
	}
	return rank(q, encode, emit)
}

type lineCounter struct {
	w     io.Writer
	lines int
}

func (c *lineCounter) Write(p []byte) (int, error) {
	c.lines += bytes.Count(p, newline)
	return c.w.Write(p)
}
