package tui

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/tui/ui"
)

// tailPage follows the log of a run on the embedded engine.
type tailPage struct {
	baseScreen
	c      *console
	id     string
	lines  []string
	poller poller
}

func (p *tailPage) keys() ui.Keys { return nil }

func (p *tailPage) refresh() tea.Cmd {
	h, ended := p.c.h, p.c.broker.Experiments.Get(p.id).Status.Ended()
	return poll(&p.poller, livePause, func() ([]string, error) { return p.c.broker.Experiments.LogTail(p.id, h), nil }, func(lines []string, _ error) (bool, tea.Cmd) {
		if len(lines) > 0 {
			p.lines = lines
		}
		return !ended, nil
	}, p.c.whileShown(p))
}

func (p *tailPage) render(w, h int) []string {
	c, row := p.c, p.c.broker.Experiments.Get(p.id)
	lines := []string{c.rule("Log of "+row.Name, "", w), "  " + ui.Fit(c.experimentStatus(row), 12) + c.progress(row, w/2) + "  " + c.timeLeft(row)}
	lines = append(lines, c.troubleLines(row.Trouble(), w)...)
	for _, line := range p.lines[max(len(p.lines)-h+len(lines), 0):] {
		// The logger's name is the same on every record, and the date and zone take the space that the message needs.
		if fields := strings.SplitN(line, " | ", 4); len(fields) == 4 {
			if at, err := time.Parse(time.RFC3339, fields[0]); err == nil {
				line = c.clock(at) + " " + fields[1] + " " + fields[3]
			}
		}
		text := ui.Safe(line, w-ui.Gutter)
		if strings.Contains(line, " ERROR ") {
			text = c.theme.Error.Render(text)
		}
		lines = append(lines, c.theme.Faint.Render("│ ")+text)
	}
	return lines
}
