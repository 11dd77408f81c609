package tui

import (
	"cmp"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"glados-agent/facade/sweeps"
	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// runPage shows the trials of one experiment, or of all that ran a bundle, beside the selected trial.
type runPage struct {
	baseScreen
	c      *console
	bundle string // its name, if the page ranks a bundle
	list   *trialList
	pane   trialPane
	zoomed bool // the trial has the whole page
}

func (c *console) showRun(row sweeps.Experiment) tea.Cmd {
	return c.push(&runPage{c: c, list: c.newTrialList(row, row.ID), pane: trialPane{c: c}})
}

func (c *console) showBundleRanking(row sweeps.Experiment) tea.Cmd {
	list := c.newTrialList(row, c.broker.Experiments.OfSameBundle(row.ID)...)
	return c.push(&runPage{c: c, bundle: cmp.Or(row.Submission.BundleName, row.Name, row.ID), list: list, pane: trialPane{c: c}})
}

func (p *runPage) refresh() tea.Cmd { return p.list.refresh(p.inspect, p.c.whileShown(p)) }

func (p *runPage) inspect() tea.Cmd { return p.pane.show(p.list.selected(), p.list.metric, p.inspect) }

func (p *runPage) typing() bool { return p.list.filter.editing }

func (p *runPage) update(msg tea.Msg) tea.Cmd { return p.list.filter.update(msg, p.filtered) }

func (p *runPage) filtered() tea.Cmd {
	p.list.narrow()
	return p.inspect()
}

func (p *runPage) keys() ui.Keys {
	c, l := p.c, p.list
	filtering := l.filter.keys(p.filtered)
	if p.typing() {
		return filtering
	}
	var open, acts ui.Keys
	id := l.ids[0]
	if t := l.selected(); t != nil {
		id, acts = t.Experiment, c.trialKeys(t)
		open = ui.Keys{ui.Act("enter", "output", func() { p.zoomed, l.anchored = true, true })}
		if p.zoomed {
			return slices.Concat(ui.Keys{ui.Act("esc q enter", "back", func() { p.zoomed, p.pane.back = false, 0 })}, acts, thenAlso(p.pane.scrollKeys(), p.inspect))
		}
	}
	moves := thenAlso(l.cursor.Keys(len(l.shown)), func() tea.Cmd { l.anchored = true; return p.inspect() })
	outputs := c.runKeys(c.broker.Experiments.Get(id))
	return slices.Concat(open, acts, filtering, outputs[:1], thenAlso(l.orderKeys(), p.inspect), outputs[1:], moves)
}

// thenAlso has each key do one more thing.
func thenAlso(keys ui.Keys, also resume) ui.Keys {
	for i, k := range keys {
		keys[i].Do = func() tea.Cmd { return tea.Batch(k.Do(), also()) }
	}
	return keys
}

func (p *runPage) render(w, h int) []string {
	c, l := p.c, p.list
	t, lines := l.selected(), p.heading(w)
	if t == nil {
		return append(lines, l.render(w, h-len(lines))...)
	}
	if p.zoomed {
		return append(lines[:1], p.pane.render(t, w, h-1)...)
	}
	if h -= len(lines); w >= wide {
		left := w * 11 / 20
		return append(lines, c.theme.Beside(p.trials(left, h), left, p.pane.render(t, w-left-3, h))...)
	}
	listHeight := max(min(len(l.trials)+3, h*11/20), min(h, 5))
	return slices.Concat(lines, ui.Fill(p.trials(w, listHeight), listHeight), p.pane.render(t, w, h-listHeight))
}

func (p *runPage) trials(w, h int) []string {
	l := p.list
	return append([]string{p.c.rule("Trials, "+l.order(), l.cursor.Position(len(l.shown)), w)}, l.render(w, h-1)...)
}

func (p *runPage) heading(w int) []string {
	c, l := p.c, p.list
	if p.bundle != "" {
		var finished int64
		for _, id := range l.ids {
			finished += c.broker.Experiments.Get(id).Current
		}
		counts := view.Count(int64(len(l.ids)), "experiment") + ", " + humanize.Comma(finished) + " trials finished "
		return []string{ui.Spread(" "+c.theme.Strong.Render(ui.Safe("Every trial of "+p.bundle, w)), c.theme.Faint.Render(counts), w)}
	}
	row := c.broker.Experiments.Get(l.ids[0])
	state := fmt.Sprintf("%s  %s  %s  %s ", c.experimentStatus(row), c.progress(row, w/4), c.outcomes(row), c.theme.Faint.Render(c.timeLeft(row)))
	if ui.Width(state) > w-12 {
		state = c.experimentStatus(row) + " " + count(row)
	}
	lines := []string{ui.Spread(" "+c.theme.Strong.Render(ui.Safe(cmp.Or(row.Name, row.ID), w)), state, w)}
	if row.Best != nil {
		lines = append(lines, "  "+c.bestLine(row.Best, w-ui.Gutter))
	}
	return slices.Concat(lines, c.troubleLines(row.Trouble(), w), c.jobLines(row.Jobs, w, 1))
}
