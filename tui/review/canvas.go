package review

import (
	"math"
	"strings"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// ink is how something is drawn. A later one covers an earlier one.
type ink uint8

const (
	noInk ink = iota
	faintInk
	plainInk
	bestInk
)

const brailleBlank = '\u2800'

// canvas is a drawing in w by h characters, each a symbol or two by four braille dots.
// Places on it are shares of its width and height, from the bottom left.
type canvas struct {
	w, h  int
	chars []rune
	inks  []ink
}

func newCanvas(w, h int) *canvas { return &canvas{w, h, make([]rune, w*h), make([]ink, w*h)} }

// dotAt returns the column and the row of the dot at a place.
func (c *canvas) dotAt(p view.Point) (x, y int) {
	return int(math.Round(p.X * float64(2*c.w-1))), int(math.Round((1 - p.Y) * float64(4*c.h-1)))
}

// charAt returns the column and the row of the character at a place.
func (c *canvas) charAt(p view.Point) (x, y int) {
	x, y = c.dotAt(p)
	return x / 2, y / 4
}

// claim returns a character for drawing in an ink, or nil if a stronger one has it.
func (c *canvas) claim(x, y int, with ink) *rune {
	i := y*c.w + x
	if c.inks[i] > with {
		return nil
	}
	if c.inks[i] < with {
		c.chars[i], c.inks[i] = brailleBlank, with
	}
	return &c.chars[i]
}

func (c *canvas) setDot(x, y int, with ink) {
	bits := [4][2]rune{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}
	if char := c.claim(x/2, y/4, with); char != nil && *char&^0xFF == brailleBlank {
		*char |= bits[y%4][x%2]
	}
}

func (c *canvas) dot(p view.Point, with ink) {
	x, y := c.dotAt(p)
	c.setDot(x, y, with)
}

func (c *canvas) line(from, to view.Point, with ink) {
	x0, y0 := c.dotAt(from)
	x1, y1 := c.dotAt(to)
	steps := max(x1-x0, x0-x1, y1-y0, y0-y1, 1)
	between := func(a, b, i int) int { return (2*(a*(steps-i)+b*i) + steps) / (2 * steps) }
	for i := range steps + 1 {
		c.setDot(between(x0, x1, i), between(y0, y1, i), with)
	}
}

// stairs draws a solid line, from left to right, that keeps the height of each place until the next.
func (c *canvas) stairs(places []view.Point, with ink) {
	if len(places) == 0 {
		return
	}
	x, y := c.charAt(places[0])
	put := func(row int, symbol rune) {
		if char := c.claim(x, row, with); char != nil {
			*char = symbol
		}
	}
	for ; len(places) > 0; x++ {
		from := y
		for ; len(places) > 0; places = places[1:] {
			column, row := c.charAt(places[0])
			if column > x {
				break
			}
			y = row
		}
		for row := min(from, y); row <= max(from, y); row++ {
			put(row, '│')
		}
		switch {
		case y > from:
			put(from, '╮')
			put(y, '╰')
		case y < from:
			put(from, '╯')
			put(y, '╭')
		default:
			put(y, '─')
		}
	}
}

// mark draws a symbol. Bullets that meet make a larger one.
func (c *canvas) mark(p view.Point, symbol rune, with ink) {
	x, y := c.charAt(p)
	if char := c.claim(x, y, with); char != nil {
		if symbol == '•' && (*char == '•' || *char == '●') {
			symbol = '●'
		}
		*char = symbol
	}
}

func (c *canvas) row(t *ui.Theme, y int) string {
	styles := [...]*ui.Style{faintInk: &t.Faint, plainInk: &t.Accent, bestInk: new(ui.NewStyle(t.Success.Bold(true)))}
	chars, inks := c.chars[y*c.w:][:c.w], c.inks[y*c.w:][:c.w]
	var line strings.Builder
	for from, to := 0, 0; from < c.w; from = to {
		for to < c.w && inks[to] == inks[from] {
			to++
		}
		if inks[from] == noInk {
			line.WriteString(strings.Repeat(" ", to-from))
		} else {
			line.WriteString(styles[inks[from]].Render(string(chars[from:to])))
		}
	}
	return line.String()
}
