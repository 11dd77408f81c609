package review

import (
	"strings"

	"charm.land/lipgloss/v2"

	"glados-agent/tui/ui"
)

const (
	maxCellWidth = 30
	cellGap      = 2
)

// cell is one cell of a table on screen. Its text may be outside text.
type cell struct {
	text  string
	style *lipgloss.Style // nil for plain
	right bool
}

// row is a row of a table on screen. It makes only the cells that are in sight.
type row struct {
	mark cell // one character before the first cell
	cell func(column int) cell
}

// cells is a table that scrolls both ways, with a cursor on one cell.
type cells struct {
	ui.List
	column int
	left   int
	widths map[int]int // they only grow, so that scrolling does not shake the table
}

func (c *cells) keys(rows, columns int) ui.Keys {
	to := func(column int) { c.column = max(min(column, columns-1), 0) }
	return append(c.Keys(rows),
		ui.Act("right l", "column", func() { to(c.column + 1) }).As("←→ hl").HelpOnly(),
		ui.Act("left h", "", func() { to(c.column - 1) }),
		ui.Act("0 ^", "first, last column", func() { to(0) }).As("0 $").HelpOnly(),
		ui.Act("$", "", func() { to(columns) }))
}

// widen makes a column at least w cells wide, up to the most that a column takes.
func (c *cells) widen(column, w int) {
	if c.widths == nil {
		c.widths = map[int]int{}
	}
	c.widths[column] = max(c.widths[column], min(w, maxCellWidth), 1)
}

// render draws a header, and under it the rows in sight.
func (c *cells) render(t *ui.Theme, header row, rows, columns, w, h int, rowAt func(int) row) []string {
	if columns == 0 {
		return nil
	}
	from, to := c.Window(rows, h-1)
	shown := []row{header}
	for i := from; i < to; i++ {
		shown = append(shown, rowAt(i))
	}
	width := func(column int) int {
		for _, r := range shown {
			c.widen(column, ui.Width(ui.Safe(r.cell(column).text, maxCellWidth)))
		}
		return c.widths[column]
	}
	const margins = 4 // the cursor and the mark on the left, the arrow on the right
	c.reveal(columns, w-margins, width)

	lines := make([]string, len(shown))
	next, free := c.left, w-margins
	for ; next < columns && free > 1; next++ {
		cellWidth := width(next)
		for i, r := range shown {
			lines[i] += c.draw(t, r.cell(next), cellWidth, free, i > 0 && from+i-1 == c.Index, next == c.column)
		}
		free -= cellWidth + cellGap
	}
	for i, r := range shown[1:] {
		lines[i+1] = c.frameRow(t, r.mark, lines[i+1], from+i == c.Index, w)
	}
	lines[0] = arrow(t, "‹", c.left > 0) + "  " + ui.Fit(lines[0], w-margins) + arrow(t, "›", next < columns || free < -cellGap)
	return lines
}

// reveal scrolls sideways until the cursor's column is in sight.
func (c *cells) reveal(columns, free int, width func(int) int) {
	c.column = max(min(c.column, columns-1), 0)
	first := c.column
	for free -= width(first); first > c.left; first-- {
		if free -= width(first-1) + cellGap; free < 0 {
			break
		}
	}
	c.left = first
}

// draw returns a cell and the gap after it, in no more than the free cells.
func (c *cells) draw(t *ui.Theme, x cell, width, free int, onRow, onColumn bool) string {
	text := ui.Safe(x.text, width)
	if x.right && width <= free {
		text = ui.FitRight(text, width)
	}
	text = ui.Fit(text, min(width, free))
	gap := strings.Repeat(" ", max(min(cellGap, free-width), 0))
	switch {
	case onRow && onColumn:
		return t.Focus.Render(text) + t.Selected.Render(gap)
	case onRow && x.style != nil:
		return x.style.Inherit(t.Selected).Render(text + gap)
	case onRow:
		return t.Selected.Render(text + gap)
	}
	return paint(x.style, text) + gap
}

func (c *cells) frameRow(t *ui.Theme, mark cell, line string, selected bool, w int) string {
	sign := ui.Fit(mark.text, 2)
	if !selected {
		return " " + paint(mark.style, sign) + line
	}
	return t.Selected.Render("▸"+sign) + line + t.Selected.Render(ui.Fit("", w-3-ui.Width(line)))
}

func arrow(t *ui.Theme, symbol string, shown bool) string {
	if !shown {
		return " "
	}
	return t.Accent.Render(symbol)
}

func paint(style *lipgloss.Style, text string) string {
	if style == nil {
		return text
	}
	return style.Render(text)
}

// rowCache keeps the rows in sight, so that a key reads only those that it brings into sight.
type rowCache[T any] struct {
	of   any
	rows map[int]T
}

func (c *rowCache[T]) get(of any, i int, read func(int) T) T {
	const most = 256
	if c.of != of || len(c.rows) > most {
		c.of, c.rows = of, map[int]T{}
	}
	r, ok := c.rows[i]
	if !ok {
		r = read(i)
		c.rows[i] = r
	}
	return r
}
