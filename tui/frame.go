package tui

import (
	"fmt"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"glados-agent/facade/nodes"
	"glados-agent/internal/panics"
	"glados-agent/tui/ui"
)

// The frame stays still: tabs on top; the status line and the footer below.
const (
	frameLines          = 3
	minWidth, minHeight = 40, 12
)

// View draws the frame around the top screen.
func (c *console) View() tea.View {
	text, err := panics.CatchResult(func() (string, error) { return c.draw(), nil })
	if err != nil {
		c.recover(err)
		text = c.notice.text
	}
	v := tea.NewView(text)
	v.AltScreen, v.WindowTitle = true, c.title()
	v.KeyboardEnhancements = c.layout.enhancements()
	return v
}

func (c *console) draw() string {
	if c.w < minWidth || c.h < minHeight {
		return ui.Frame(ui.Wrap(fmt.Sprintf("The console needs at least %dx%d.", minWidth, minHeight), c.w), c.w, c.h)
	}
	h := c.h - frameLines
	// A notice takes its lines from the screen, so that it never hides part of one.
	notice := c.noticeLines()
	lines := append([]string{c.tabLine()}, c.meanwhileLines()...)
	h -= len(notice) + len(lines) - 1
	lines = append(lines, ui.Fill(c.top().render(c.w, h), h)...)
	return ui.Frame(append(append(lines, notice...), c.statusLine(), c.footer()), c.w, c.h)
}

func (c *console) tabLine() string {
	names := []string{"Queue", "Experiments", "Bundles", "Agents", "Log", "Resources"}[:len(c.tabs)]
	if n := c.queue.waiting(); n > 0 {
		names[0] += fmt.Sprintf(" (%d)", n)
	}
	if c.w < 48 || len(names) > resourcesTabIndex && c.w < 59 {
		names[1] = "Runs"
	}
	line := c.theme.Tabs(names, c.active)
	if over := ui.Width(line) - c.w; over > 0 && c.active == resourcesTabIndex {
		return ansi.TruncateLeft(line, over+1, "…")
	}
	product := c.theme.Faint.Render("glados-agent ")
	if node := c.opts.Terminal.Env.Getenv(nodes.NameEnv); node != "" {
		product = c.theme.Accent.Render("node " + ui.Safe(node, 16) + " ")
	}
	if ui.Width(line)+ui.Width(product) >= c.w {
		return line
	}
	return ui.Spread(line, product, c.w)
}

func (c *console) footer() string {
	if c.task == nil || !c.task.slow {
		return c.theme.Footer(c.keys(), c.w)
	}
	key := ui.Bind("esc", "cancel", nil)
	if c.task.cancelled {
		key = ui.Bind("ctrl+c", "quit without waiting", nil)
	}
	return c.theme.Accent.Render("… ") + c.task.label + "  " + c.theme.Footer(ui.Keys{key}, c.w)
}
