package engine

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"glados-agent/internal/number"
)

const (
	ticks    = 5
	maxLabel = 11 // characters
	dotSize  = 5
)

// plot is one column of the results against another.
type plot struct {
	x, y    axis
	problem string // why it cannot be drawn
}

// axis holds one coordinate of every point.
type axis struct {
	name  string
	cells []string
}

// scatter picks the points: the rows in which neither column is empty, infinite or NaN.
func (o *outputs) scatter() (plot, error) {
	p := plot{x: axis{name: o.manifest.ScatterX}, y: axis{name: o.manifest.ScatterY}}
	var header []string
	var x, y int
	err := o.table(func(cells []string) error {
		if header == nil {
			header, x, y = cells, columnNamed(cells, p.x.name), columnNamed(cells, p.y.name)
		} else if x >= 0 && y >= 0 && plottable(cells[x]) && plottable(cells[y]) {
			p.x.cells, p.y.cells = append(p.x.cells, cells[x]), append(p.y.cells, cells[y])
		}
		return nil
	})
	switch {
	case x < 0:
		p.problem = fmt.Sprintf("the results have no column %q", p.x.name)
	case y < 0:
		p.problem = fmt.Sprintf("the results have no column %q", p.y.name)
	case len(p.x.cells) == 0:
		p.problem = "no trial has both values"
	}
	return p, err
}

// columnNamed allows for an ini run's parameter columns, which are in lower case.
func columnNamed(header []string, name string) int {
	if i := slices.Index(header, name); i >= 0 {
		return i
	}
	return slices.Index(header, strings.ToLower(name))
}

func plottable(cell string) bool {
	value, _ := number.Parse(cell)
	return strings.TrimSpace(cell) != "" && !number.IsNaN(cell) && !math.IsInf(value, 0)
}

type tick struct {
	at    float64
	label string
}

// scale places each cell, and a few labels, between 0 and 1.
func (a axis) scale() (places []float64, marks []tick) {
	for _, cell := range a.cells {
		value, ok := number.Parse(cell)
		if !ok {
			return a.categories()
		}
		places = append(places, value)
	}
	low, high := slices.Min(places), slices.Max(places)
	if low == high {
		return a.categories()
	}
	for i, value := range places {
		places[i] = (value/2 - low/2) / (high/2 - low/2) // halved, so that the span cannot overflow
	}
	for i := range ticks {
		at := float64(i) / (ticks - 1)
		marks = append(marks, tick{at, strconv.FormatFloat(low*(1-at)+high*at, 'g', 5, 64)})
	}
	return places, marks
}

// categories is scale for cells that are not all numbers: evenly spaced, in sorted order.
func (a axis) categories() (places []float64, marks []tick) {
	names := slices.Compact(slices.Sorted(slices.Values(a.cells)))
	at := func(i int) float64 { return (float64(i) + 0.5) / float64(len(names)) }
	for _, cell := range a.cells {
		i, _ := slices.BinarySearch(names, cell)
		places = append(places, at(i))
	}
	for i := 0; i < len(names); i += 1 + len(names)/(ticks+2) {
		marks = append(marks, tick{at(i), fmt.Sprintf("%.*s", maxLabel, names[i])})
	}
	return places, marks
}

func (p plot) draw() image.Image {
	white, grid, dot := color.White, color.Gray{Y: 0xdd}, color.RGBA{R: 0x1f, G: 0x77, B: 0xb4, A: 0xff}
	canvas := image.NewRGBA(image.Rect(0, 0, 640, 480))
	area := image.Rect(100, 45, 590, 420)
	fill := func(r image.Rectangle, c color.Color) {
		draw.Draw(canvas, r, image.NewUniform(c), image.Point{}, draw.Src)
	}
	// write puts the share anchor of the text's width to the left of x.
	write := func(text string, x, y int, anchor float64) {
		x -= int(anchor * float64(font.MeasureString(basicfont.Face7x13, text).Round()))
		(&font.Drawer{Dst: canvas, Src: image.Black, Face: basicfont.Face7x13, Dot: fixed.P(x, y)}).DrawString(text)
	}
	across := func(at float64) int { return area.Min.X + int(at*float64(area.Dx())) }
	up := func(at float64) int { return area.Max.Y - int(at*float64(area.Dy())) }

	fill(canvas.Bounds(), white)
	xs, xMarks := p.x.scale()
	ys, yMarks := p.y.scale()
	for _, m := range xMarks {
		fill(image.Rect(across(m.at), area.Min.Y, across(m.at)+1, area.Max.Y), grid)
		write(m.label, across(m.at), area.Max.Y+20, 0.5)
	}
	for _, m := range yMarks {
		fill(image.Rect(area.Min.X, up(m.at), area.Max.X, up(m.at)+1), grid)
		write(m.label, area.Min.X-10, up(m.at)+4, 1)
	}
	write(p.x.name, across(0.5), area.Max.Y+45, 0.5)
	write(p.y.name, 10, area.Min.Y-20, 0)
	for i := range xs {
		fill(image.Rect(0, 0, dotSize, dotSize).Add(image.Pt(across(xs[i])-dotSize/2, up(ys[i])-dotSize/2)), dot)
	}
	return canvas
}
