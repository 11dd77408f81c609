package tui

import (
	"fmt"
	"math"
	"strings"
	"time"

	"glados-agent/internal/engine"
	"glados-agent/tui/ui"
)

type tableFunc func(t *ui.Theme, columns []ui.Column, n, w, h int, cells func(i int) []string) []string

// trialColumn is a column with its cells.
type trialColumn struct {
	title string
	right bool
	cell  func(*engine.Trial) string
}

func (l *trialList) table(draw tableFunc, trials []*engine.Trial, w, h int) []string {
	all := l.columns()
	columns := make([]ui.Column, len(all))
	for i, c := range all {
		columns[i] = ui.Column{Title: ui.Safe(c.title, 18), Width: 1, Grow: true, Right: c.right}
	}
	return draw(l.c.theme, columns, len(trials), w, h, func(i int) (cells []string) {
		for _, c := range all {
			cells = append(cells, c.cell(trials[i]))
		}
		return cells
	})
}

// columns lists the most useful first, since those that do not fit are left out.
func (l *trialList) columns() (columns []trialColumn) {
	c := l.c
	result := func(name string) trialColumn {
		return trialColumn{name, true, func(t *engine.Trial) string { return l.value(t, name) }}
	}
	if len(l.ids) > 1 {
		columns = append(columns, trialColumn{"Experiment", false, func(t *engine.Trial) string { return ui.Safe(c.broker.Experiments.Get(t.Experiment).Name, 18) }})
	}
	columns = append(columns,
		trialColumn{"Trial", true, func(t *engine.Trial) string { return fmt.Sprint(t.Number) }},
		trialColumn{"State", false, func(t *engine.Trial) string { return ui.Fit(c.trialState(t), 11) }})
	if l.metric != "" {
		columns = append(columns, result(l.metric))
	}
	for _, name := range l.parameters {
		columns = append(columns, trialColumn{name, false, func(t *engine.Trial) string { return ui.Safe(parameter(t, name), 24) }})
	}
	columns = append(columns, trialColumn{"Time", true, func(t *engine.Trial) string { return c.theme.Faint.Render(took(t)) }})
	for _, name := range l.results {
		if name != l.metric {
			columns = append(columns, result(name))
		}
	}
	return columns
}

func (l *trialList) value(t *engine.Trial, name string) string {
	switch value := t.Value(name); {
	case math.IsNaN(value):
		return ""
	case t == l.best && name == l.metric && l.metric == l.goal.metric && l.maximize == l.goal.maximize:
		return l.c.theme.Success.Render("★ " + formatValue(value))
	case t.State != engine.TrialPassed:
		return l.c.theme.Faint.Render(formatValue(value))
	default:
		return formatValue(value)
	}
}

func parameter(t *engine.Trial, name string) string {
	for _, p := range t.Parameters {
		if value, ok := strings.CutPrefix(p, name+"="); ok {
			return value
		}
	}
	return ""
}

func took(t *engine.Trial) string {
	d := t.Took
	if t.State == engine.TrialRunning {
		d = time.Since(t.Started)
	}
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return roughly(d)
}

func (c *console) trialState(t *engine.Trial) string {
	switch t.State {
	case engine.TrialRunning:
		return c.theme.Accent.Render("● running")
	case engine.TrialPassed:
		return c.mark(success, "passed")
	case engine.TrialStopped, engine.TrialStoppedEarly:
		return c.theme.Faint.Render("■ stopped")
	}
	return c.mark(failure, ui.Safe(string(t.State), 9))
}
