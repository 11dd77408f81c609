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

// plotPane plots a result against a parameter, over the rows that pass the filters.
type plotPane struct {
	*Model
	x, y   int
	chosen bool // by the operator; until then y follows the table's cursor
	plot   job[*view.Plot]
}

func (p *plotPane) title() string { return "Plot" }

// candidates returns the columns worth an axis: the parameters that vary, or
// the results. If the parameters are not known, any column can be either.
func (p *plotPane) candidates(parameters bool) []int {
	g := p.doc.whole()
	var fitting, varying []int
	for i, c := range g.Columns {
		if len(g.Values[i]) < 2 && parameters || c.Name == view.RunColumn && !parameters {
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

func (p *plotPane) load() {
	if !p.doc.all.ok() {
		return
	}
	if !p.chosen {
		pick := func(columns []int) int { return columns[max(slices.Index(columns, p.doc.table.cells.column), 0)] }
		p.y = pick(p.candidates(false))
		values := p.doc.whole().Values
		p.x = slices.MaxFunc(p.candidates(true), func(a, b int) int { return len(values[a]) - len(values[b]) })
		if p.doc.isParameter(p.doc.table.cells.column) {
			p.x = pick(p.candidates(true))
		}
	}
	columns := p.doc.whole().Columns
	spec := view.Spec{Filters: p.spec.Filters, Columns: []view.Column{columns[p.x], columns[p.y]}}
	scan(p.Model, &p.plot, spec, "plotting", func(ctx context.Context, text *io.SectionReader) (*view.Plot, error) {
		return view.NewPlot(ctx, text, spec, spec.Columns[0], spec.Columns[1])
	})
}

func (p *plotPane) keys() ui.Keys {
	if !p.doc.all.ok() {
		return nil
	}
	cycle := func(axis *int, by int) func() {
		return func() {
			columns := p.candidates(axis == &p.x)
			*axis, p.chosen = columns[(slices.Index(columns, *axis)+by+len(columns))%len(columns)], true
		}
	}
	return ui.Keys{
		ui.Act("right l", "parameter", cycle(&p.x, 1)).As("←→"), ui.Act("left h", "", cycle(&p.x, -1)),
		ui.Act("down j", "result", cycle(&p.y, 1)).As("↑↓"), ui.Act("up k", "", cycle(&p.y, -1)),
	}
}

func (p *plotPane) render(w, h int) (lines []string, detail, position string) {
	if !p.plot.ok() {
		return p.waiting(cmp.Or(p.doc.all.err, p.plot.err), w, h)
	}
	t, plot, columns := p.theme, p.plot.value, p.doc.whole().Columns
	name := func(column int, axis view.Axis) string {
		text := t.Strong.Render(ui.Safe(columns[column].String(), w/4))
		if axis.Log {
			text += t.Faint.Render(" (log)")
		}
		return text
	}
	detail = name(p.y, plot.Y) + t.Faint.Render(" against ") + name(p.x, plot.X)
	position = view.Count(plot.Points, "point")
	if plot.Skipped > 0 {
		position += ", " + humanize.Comma(plot.Skipped) + " left out"
	}
	if plot.Points == 0 {
		return t.Empty("No numbers to plot in this column.", "Press ↑ or ↓ for another.", w, h), detail, position
	}
	return drawPlot(t, plot, w, h), detail, position
}

func drawPlot(t *ui.Theme, plot *view.Plot, w, h int) []string {
	const labelWidth = 10
	width, height := max(w-labelWidth-5, 1), max(h-2, 1)
	lines := scatter(plot, width, height)
	for i, dots := range lines {
		label, axis := "", " │"
		if i == 0 || i == height-1 || i == height/2 {
			label, axis = plot.Y.Label(1-float64(i)/float64(max(height-1, 1))), " ┤"
		}
		lines[i] = t.Faint.Render(ui.FitRight(label, labelWidth)+axis) + " " + t.Accent.Render(dots)
	}
	margin := strings.Repeat(" ", labelWidth+1)
	return append(lines, t.Faint.Render(margin+"└"+strings.Repeat("─", width+2)), t.Faint.Render(margin+"  "+axisLabels(plot.X, width)))
}

func axisLabels(axis view.Axis, w int) (line string) {
	centre := func(s string, w int) string { return ui.Fit(ui.FitRight(s, (w+ui.Width(s))/2), w) }
	if axis.Names == nil {
		third := w / 3
		return ui.Fit(axis.Label(0), third) + centre(axis.Label(0.5), w-2*third) + ui.FitRight(axis.Label(1), third)
	}
	for i, name := range axis.Names {
		width := (i+1)*w/len(axis.Names) - ui.Width(line)
		line += centre(ui.Safe(name, width-1), width)
	}
	return line
}

// scatter draws a plot in w by h characters. Many points are braille dots, two
// by four to a character; a few, which would be hard to see so, are bullets.
func scatter(plot *view.Plot, w, h int) []string {
	const blank, few = '\u2800', 150
	bits := [4][2]rune{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}
	canvas := slices.Repeat([]rune{blank}, w*h)
	for y := range plot.Dots {
		down := (view.PlotSize - 1 - y) * h * 4 / view.PlotSize
		for x, set := range &plot.Dots[y] {
			if !set {
				continue
			}
			across := x * w * 2 / view.PlotSize
			switch char := &canvas[down/4*w+across/2]; {
			case plot.Points > few:
				*char |= bits[down%4][across%2]
			case *char == blank:
				*char = '•'
			default:
				*char = '●'
			}
		}
	}
	var lines []string
	for line := range slices.Chunk(canvas, w) {
		lines = append(lines, strings.ReplaceAll(string(line), string(blank), " "))
	}
	return lines
}
