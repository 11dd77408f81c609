package tui

import (
	tea "charm.land/bubbletea/v2"

	"glados-agent/tui/ui"
)

// awaitDemo takes the next line of the demo's scripted agent, for renderDemo.
func (q *queueTab) awaitDemo() tea.Cmd {
	if q.c.opts.Demo == nil {
		return nil
	}
	return func() tea.Msg {
		line, open := <-q.c.opts.Demo
		if !open {
			return nil
		}
		return resume(func() tea.Cmd {
			q.demo = append(q.demo, line)
			return q.awaitDemo()
		})
	}
}

func (q *queueTab) renderDemo(w, h int) []string {
	var lines []string
	for _, line := range q.demo[max(len(q.demo)-h, 0):] {
		lines = append(lines, indent(ui.Wrap(ui.Safe(line, 4*w), w-ui.Gutter))...)
	}
	lines = lines[min(max(len(lines)-h+1, 0), len(lines)):]
	return ui.Fill(append([]string{q.c.rule("Demo agent", "a scripted MCP client, not an AI", w)}, lines...), h)
}
