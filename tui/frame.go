package tui

import (
	"context"
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"glados-agent/internal/contain"
	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

// The frame stays still: tabs on top; the status line and the footer below.
const (
	frameLines          = 3
	minWidth, minHeight = 40, 12
	maxNoticeLines      = 4
)

// View draws the frame around the top screen.
func (c *console) View() tea.View {
	text, err := contain.Call(func() (string, error) { return c.draw(), nil })
	if err != nil {
		c.recover(err)
		text = c.notice.text
	}
	v := tea.NewView(text)
	v.AltScreen, v.WindowTitle = true, c.title()
	return v
}

func (c *console) draw() string {
	if c.w < minWidth || c.h < minHeight {
		return ui.Frame(ui.Wrap(fmt.Sprintf("The console needs at least %dx%d.", minWidth, minHeight), c.w), c.w, c.h)
	}
	h := c.h - frameLines
	// A notice takes its lines from the screen, so that it never hides part of one.
	notice := c.noticeLines()
	h -= len(notice)
	lines := append([]string{c.tabLine()}, ui.Fill(c.top().render(c.w, h), h)...)
	return ui.Frame(append(append(lines, notice...), c.statusLine(), c.footer()), c.w, c.h)
}

func (c *console) tabLine() string {
	names := []string{"Queue", "Experiments", "Bundles", "Agents", "Log"}
	if n := len(c.queue.items); n > 0 {
		names[0] += fmt.Sprintf(" (%d)", n)
	}
	if c.w < 48 {
		names[1] = "Runs"
	}
	line := c.theme.Tabs(names, c.active)
	const product = "glados-agent "
	if ui.Width(line)+len(product) >= c.w {
		return line
	}
	return ui.Spread(line, c.theme.Faint.Render(product), c.w)
}

func (c *console) footer() string {
	if c.task != nil && c.task.slow {
		return c.theme.Accent.Render("… ") + c.task.label + "  " + c.theme.Footer(ui.Keys{ui.Bind("esc", "cancel", nil)}, c.w)
	}
	return c.theme.Footer(c.keys(), c.w)
}

// notice is a word on what just happened. It stays until the next key.
type notice struct {
	text string // may be outside text
	tone tone
}

type tone int

const (
	success tone = iota
	warning
	failure
)

// mark styles text in a tone, with a symbol that says the same without colour.
func (c *console) mark(t tone, text string) string {
	switch t {
	case warning:
		return c.theme.Warning.Render("! " + text)
	case failure:
		return c.theme.Error.Render("✗ " + text)
	}
	return c.theme.Success.Render("✓ " + text)
}

// marked wraps outside text in a tone. Every line is marked, so none can pass for another.
func (c *console) marked(t tone, text string, w int) (lines []string) {
	for _, line := range ui.Wrap(visible.Lines(text), w-2) {
		lines = append(lines, c.mark(t, line))
	}
	return lines
}

func (c *console) noticeLines() []string {
	if c.notice.text == "" {
		return nil
	}
	lines := c.marked(c.notice.tone, c.notice.text, c.w)
	if len(lines) > maxNoticeLines {
		lines = append(lines[:maxNoticeLines-1], c.mark(c.notice.tone, "… S shows the rest"))
	}
	return lines
}

func (c *console) say(done string) tea.Cmd {
	c.notice = notice{done, success}
	return nil
}

func (c *console) warn(text string) tea.Cmd {
	c.notice = notice{text, warning}
	return nil
}

// fail shows an error: as a notice, or as a page if it is too long for one.
func (c *console) fail(err error) tea.Cmd {
	if errors.Is(err, context.Canceled) {
		return c.warn("cancelled")
	}
	if len(c.marked(failure, err.Error(), c.w)) > maxNoticeLines {
		return c.show("That did not work", func(w, _ int) []string { return c.marked(failure, err.Error(), w) })
	}
	c.notice = notice{err.Error(), failure}
	return nil
}

// news remembers what the operator has been told of.
type news struct {
	started  bool
	queued   map[string]bool
	running  map[string]bool
	finished int // runs that ended since the operator last pressed a key
}

// announceNews rings the bell for a new item or a finished run.
func (c *console) announceNews() tea.Cmd {
	n, ring := &c.news, false
	queued, running := map[string]bool{}, map[string]bool{}
	for _, item := range c.queue.items {
		queued[item.ID], ring = true, ring || !n.queued[item.ID]
	}
	for _, e := range c.queue.running {
		running[e.ID] = true
	}
	for id := range n.running {
		if !running[id] && c.op.Experiment(id).Submission.Ended {
			n.finished, ring = n.finished+1, true
		}
	}
	ring, n.started, n.queued, n.running = ring && n.started, true, queued, running
	if ring {
		return tea.Raw("\a")
	}
	return nil
}

// title is the terminal's title. It holds no outside text.
func (c *console) title() string {
	var parts []string
	if n := len(c.queue.items); n > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting", n))
	}
	if n := c.news.finished; n > 0 {
		parts = append(parts, fmt.Sprintf("%d finished", n))
	}
	if parts == nil {
		return "glados-agent"
	}
	return "(" + strings.Join(parts, ", ") + ") glados-agent"
}
