package view

import (
	"context"
	"io"
	"math"
	"strconv"
	"strings"

	"glados-agent/internal/number"
)

// PlotSize is the side of the square of dots that a Plot is kept in, so that
// drawing it costs the same for any number of rows.
const PlotSize = 512

// Plot is a scatter of one column against another.
type Plot struct {
	X, Y    Axis
	Points  int64
	Skipped int64                    // rows with nothing to plot, such as failed trials
	Dots    [PlotSize][PlotSize]bool // [y][x], from the bottom left
}

// Axis is the range of a plot in one direction.
type Axis struct {
	Min, Max float64
	Log      bool     // chosen for positive values that span three powers of ten
	Names    []string // if the column holds text: its values, evenly spaced
}

// NewPlot plots the rows that pass spec's filters.
func NewPlot(ctx context.Context, text *io.SectionReader, spec Spec, x, y Column) (*Plot, error) {
	q, err := newQuery(ctx, text, Spec{Form: Table, Columns: []Column{x, y}, Filters: spec.Filters, SkipRagged: true})
	if err != nil {
		return nil, err
	}
	const maxNames = 64
	var numbered, named [][2]float64
	p, places := &Plot{}, map[string]int{}
	err = q.matches(func(cells []string) error {
		if p.Skipped++; p.Skipped > maxRows {
			return errManyRows
		}
		name := cells[q.chosen[0]]
		height, ok := number.Parse(cells[q.chosen[1]])
		across, isNumber := number.Parse(name)
		if !ok || math.IsInf(height, 0) || math.IsInf(across, 0) {
			return nil
		}
		if isNumber {
			numbered = appendRow(q.rowReader, numbered, [2]float64{across, height})
			return nil
		}
		place, known := places[name]
		if !known && len(places) < maxNames {
			place, known, name = len(places), true, strings.Clone(name)
			places[name], p.X.Names = place, append(p.X.Names, name)
		}
		if known {
			named = appendRow(q.rowReader, named, [2]float64{float64(place), height})
		}
		return nil
	})
	if len(numbered) >= len(named) {
		p.X.Names = nil
		p.draw(numbered)
	} else {
		p.draw(named)
	}
	return p, err
}

func (p *Plot) draw(points [][2]float64) {
	p.Points = int64(len(points))
	p.Skipped -= p.Points
	for i, axis := range []*Axis{&p.X, &p.Y} {
		axis.Min, axis.Max = math.Inf(1), math.Inf(-1)
		for _, point := range points {
			axis.Min, axis.Max = min(axis.Min, point[i]), max(axis.Max, point[i])
		}
		const decades = 999.9
		axis.Log = axis.Min > 0 && axis.Max/axis.Min > decades && !evenlySpread(points, i, axis.Max)
	}
	if p.X.Names != nil {
		p.X.Min, p.X.Max = -0.5, float64(len(p.X.Names))-0.5
	}
	for _, point := range points {
		p.Dots[p.Y.place(point[1])][p.X.place(point[0])] = true
	}
}

// evenlySpread tells a range such as 1 to 5,000, which reads best on a linear
// axis, from one whose values crowd near zero.
func evenlySpread(points [][2]float64, axis int, highest float64) bool {
	low := 0
	for _, point := range points {
		if point[axis] < highest/20 {
			low++
		}
	}
	return low*3 < len(points)
}

func (a Axis) place(x float64) int {
	low, high := a.Min/2, a.Max/2 // halved, so that the span cannot overflow
	if x /= 2; a.Log {
		x, low, high = math.Log(x), math.Log(low), math.Log(high)
	}
	share := (x - low) / (high - low)
	if math.IsNaN(share) {
		return PlotSize / 2
	}
	return int(share * (PlotSize - 1))
}

// Label writes the value at a share of the way along the axis.
func (a Axis) Label(share float64) string {
	x := a.Min*(1-share) + a.Max*share
	if a.Log {
		x = math.Pow(a.Min, 1-share) * math.Pow(a.Max, share)
	}
	if size := math.Abs(x); size >= 1e3 && size < 1e7 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 4, 64)
}
