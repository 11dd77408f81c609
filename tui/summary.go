package tui

import (
	"fmt"
	"strings"

	"glados-agent/facade/sweeps"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/tui/review"
	"glados-agent/tui/ui"
)

// wide is the width from which panes stand side by side.
const wide = 120

// formatValue writes a metric's value with the digits that a list has room for.
func formatValue(x float64) string { return fmt.Sprintf("%.5g", x) }

func bestValue(best *engine.Best, named bool) string {
	switch {
	case best == nil:
		return ""
	case named:
		return ui.Safe(best.Metric, 16) + " " + formatValue(best.Value)
	}
	return formatValue(best.Value)
}

// bestLine gives the best value, and as many whole parameters of its setting as fit in w cells.
func (c *console) bestLine(best *engine.Best, w int) string {
	line := c.theme.Success.Render("★ " + bestValue(best, true))
	return line + " " + c.theme.Faint.Render(fitParameters(best.Parameters, w-ui.Width(line)-1))
}

// fitParameters leaves out the parameters that do not fit, since a number cut short would read as another.
func fitParameters(parameters []string, w int) (line string) {
	for i, p := range parameters {
		longer := line + " " + ui.Safe(p, w)
		if ui.Width(longer)+2*min(len(parameters)-1-i, 1) > w {
			return ui.Clip(line+strings.Repeat(" …", min(i, 1)), w)
		}
		line = longer
	}
	return line
}

// summary says what an experiment is, and draws how its best value has improved.
func (c *console) summary(row sweeps.Experiment, w, h int) []string {
	const chartHeight = 14
	facts := experimentFacts(row)
	if w >= wide && row.Best != nil {
		return c.theme.Beside(c.facts(w/2, facts...), w/2, c.trail(row, w-w/2-3, min(h, chartHeight)))
	}
	lines := c.facts(w, facts...)
	return append(lines, c.trail(row, w, min(h-len(lines), chartHeight))...)
}

func experimentFacts(row sweeps.Experiment) (facts []ui.Fact) {
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, ui.Fact{Label: label, Value: value})
		}
	}
	add("Paused", row.Paused)
	for _, job := range row.Jobs {
		add("Slurm", job.String())
	}
	if b := row.Best; b != nil {
		where := fmt.Sprint("in trial ", b.Trial)
		if over := row.Submission.Search.RepeatOver; over != "" {
			where = "as the mean over " + over
		}
		add("Best", fmt.Sprintf("%s %s %s: %s", b.Metric, formatValue(b.Value), where, strings.Join(b.Parameters, " ")))
	}
	if row.Failed+row.Stopped > 0 {
		add("Trials", fmt.Sprintf("%d passed, %d failed, %d stopped, of %d", row.Passed, row.Failed, row.Stopped, row.Total))
	}
	add("Commonest error", row.CommonError)
	if s := row.Submission; s.ID != "" {
		add("Search", s.Search.Describe())
		add("Parameters", sweeps.DescribeOverrides(s.Parameters))
		if s.Agent == "" {
			add("Source", s.Source+", run by you")
		} else {
			add("Bundle", fmt.Sprintf("%s, revision %d, run by %s", s.BundleName, s.Revision, s.Agent))
		}
	}
	add("Tags", strings.Join(row.Tags, ", "))
	add("Id", row.ID)
	return facts
}

// trail draws the best value against the number of finished trials, if there is room.
func (c *console) trail(row sweeps.Experiment, w, h int) []string {
	if row.Best == nil || row.Current < 2 {
		return nil
	}
	points := append(viewPoints(row.Best.Trail), view.Point{X: float64(row.Current), Y: row.Best.Value})
	return c.chart("best "+row.Best.Metric+" so far, by trials finished", review.Curve{Points: points, Steps: true, Marked: true}, w, h)
}

// chart draws a curve under its title, or nothing if there is no room.
func (c *console) chart(title string, curve review.Curve, w, h int) []string {
	const minHeight = 5
	lines := review.DrawCurves(c.theme, []review.Curve{curve}, w-1, h-1)
	if h < minHeight || lines == nil {
		return nil
	}
	return append([]string{"  " + c.theme.Faint.Render(ui.Safe(title, w-ui.Gutter))}, lines...)
}

func viewPoints(points []engine.Point) []view.Point {
	converted := make([]view.Point, len(points))
	for i, p := range points {
		converted[i] = view.Point{X: p.Step, Y: p.Value}
	}
	return converted
}
