package tui

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"glados-agent/internal/engine"
	"glados-agent/tui/review"
	"glados-agent/tui/ui"
)

// trialPane shows one trial's curve, and its output as it is printed.
type trialPane struct {
	c      *console
	poller poller
	of     *engine.Trial // whose the rest is
	metric string
	curve  []engine.Point
	output []string
	err    error
	back   int // how many lines the output is scrolled up; while it is, the output stands still
	page   int
}

// show reads the trial, unless it has it already. It calls next if it was asked for another meanwhile.
func (p *trialPane) show(t *engine.Trial, metric string, next resume) tea.Cmd {
	if t == nil || t == p.of && metric == p.metric {
		return nil
	}
	return poll(&p.poller, 0, func() (engine.TrialDetail, error) { return p.c.broker.Experiments.Inspect(t, metric) }, func(d engine.TrialDetail, err error) (bool, tea.Cmd) {
		if errors.Is(err, engine.ErrTrialEnded) { // the list is about to say how
			return false, nil
		}
		if !sameTrial(t, p.of) || p.back == 0 {
			p.back, p.output = 0, strings.Split(d.Output, "\n")
		}
		p.of, p.metric, p.curve, p.err = t, metric, d.Curve, err
		return false, nil
	}, next)
}

func (p *trialPane) scrollKeys() ui.Keys {
	follow := func() { p.back, p.metric = 0, "" } // which has it read again
	return ui.Motion(func(rows int) {
		if p.back -= rows; p.back <= 0 {
			follow()
		}
	}, max(p.page-1, 1), func() { p.back = len(p.output) }, follow)
}

func (p *trialPane) render(t *engine.Trial, w, h int) []string {
	c := p.c
	state := string(t.State)
	if t.State == engine.TrialStopped {
		state = "stopped by you"
	}
	lines := []string{c.rule(fmt.Sprint("Trial ", t.Number), ui.Safe(state, w)+" · "+took(t), w)}
	if h > 12 && len(t.Parameters) > 0 {
		facts := c.facts(w, ui.Fact{Label: "Setting", Value: strings.Join(t.Parameters, " ")})
		lines = append(lines, facts[:min(len(facts), h/5)]...)
	}
	lines = append(lines, c.troubleLines(t.Error, w)...)
	if !sameTrial(t, p.of) {
		return lines
	}
	if p.err != nil {
		lines = append(lines, c.troubleLines("it cannot be read: "+p.err.Error(), w)...)
	}
	if h -= len(lines); len(p.curve) < 2 {
		return append(lines, p.printed(w, h)...)
	}
	title, curve := p.metric+" by step", review.Curve{Points: viewPoints(p.curve)}
	if h < 14 { // too low for one above the other
		if chart := c.chart(title, curve, w*2/5, h); chart != nil {
			return append(lines, c.theme.Beside(chart, w*2/5, p.printed(w-w*2/5-3, h))...)
		}
		return append(lines, p.printed(w, h)...)
	}
	chart := c.chart(title, curve, w, min(h*2/5, 14))
	return append(append(lines, chart...), p.printed(w, h-len(chart))...)
}

// printed is the end of the output, under a heading. Each line is marked, so that none can pass for the console's.
func (p *trialPane) printed(w, h int) []string {
	t := p.c.theme
	p.page = max(h-1, 0)
	p.back = max(min(p.back, len(p.output)-p.page), 0)
	title, end := "output", len(p.output)-p.back
	if p.back > 0 {
		title += fmt.Sprintf(", %d lines up (G follows)", p.back)
	} else if cmp.Or(p.output...) == "" {
		return []string{t.Faint.Render("  no output")}
	}
	var lines []string
	for i := end - 1; i >= 0 && len(lines) < p.page; i-- {
		const mostRows = 4
		line := ui.Safe(strings.ReplaceAll(p.output[i], "\t", "    "), mostRows*(w-ui.Gutter))
		rows := strings.Split(ansi.Hardwrap(line, max(w-ui.Gutter, 1), true), "\n")
		for j, row := range rows {
			rows[j] = t.Faint.Render("┆ ") + row
		}
		lines = append(rows, lines...)
	}
	if p.back == 0 {
		lines = lines[max(len(lines)-p.page, 0):]
	}
	return append([]string{t.Faint.Render("  " + title)}, lines[:min(len(lines), p.page)]...)
}
