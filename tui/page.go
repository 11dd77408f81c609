package tui

import (
	tea "charm.land/bubbletea/v2"

	"glados-agent/facade"
	"glados-agent/tui/ui"
)

// page shows lines that scroll.
type page struct {
	baseScreen
	c      *console
	title  string
	lines  func(w, h int) []string
	scroll ui.Scroll
}

func (p *page) keys() ui.Keys { return p.scroll.Keys() }

func (p *page) render(w, h int) []string {
	lines := indent(p.lines(w-ui.Gutter, h-1))
	more := ""
	if len(lines) >= h {
		more = "↑↓ for more"
	}
	return append([]string{p.c.rule(p.title, more, w)}, p.scroll.Render(lines, h-1)...)
}

func (c *console) show(title string, lines func(w, h int) []string) tea.Cmd {
	return c.push(&page{c: c, title: title, lines: lines})
}

func (c *console) showHelp() tea.Cmd {
	if p, ok := c.top().(*page); ok && p.title == "Keys" {
		return c.pop()
	}
	keys := c.keys()
	return c.show("Keys", func(w, h int) []string { return c.theme.Help(keys, w, h) })
}

// rule is a section's heading. The title may be outside text.
func (c *console) rule(title, note string, w int) string {
	if note != "" {
		note = c.theme.Faint.Render(note)
	}
	return c.theme.Rule(c.theme.Strong.Render(ui.Safe(title, w)), note, w)
}

func uiFacts(facts []facade.Fact) (converted []ui.Fact) {
	for _, f := range facts {
		converted = append(converted, ui.Fact(f))
	}
	return converted
}

// facts draws labelled values, indented like a list's rows.
func (c *console) facts(w int, facts ...ui.Fact) []string {
	return indent(c.theme.Facts(facts, w-ui.Gutter))
}
