package view

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"
	"strings"

	"glados-agent/internal/number"
)

// PlotSize is the side of the square of dots that a Plot is kept in, so that
// drawing it costs the same for any number of rows.
const PlotSize = 512

// Dot says what lies at one place of a plot.
type Dot uint8

// The kinds of Dot. The greater covers the lesser.
const (
	NoDot Dot = iota
	UnfinishedDot
	PassedDot
)

// Plot is a scatter of one column against another.
type Plot struct {
	X, Y       Axis
	Points     int64
	Unfinished int64                   // how many of the points are of trials that did not pass
	Skipped    int64                   // rows with nothing to plot, such as failed trials
	Dots       [PlotSize][PlotSize]Dot // [y][x], from the bottom left
	// Records are the passed trials that beat all to their left. The last is the best.
	Records []Point
}

// PlotSpec says what to plot.
type PlotSpec struct {
	X, Y    Column // with no X, the rows are numbered from 1
	LogX    bool   // if every value is positive
	Filters []Filter
	// Ranked says that the lowest Y is the best, or with Maximize the highest.
	Ranked, Maximize bool
}

// plotted is points, those of passed trials apart from the rest.
type plotted struct{ passed, unfinished []Point }

func (p *plotted) len() int { return len(p.passed) + len(p.unfinished) }

// NewPlot plots the rows that pass the filters.
func NewPlot(ctx context.Context, text *io.SectionReader, spec PlotSpec) (*Plot, error) {
	q, err := newQuery(ctx, text, Spec{Form: Table, Columns: []Column{cmp.Or(spec.X, spec.Y), spec.Y}, Filters: spec.Filters, SkipRagged: true})
	if err != nil {
		return nil, err
	}
	const maxNames, fewNames = 64, 12
	var numbered, named plotted
	var names []string
	p, places := &Plot{}, map[string]int{}
	err = q.matches(func(cells []string) error {
		if p.Skipped++; p.Skipped > maxRows {
			return errManyRows
		}
		name := cells[q.chosen[0]]
		height, ok := number.Parse(cells[q.chosen[1]])
		across, isNumber := number.Parse(name)
		if spec.X == (Column{}) {
			across, isNumber = float64(p.Skipped), true
		}
		if !ok || math.IsInf(height, 0) || math.IsInf(across, 0) {
			return nil
		}
		place, known := places[name]
		if !known && len(names) < maxNames {
			place, known, name = len(names), true, strings.Clone(name)
			places[name], names = place, append(names, name)
		}
		add := func(to *plotted, x float64) {
			if q.statuses.Unfinished(cells) == "" {
				to.passed = appendRow(q.rowReader, to.passed, Point{x, height})
			} else {
				to.unfinished = append(to.unfinished, Point{x, height})
			}
		}
		if isNumber {
			add(&numbered, across)
		}
		if known {
			add(&named, float64(place))
		}
		return nil
	})
	// A few numbers among text, such as a depth of 3, 5 or None, are categories too.
	if named.len() > numbered.len() && len(names) <= fewNames || named.len() > 2*numbered.len() {
		p.draw(named, names, spec)
	} else {
		p.draw(numbered, nil, spec)
	}
	return p, err
}

func (p *Plot) draw(points plotted, names []string, spec PlotSpec) {
	p.Points, p.Unfinished = int64(points.len()), int64(len(points.unfinished))
	p.Skipped -= p.Points
	all := append(points.passed, points.unfinished...) //nolint:gocritic // passed keeps its length
	p.X, p.Y = Axes(all)
	if p.X.Log = p.X.Log || spec.LogX && p.X.Min > 0; names != nil {
		p.X = Axis{Min: -0.5, Max: float64(len(names)) - 0.5, Names: names}
	}
	place := func(a Axis, x float64) int { return int(math.Round(a.Share(x) * (PlotSize - 1))) }
	for i, point := range slices.Backward(all) {
		dot := &p.Dots[place(p.Y, point.Y)][place(p.X, point.X)]
		if *dot = UnfinishedDot; i < len(points.passed) {
			*dot = PassedDot
		}
	}
	if spec.Ranked {
		slices.SortFunc(points.passed, func(a, b Point) int { return cmp.Compare(a.X, b.X) })
		p.Records = improvements(points.passed, spec.Maximize)
	}
}

// improvements returns the points that beat all before them, thinned if they are very many.
func improvements(points []Point, maximize bool) []Point {
	var found thinned
	for i, p := range points {
		if best := found.last.Y; i == 0 || maximize && p.Y > best || !maximize && p.Y < best {
			found.add(p)
		}
	}
	return found.all()
}
