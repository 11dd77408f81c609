package review

import (
	"strings"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

const (
	maxCellWidth = 30
	cellGap      = 2
)

// cell is one cell of a table on screen. Its text may be outside text.
type cell struct {
	text  string
	style *ui.Style // nil for plain
	right bool
	// fit, if set, draws the cell in at most w cells, in place of text. What it returns is safe.
	fit func(w int) string
}

func (x cell) within(w int) string {
	if x.fit != nil {
		return x.fit(w)
	}
	return shortValue(x.text, w)
}

// nameCell is a column's name, shortened to fit between marks that stay whole.
func nameCell(before string, c view.Column, after string) cell {
	return cell{fit: func(w int) string { return before + shortName(c.String(), w-ui.Width(before+after)) + after }}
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
	lead   int // how many of the first columns are narrowed to be in sight together
	gap    int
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
	natural := func(column int) int {
		for _, r := range shown {
			c.widen(column, ui.Width(r.cell(column).within(maxCellWidth)))
		}
		return c.widths[column]
	}
	const margins = 4 // the cursor and the mark on the left, the arrow on the right
	lead := make([]int, min(c.lead, columns))
	for i := range lead {
		lead[i] = natural(i)
	}
	c.gap = squeeze(lead, w-margins)
	width := func(column int) int {
		if column < len(lead) {
			return lead[column]
		}
		return natural(column)
	}
	c.reveal(columns, w-margins, width)

	lines := make([]string, len(shown))
	next, free := c.left, w-margins
	for ; next < columns && free > 1; next++ {
		cellWidth := width(next)
		for i, r := range shown {
			lines[i] += c.draw(t, r.cell(next), cellWidth, free, i > 0 && from+i-1 == c.Index, next == c.column)
		}
		free -= cellWidth + c.gap
	}
	for i, r := range shown[1:] {
		lines[i+1] = c.frameRow(t, r.mark, lines[i+1], from+i == c.Index, w)
	}
	lines[0] = arrow(t, "‹", c.left > 0) + "  " + ui.Fit(lines[0], w-margins) + arrow(t, "›", next < columns || free < -c.gap)
	return lines
}

// squeeze narrows columns, the widest first, until they fit in the free cells or
// can be no narrower. It returns the gap to leave between them. The first, which
// is the metric, gives way last.
func squeeze(widths []int, free int) (gap int) {
	const narrowest, favour = 5, 4
	over := cellGap*(len(widths)-1) - free
	for _, w := range widths {
		over += w
	}
	for gap = cellGap; over > 0 && len(widths) > 0; over-- {
		widest, most := 0, widths[0]-favour
		for i := 1; i < len(widths); i++ {
			if widths[i] >= most {
				widest, most = i, widths[i]
			}
		}
		if most < numberWidth && gap > 1 {
			if gap, over = 1, over-(len(widths)-1); over <= 0 {
				break
			}
		}
		if most <= narrowest {
			break
		}
		widths[widest]--
	}
	return gap
}

// reveal scrolls sideways until the cursor's column is in sight.
func (c *cells) reveal(columns, free int, width func(int) int) {
	c.column = max(min(c.column, columns-1), 0)
	first := c.column
	for free -= width(first); first > c.left; first-- {
		if free -= width(first-1) + c.gap; free < 0 {
			break
		}
	}
	c.left = first
}

// draw returns a cell and the gap after it, in no more than the free cells.
func (c *cells) draw(t *ui.Theme, x cell, width, free int, onRow, onColumn bool) string {
	text := x.within(width)
	if x.right && width <= free {
		text = ui.FitRight(text, width)
	}
	text = ui.Fit(text, min(width, free))
	gap := strings.Repeat(" ", max(min(c.gap, free-width), 0))
	switch {
	case onRow && onColumn:
		return t.Focus.Render(text) + t.Selected.Render(gap)
	case onRow && x.style != nil:
		return ui.NewStyle(x.style.Inherit(t.Selected.Style)).Render(text + gap)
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

func paint(style *ui.Style, text string) string {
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
