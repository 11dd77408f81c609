package review

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// What a plot can have across, besides a column of the table.
const (
	byTrial = -1
	byStep  = -2 // learning curves
)

// plotPane plots a result by trial, against a parameter, or as learning curves.
// All but the curves keep to the rows that pass the filters.
type plotPane struct {
	*Model
	x, y   int
	chosen bool // by the operator; until then they follow the table's cursor
	plot   job[*view.Plot]
	curves job[*view.LearningCurves]
}

func (p *plotPane) title() string { return "Plot" }

// candidates returns the columns worth an axis: the parameters that vary, or
// the results. If the parameters are not known, any column can be either.
func (p *plotPane) candidates(parameters bool) []int {
	g := p.doc.whole()
	var fitting, varying []int
	for _, i := range p.doc.layout.order {
		if name := g.Columns[i].Name; len(g.Values[i]) < 2 && parameters || name == view.RunColumn && !parameters || name == view.StatusColumn {
			continue
		}
		if varying = append(varying, i); p.doc.isParameter(i) == parameters {
			fitting = append(fitting, i)
		}
	}
	for _, columns := range [][]int{fitting, varying} {
		if len(columns) > 0 {
			return columns
		}
	}
	return []int{0}
}

// choices lists what the plot can have across.
func (p *plotPane) choices() (choices []int) {
	if _, ok := p.metric(); ok {
		choices = append(choices, byTrial)
	}
	if p.in.Source.Search.Curves != nil {
		choices = append(choices, byStep)
	}
	return append(choices, p.candidates(true)...)
}

func (p *plotPane) followCursor() {
	cursor, values := p.doc.table.cursor(), p.doc.whole().Values
	pick := func(columns []int) int { return columns[max(slices.Index(columns, cursor), 0)] }
	p.y = pick(p.candidates(false))
	if _, ok := p.metric(); ok && !p.doc.isParameter(cursor) {
		p.x = byTrial
	} else if p.doc.isParameter(cursor) {
		p.x = pick(p.candidates(true))
	} else {
		p.x = slices.MaxFunc(p.candidates(true), func(a, b int) int { return len(values[a]) - len(values[b]) })
	}
}

// curveName is the result whose learning curves are drawn.
func (p *plotPane) curveName() string {
	return cmp.Or(p.doc.group.Of, p.doc.whole().Columns[p.y]).Name
}

func (p *plotPane) load() {
	if !p.doc.all.ok() {
		return
	}
	if !p.chosen {
		p.followCursor()
	}
	src, columns := p.in.Source, p.doc.whole().Columns
	if name := p.curveName(); p.x == byStep {
		p.curves.want(&p.tasks, name, "plotting", 0, func(ctx context.Context) (*view.LearningCurves, error) { return src.LearningCurves(ctx, name) })
		return
	}
	metric, known := p.metric()
	spec := view.PlotSpec{Y: columns[p.y], Filters: p.spec.Filters, Ranked: known && metric == columns[p.y], Maximize: src.Search.Maximize}
	if p.x != byTrial {
		spec.X, spec.LogX = columns[p.x], columns[p.x].IsParameter(src.Search.LogScale, columns)
	} else if columns[0].Name == view.RunColumn {
		spec.X = columns[0]
	}
	scan(p.Model, &p.plot, spec, "plotting", func(ctx context.Context, text *io.SectionReader) (*view.Plot, error) {
		return view.NewPlot(ctx, text, spec)
	})
}

func (p *plotPane) keys() ui.Keys {
	if !p.doc.all.ok() {
		return nil
	}
	cycle := func(axis *int, by int) func() {
		return func() {
			choices := p.candidates(false)
			if axis == &p.x {
				choices = p.choices()
			}
			*axis, p.chosen = choices[(slices.Index(choices, *axis)+by+len(choices))%len(choices)], true
		}
	}
	return ui.Keys{
		ui.Act("right l", "plot", cycle(&p.x, 1)).As("←→"), ui.Act("left h", "", cycle(&p.x, -1)),
		ui.Act("down j", "result", cycle(&p.y, 1)).As("↑↓"), ui.Act("up k", "", cycle(&p.y, -1)),
	}
}

func (p *plotPane) render(w, h int) (lines []string, detail, position string) {
	const roomForMenu = 8
	if !p.doc.all.ok() {
		return p.waiting(p.doc.all.err, w, h)
	}
	var menu []string
	if h >= roomForMenu {
		menu, h = []string{p.menu(w)}, h-1
	}
	if p.x == byStep {
		lines, detail, position = p.renderCurves(w, h)
	} else {
		lines, detail, position = p.renderScatter(w, h)
	}
	return append(menu, lines...), detail, position
}

