package metrics

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// line is a line that is not blank. It runs on over the line breaks in a quoted cell.
type line struct {
	text   string
	number int
}

func (l line) isComment() bool { return strings.HasPrefix(strings.TrimLeft(l.text, " "), "#") }

// lineReader reads a file's lines, and lets the first of them be looked at beforehand.
type lineReader struct {
	scanner *bufio.Scanner
	number  int
	peeked  []line
	err     error // what ended the lines, unless it was the end of the file
}

func newLineReader(r io.Reader) *lineReader {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxRow)
	scanner.Split(scanLines)
	return &lineReader{scanner: scanner}
}

// scanLines is bufio.ScanLines, but a lone carriage return ends a line too.
func scanLines(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// peek returns the first lines, among which the header must be. next returns them again.
func (r *lineReader) peek() []line {
	const mostLines = 50 // not counting comments
	for lines, size := 0, 0; lines < mostLines && size < 2*maxRow; {
		l, ok := r.scan()
		if !ok {
			break
		}
		if r.peeked, size = append(r.peeked, l), size+len(l.text)+len("\n"); !l.isComment() {
			lines++
		}
	}
	return r.peeked
}

// next returns io.EOF after the last line.
func (r *lineReader) next() (line, error) {
	if len(r.peeked) > 0 {
		l := r.peeked[0]
		r.peeked = r.peeked[1:]
		return l, nil
	}
	if l, ok := r.scan(); ok {
		return l, nil
	}
	return line{}, cmp.Or(r.err, io.EOF)
}

func (r *lineReader) scan() (line, bool) {
	for r.err == nil && r.scanPhysical() {
		l := line{r.scanner.Text(), r.number}
		if strings.Trim(l.text, " ") == "" {
			continue
		}
		if !l.isComment() && opensQuote(l.text) {
			l.text = r.finishQuote(l)
		}
		return l, r.err == nil
	}
	return line{}, false
}

func (r *lineReader) scanPhysical() bool {
	r.number++
	ok := r.scanner.Scan()
	if err := r.scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		r.err = errLongRow
	} else if err != nil {
		r.err = ErrUnreadable
	}
	return ok && r.err == nil
}

// openCell matches a line that ends inside a quoted cell.
var openCell = regexp.MustCompile(`(?:^|[,;|\t ])"(?:[^"]|"")*$`)

func opensQuote(text string) bool {
	return strings.Count(text, `"`)%2 == 1 && text[0] != '{' && openCell.MatchString(text)
}

// finishQuote reads on to the line on which the quotes are balanced.
func (r *lineReader) finishQuote(start line) string {
	text := []byte(start.text)
	for r.scanPhysical() {
		if text = append(append(text, '\n'), r.scanner.Bytes()...); len(text) > maxRow {
			break
		}
		if bytes.Count(r.scanner.Bytes(), []byte{'"'})%2 == 1 {
			return string(text)
		}
	}
	r.err = cmp.Or(r.err, fmt.Errorf("has a quote on line %d that is never closed", start.number))
	return ""
}
