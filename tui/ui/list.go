package ui

import (
	"fmt"
	"slices"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
)

// List is a cursor in a scrolling list of any length. Its zero value is ready to use.
type List struct {
	Index       int  // the selected item
	Unfocused   bool // no row is marked
	top, height int
}

// Select moves the cursor to item i of n, or as near as it can.
func (l *List) Select(i, n int) { l.Index = max(min(i, n-1), 0) }

// Keys moves the cursor among n items.
func (l *List) Keys(n int) Keys {
	return Motion(func(rows int) { l.Select(l.Index+rows, n) }, max(l.height-1, 1),
		func() { l.Select(0, n) }, func() { l.Select(n-1, n) })
}

// Motion is the keys that move up and down, the same on every screen.
func Motion(move func(rows int), page int, first, last func()) Keys {
	return Keys{
		Act("down j", "move", func() { move(1) }).As("↑↓ jk").HelpOnly(),
		Act("up k", "", func() { move(-1) }),
		Act("pgdown ctrl+f", "page", func() { move(page) }).As("pgup/dn").HelpOnly(),
		Act("pgup ctrl+b", "", func() { move(-page) }),
		Act("home g", "first, last", first).As("g G").HelpOnly(),
		Act("end G", "", last),
	}
}

// Window returns the items [from, to) of n that h lines show, with the cursor among them.
func (l *List) Window(n, h int) (from, to int) {
	l.Select(l.Index, n)
	l.height = max(h, 0)
	l.top = max(min(l.top, l.Index, n-l.height), l.Index-max(h, 1)+1, 0)
	return l.top, min(l.top+l.height, n)
}

// Position says where the cursor is among n items: "3/120".
func (l *List) Position(n int) string {
	return fmt.Sprintf("%s/%s", humanize.Comma(int64(min(l.Index+1, n))), humanize.Comma(int64(n)))
}

// Gutter is the cells that Row puts before a line.
const Gutter = 2

// Row draws one line of a list, w cells wide. The selected one is marked as well as highlighted.
func (t *Theme) Row(line string, selected bool, w int) string {
	if selected {
		return t.Selected.Render(Fit("▸ "+ansi.Strip(line), w))
	}
	return Clip("  "+line, w)
}

// Render draws h lines of a list of n items. It asks only for the items in sight.
func (l *List) Render(t *Theme, n, w, h int, item func(i int) string) []string {
	var lines []string
	for i, to := l.Window(n, h); i < to; i++ {
		lines = append(lines, t.Row(item(i), i == l.Index && !l.Unfocused, w))
	}
	return Fill(lines, h)
}

// Column is a column of Table.
type Column struct {
	Title string
	Width int // 0 shares what the others leave
	Right bool
	Grow  bool // past Width, to the widest cell in sight; it is left out, with those after it, if it does not fit
}

// Table is Render with a header line and cells in columns. The cells must be safe text.
func (l *List) Table(t *Theme, columns []Column, n, w, h int, cells func(i int) []string) []string {
	const gap = 2
	from, to := l.Window(n, h-1)
	rows, columns := make([][]string, to-from), slices.Clone(columns)
	for i := range rows {
		rows[i] = cells(from + i)
		for j, c := range columns {
			if c.Grow {
				columns[j].Width = max(c.Width, Width(c.Title), Width(rows[i][j]))
			}
		}
	}
	spare, sharing := w-Gutter+gap, 0
	titles := make([]string, len(columns))
	for i, c := range columns {
		titles[i], spare = c.Title, spare-c.Width-gap
		if c.Width == 0 {
			sharing++
		}
	}
	line := func(cells []string) (s string) {
		end := Gutter
		for i, c := range columns {
			fit, width := Fit, c.Width
			if c.Right {
				fit = FitRight
			}
			if width == 0 {
				width = max(spare/sharing, 1)
			}
			if end += min(i, 1)*gap + width; c.Grow && end > w {
				break // a number cut short would read as another
			}
			s += spaces(min(i, 1)*gap) + fit(cells[i], width)
		}
		return s
	}
	header := t.Faint.Render(t.Row(line(titles), false, w))
	return append([]string{header}, l.Render(t, n, w, h-1, func(i int) string { return line(rows[i-from]) })...)
}

// Scroll is a position in lines that have no cursor. Its zero value is ready to use.
type Scroll struct{ top, height int }

// Keys scrolls. The next Render keeps the position within the lines.
func (s *Scroll) Keys() Keys {
	const beyond = 1 << 30
	return Motion(func(rows int) { s.top = max(s.top+rows, 0) }, max(s.height-1, 1),
		func() { s.top = 0 }, func() { s.top = beyond })
}

// Render returns the h lines in sight.
func (s *Scroll) Render(lines []string, h int) []string {
	s.top, s.height = max(min(s.top, len(lines)-h), 0), h
	return Fill(lines[s.top:], h)
}
