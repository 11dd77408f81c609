package engine

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// How much of a failed trial's output goes into the log. The archive has all of it.
const (
	maxStderrTail = 8 << 10
	maxStdoutTail = 4 << 10
	maxTailLines  = 200
	// lineEdge is how much is kept of each end of a very long line.
	lineEdge = 1 << 10
	ellipsis = "[...]"
)

// tailOfFile is empty for a file that is missing.
func tailOfFile(path string, limit int) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	return tailOf(f, limit)
}

// tailOf is the end of a program's output as a terminal would leave it: without
// colours, and with only the last state of each line that a progress bar redrew.
func tailOf(output io.Reader, limit int) string {
	s := &screen{lines: [][]byte{nil}}
	parser := ansi.NewParser()
	parser.SetHandler(ansi.Handler{Print: s.print, Execute: s.control, HandleCsi: s.sequence})
	var encoded [utf8.UTFMax]byte
	for in := bufio.NewReader(output); ; {
		r, _, err := in.ReadRune()
		if err != nil {
			break
		}
		if r == '\n' {
			parser.Reset() // an unfinished sequence must not swallow the lines after it
		}
		for _, b := range utf8.AppendRune(encoded[:0], r) {
			parser.Advance(b)
		}
	}
	text := strings.TrimRight(string(bytes.Join(s.lines, []byte("\n"))), " \n")
	if s.scrolled || len(text) > limit {
		return ellipsis + text[max(0, len(text)-limit):]
	}
	return text
}

// screen holds the last lines of a terminal. It has no columns: text written from the start of a line replaces all of it.
type screen struct {
	lines    [][]byte
	row      int
	atStart  bool
	scrolled bool // earlier lines were dropped
}

func (s *screen) print(r rune) {
	line := s.lines[s.row]
	if s.atStart {
		line, s.atStart = line[:0], false
	}
	if len(line) > 4*lineEdge {
		line = append(append(line[:lineEdge], ellipsis...), line[len(line)-lineEdge:]...)
	}
	s.lines[s.row] = utf8.AppendRune(line, r)
}

func (s *screen) control(c byte) {
	switch c {
	case '\t':
		s.print('\t')
	case '\r':
		s.atStart = true
	case '\b':
		_, size := utf8.DecodeLastRune(s.lines[s.row])
		s.lines[s.row] = s.lines[s.row][:len(s.lines[s.row])-size]
	case '\n':
		if s.row, s.atStart = s.row+1, true; s.row == len(s.lines) {
			s.lines = append(s.lines, nil)
		}
		if len(s.lines) > maxTailLines {
			s.lines, s.row, s.scrolled = s.lines[1:], s.row-1, true
		}
	}
}

func (s *screen) sequence(cmd ansi.Cmd, params ansi.Params) {
	n, _, _ := params.Param(0, 0)
	switch final := cmd.Final(); final {
	case 'A', 'F': // up
		s.row, s.atStart = max(0, s.row-max(n, 1)), s.atStart || final == 'F'
	case 'B', 'E': // down
		s.row, s.atStart = min(len(s.lines)-1, s.row+max(n, 1)), s.atStart || final == 'E'
	case 'G': // to a column
		s.atStart = n <= 1
	case 'D': // left
		s.atStart = s.atStart || n >= utf8.RuneCount(s.lines[s.row])
	case 'K': // erase in the line
		if n != 0 || s.atStart {
			s.lines[s.row] = nil
		}
	}
}
