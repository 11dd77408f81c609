package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
)

// linesPerCheck is how often a scan looks at its context.
const linesPerCheck = 1024

// A visitor gets a line, with its line break, and the offset where it starts.
// The bytes are valid only during the call. A line longer than maxLine comes in
// pieces. Returning false ends the scan.
type visitor func(offset int64, text []byte) bool

// scanForward visits the lines in [start, end), and returns where the last one
// visited ends. It leaves out a last line that has no line break yet.
func scanForward(ctx context.Context, f io.ReaderAt, start, end int64, visit visitor) (int64, error) {
	r := bufio.NewReaderSize(io.NewSectionReader(f, start, max(0, end-start)), maxLine)
	for n := 0; ; n++ {
		if n%linesPerCheck == 0 && ctx.Err() != nil {
			return start, ctx.Err()
		}
		text, err := r.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return start, nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return start, err
		}
		more := visit(start, text)
		if start += int64(len(text)); !more {
			return start, nil
		}
	}
}

// scanBackward visits the lines before end, last first, and returns where the
// last one visited starts. The first one visited may lack its line break.
func scanBackward(ctx context.Context, f io.ReaderAt, end int64, visit visitor) (int64, error) {
	buffer := make([]byte, maxLine)
	for end > 0 {
		if err := ctx.Err(); err != nil {
			return end, err
		}
		start := max(0, end-maxLine)
		block := buffer[:end-start]
		if _, err := f.ReadAt(block, start); err != nil {
			return end, err
		}
		for len(block) > 0 {
			at := bytes.LastIndexByte(block[:len(block)-1], '\n') + 1
			if at == 0 && start > 0 && len(block) < maxLine {
				break // the line starts in the block before
			}
			if end = start + int64(at); !visit(end, block[at:]) {
				return end, nil
			}
			block = block[:at]
		}
	}
	return 0, nil
}

func endsLine(text []byte) bool { return bytes.HasSuffix(text, []byte("\n")) }
