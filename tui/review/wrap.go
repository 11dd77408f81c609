package review

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"glados-agent/handoff/view"
	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

// segmentSize is about how much of a long line is wrapped at a time.
const segmentSize = 2 << 10

// wrapped lays out a text of any size in rows, and reads only what is in sight.
// A place in it is a byte offset, so it needs no index.
type wrapped struct {
	text    *io.SectionReader
	width   int
	compact bool // shorten the fixed start of a log record
	err     error

	blockStart int64
	block      []byte
	rows       []textRow // of the segment last used
}

// textRow is one row on screen: the bytes [start, end), made visible.
type textRow struct {
	start, end int64
	text       string
	first      bool // of its line
	prefix     int  // bytes of text that are a log record's time and level
}

func (t *wrapped) resize(width int) {
	if width = max(width, 1); width != t.width {
		t.width, t.rows = width, nil
	}
}

func (t *wrapped) read(from, to int64) []byte {
	const around = 32 << 10
	from, to = max(from, 0), min(to, t.text.Size())
	if from < t.blockStart || to > t.blockStart+int64(len(t.block)) {
		var err error
		t.blockStart = max(from-around, 0)
		if t.block, err = view.ReadRange(t.text, t.blockStart, to+around); err != nil {
			t.err = err
		}
	}
	return t.block[from-t.blockStart : to-t.blockStart]
}

// segment returns the line that holds an offset. A long line is also cut at each
// multiple of segmentSize that follows that many bytes with no line break, a
// rule that gives the same cuts from wherever it is applied.
func (t *wrapped) segment(offset int64) (start, end int64) {
	base := max(offset/segmentSize-2, 0) * segmentSize
	near := t.read(base, base+4*segmentSize+utf8.UTFMax)
	at := int(offset - base)
	from, to := bytes.LastIndexByte(near[:at], '\n')+1, len(near)
	if i := bytes.IndexByte(near[at:], '\n'); i >= 0 {
		to = at + i + 1
	}
	for multiple := segmentSize; multiple < len(near); multiple += segmentSize {
		if bytes.IndexByte(near[multiple-segmentSize:multiple], '\n') >= 0 {
			continue
		}
		cut := multiple
		for cut < min(multiple+utf8.UTFMax-1, len(near)) && (!utf8.RuneStart(near[cut]) || near[cut] == '\n' && near[cut-1] != '\n') {
			cut++
		}
		if cut <= at {
			from = max(from, cut)
		} else {
			to = min(to, cut)
		}
	}
	return base + int64(from), base + int64(to)
}

// recordStart matches only a start that holds nothing but the time and the level.
var recordStart = regexp.MustCompile(`^\d{4}-\d\d-\d\dT(\d\d:\d\d:\d\d)\.\d{3}[-+]\d\d:\d\d \| (INFO|WARNING|ERROR) \| glados\.experiment \| `)

func (t *wrapped) wrap(start, end int64) []textRow {
	r := textRow{start: start, first: start == 0 || t.read(start-1, start)[0] == '\n'}
	line := t.read(start, end)
	if cut, ok := bytes.CutSuffix(line, []byte("\n")); ok {
		line = bytes.TrimSuffix(cut, []byte("\r"))
	}
	var text strings.Builder
	var rows []textRow
	at := 0
	if t.compact && r.first {
		if match := recordStart.FindSubmatch(line); match != nil {
			r.prefix, _ = fmt.Fprintf(&text, "%s %-5s ", match[1], match[2])
			at = len(match[0])
		}
	}
	for used := r.prefix; at < len(line); {
		shown, width, size := glyph(line[at:])
		if used+width > t.width && used > 0 {
			r.text, r.end = text.String(), start+int64(at)
			rows, r, used = append(rows, r), textRow{start: r.end}, 0
			text.Reset()
		}
		text.Write(shown)
		used, at = used+width, at+size
	}
	r.text, r.end = text.String(), end
	return append(rows, r)
}

// glyph returns the first character of text as it is drawn, its cells, and its bytes.
func glyph(text []byte) (shown []byte, width, size int) {
	if ' ' <= text[0] && text[0] <= '~' {
		return text[:1], 1, 1
	}
	_, size = utf8.DecodeRune(text)
	s := visible.Text(string(text[:size]))
	return []byte(s), max(ui.Width(s), ui.Width("a"+s)-1), size
}

// rowAt returns the row that holds an offset, or the nearest. The text must not be empty.
func (t *wrapped) rowAt(offset int64) textRow {
	offset = max(min(offset, t.text.Size()-1), 0)
	if len(t.rows) == 0 || offset < t.rows[0].start || offset >= t.rows[len(t.rows)-1].end {
		t.rows = t.wrap(t.segment(offset))
	}
	return t.rows[slices.IndexFunc(t.rows, func(r textRow) bool { return offset < r.end })]
}

// step returns the start of the row n rows after the one that holds offset; or before, if n is negative.
func (t *wrapped) step(offset int64, n int) int64 {
	if t.text.Size() == 0 {
		return 0
	}
	r := t.rowAt(offset)
	for ; n > 0 && r.end < t.text.Size(); n-- {
		r = t.rowAt(r.end)
	}
	for ; n < 0 && r.start > 0; n++ {
		r = t.rowAt(r.start - 1)
	}
	return r.start
}

// screen returns up to h rows from the one that holds top. At the text's end it starts earlier, to stay full.
func (t *wrapped) screen(top int64, h int) []textRow {
	var rows []textRow
	for at := top; len(rows) < h && at < t.text.Size(); at = rows[len(rows)-1].end {
		rows = append(rows, t.rowAt(at))
	}
	for len(rows) > 0 && len(rows) < h && rows[0].start > 0 {
		rows = slices.Insert(rows, 0, t.rowAt(rows[0].start-1))
	}
	return rows
}