// menu names the plots that ← and → go through, from wherever keeps the present one in sight.
func (p *plotPane) menu(w int) string {
	const gap, most, narrowest = "  ", 40, 12
	choices := p.choices()
	at := max(slices.Index(choices, p.x), 0)
	from := max(at-most/2, 0)
	choices, at = choices[from:min(from+most, len(choices))], at-from
	names := make([]string, len(choices))
	for width := maxCellWidth; width >= narrowest; width -= 2 {
		for i, x := range choices {
			switch x {
			case byTrial:
				names[i] = "best so far"
			case byStep:
				names[i] = "curves"
			default:
				names[i] = shortName(p.doc.whole().Columns[x].String(), width)
			}
		}
		if ui.Width(strings.Join(names, gap))+4 <= w {
			break
		}
	}
	for ; at > 0 && ui.Width(strings.Join(names[:at+1], gap))+4 > w; at-- {
		names = names[1:]
	}
	for i, name := range names {
		if names[i] = p.theme.Faint.Render(name); i == at {
			names[i] = p.theme.Accent.Bold(true).Render("‹" + name + "›")
		}
	}
	return " " + strings.Join(names, gap)
}

func (p *plotPane) axisName(name string, axis view.Axis, w int) string {
	text := p.theme.Strong.Render(shortName(name, w/5))
	if axis.Log {
		text += p.theme.Faint.Render(" (log)")
	}
	return text
}

func (p *plotPane) renderScatter(w, h int) (lines []string, detail, position string) {
	if !p.plot.ok() {
		return p.waiting(p.plot.err, w, h)
	}
	t, plot, columns := p.theme, p.plot.value, p.doc.whole().Columns
	across, unfinished := "trial", " stopped"
	if !p.doc.group.IsZero() {
		across, unfinished = "setting", " incomplete"
	}
	if detail = p.axisName(columns[p.y].String(), plot.Y, w); p.x == byTrial {
		detail += t.Faint.Render(" by " + across)
	} else {
		detail += t.Faint.Render(" against ") + p.axisName(columns[p.x].String(), plot.X, w)
	}
	position = view.Count(plot.Points, "point")
	if plot.Unfinished > 0 {
		position = "× " + humanize.Comma(plot.Unfinished) + unfinished
	}
	if plot.Skipped > 0 {
		position += ", " + humanize.Comma(plot.Skipped) + " left out"
	}
	c := newChart(plot.X, plot.Y, w, h)
	if plot.Points == 0 {
		return t.Empty("No numbers to plot in this column.", "Press ↑ or ↓ for another.", w, h), detail, position
	} else if c == nil {
		return nil, detail, position
	}
	c.scatter(plot)
	if len(plot.Records) > 0 {
		best := plot.Records[len(plot.Records)-1]
		if p.x == byTrial {
			c.curve(Curve{Points: append(slices.Clone(plot.Records), view.Point{X: plot.X.Max, Y: best.Y}), Steps: true}, bestInk)
		}
		c.star(best)
		detail += "  " + t.Success.Render("★ "+formatNumber(best.Y, 'g', 5))
	}
	return c.render(t), detail, position
}

func (p *plotPane) renderCurves(w, h int) (lines []string, detail, position string) {
	if !p.curves.ok() {
		return p.waiting(p.curves.err, w, h)
	}
	t, learning := p.theme, p.curves.value
	var curves []Curve
	for _, points := range learning.Others {
		curves = append(curves, Curve{Points: points})
	}
	_, y := view.Axes(append(slices.Concat(learning.Others...), learning.Best...))
	detail = p.axisName(p.curveName(), y, w) + t.Faint.Render(" by step")
	if len(learning.Best) > 0 {
		curves = append(curves, Curve{Points: learning.Best, Marked: true})
		detail += "  " + t.Success.Render("★ the best, trial "+ui.Safe(learning.BestTrial, 10))
	}
	if len(curves) == 0 {
		return t.Empty("No trial reported this result step by step.", "Press ↑ or ↓ for another.", w, h), detail, ""
	}
	if position = view.Count(int64(len(curves)), "trial"); learning.More {
		position = "only " + position
	}
	return DrawCurves(t, curves, w, h), detail, position
}
