package review

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// Curve is a line through points, in their order.
type Curve struct {
	Points []view.Point
	Steps  bool // each value holds until the next, as a best so far does; X must not fall
	Marked bool // it stands out from the other curves, and ends in a star
}

// DrawCurves draws curves and their axes in w by h cells. It skips points that
// are not finite, and returns no lines if none is left or the space is too small.
func DrawCurves(t *ui.Theme, curves []Curve, w, h int) []string {
	var all []view.Point
	others := plainInk
	curves = slices.Clone(curves)
	for i, curve := range curves {
		curves[i].Points = slices.DeleteFunc(slices.Clone(curve.Points), func(p view.Point) bool { return math.IsNaN(p.X*0 + p.Y*0) })
		if all = append(all, curves[i].Points...); curve.Marked {
			others = faintInk
		}
	}
	x, y := view.Axes(all)
	c := newChart(x, y, w, h)
	if len(all) == 0 || c == nil {
		return nil
	}
	for _, curve := range curves {
		if !curve.Marked {
			c.curve(curve, others)
		} else if c.curve(curve, bestInk); len(curve.Points) > 0 {
			c.star(curve.Points[len(curve.Points)-1])
		}
	}
	return c.render(t)
}

// chart is a canvas with labelled axes.
type chart struct {
	*canvas
	x, y    view.Axis
	yLabels []string // for each row
	margin  int      // the width of the longest
}

// newChart returns nil if there is no room.
func newChart(x, y view.Axis, w, h int) *chart {
	const axisRows, axisColumns, rowsPerTick = 2, 4, 2
	if h -= axisRows; h < 1 || x.Min > x.Max {
		return nil
	}
	c := &chart{canvas: &canvas{w: 1, h: h}, x: x, y: y, yLabels: make([]string, h)}
	ticks := y.Ticks(min(h/rowsPerTick, 8))
	for i, label := range tickLabels(ticks) {
		_, row := c.charAt(view.Point{Y: y.Share(ticks[i])})
		c.yLabels[row], c.margin = label, max(c.margin, len(label)+1)
	}
	if w -= c.margin + axisColumns; w < 1 {
		return nil
	}
	c.canvas = newCanvas(w, h)
	return c
}

// tickLabels writes numbers with the fewest digits that tell them apart.
func tickLabels(ticks []float64) []string {
	labels := make([]string, len(ticks))
	for digits := 4; ; digits++ {
		for i, x := range ticks {
			if labels[i] = formatNumber(x+0, 'g', digits); math.Abs(x) >= 1e3 && math.Abs(x) < 1e7 && x == math.Trunc(x) {
				labels[i] = strconv.FormatFloat(x, 'f', 0, 64)
			}
		}
		if digits == 17 || len(slices.Compact(slices.Clone(labels))) == len(labels) {
			return labels
		}
	}
}

func (c *chart) place(p view.Point) view.Point {
	return view.Point{X: c.x.Share(p.X), Y: c.y.Share(p.Y)}
}

func (c *chart) star(p view.Point) { c.mark(c.place(p), '★', bestInk) }

func (c *chart) curve(curve Curve, with ink) {
	places := make([]view.Point, len(curve.Points))
	for i, p := range curve.Points {
		places[i] = c.place(p)
	}
	if curve.Steps {
		c.stairs(places, with)
		return
	}
	for i, p := range places {
		c.line(places[max(i-1, 0)], p, with)
	}
}

// scatter draws many points as dots. A few, which would be hard to see so, are bullets.
func (c *chart) scatter(plot *view.Plot) {
	const few = 150
	inks := [...]ink{view.UnfinishedDot: faintInk, view.PassedDot: plainInk}
	symbols := [...]rune{view.UnfinishedDot: '×', view.PassedDot: '•'}
	for y := range plot.Dots {
		for x, dot := range &plot.Dots[y] {
			if dot == view.NoDot {
				continue
			}
			if p := (view.Point{X: float64(x) / (view.PlotSize - 1), Y: float64(y) / (view.PlotSize - 1)}); plot.Points > few {
				c.dot(p, inks[dot])
			} else {
				c.mark(p, symbols[dot], inks[dot])
			}
		}
	}
}

func (c *chart) render(t *ui.Theme) (lines []string) {
	for y, label := range c.yLabels {
		axis := " ┤ "
		if label == "" {
			axis = " │ "
		}
		lines = append(lines, t.Faint.Render(ui.FitRight(label, c.margin)+axis)+c.row(t, y))
	}
	rule, labels := c.xAxis()
	indent := strings.Repeat(" ", c.margin+1)
	return append(lines, t.Faint.Render(indent+"└"+rule), t.Faint.Render(indent+" "+labels))
}

// xAxis returns the line under the canvas, and the labels under that. Both overhang it by a cell on each side.
func (c *chart) xAxis() (rule, line string) {
	const columnsPerTick = 9
	var ticks []float64
	var labels []string
	for i, name := range c.x.Names {
		ticks, labels = append(ticks, float64(i)), append(labels, ui.Safe(name, max(c.w/len(c.x.Names)-1, 4)))
	}
	if ticks == nil {
		ticks = c.x.Ticks(min(c.w/columnsPerTick, 12))
		labels = tickLabels(ticks)
	}
	marks := slices.Repeat([]rune{'─'}, c.w+2)
	for i, label := range labels {
		column, _ := c.charAt(view.Point{X: c.x.Share(ticks[i])})
		marks[column+1] = '┬'
		start := min(max(column+1-ui.Width(label)/2, 0), len(marks)-ui.Width(label))
		if start > ui.Width(line) || start == 0 && line == "" {
			line = ui.Fit(line, start) + label
		}
	}
	return string(marks), line
}
