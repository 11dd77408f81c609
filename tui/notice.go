package tui

import (
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

const maxNoticeLines = 4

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

// tell shows a notice, or a page if the text is too long for one.
func (c *console) tell(t tone, text string) tea.Cmd {
	if len(c.marked(t, text, c.w)) > maxNoticeLines {
		return c.show("Notice", func(w, _ int) []string { return c.marked(t, text, w) })
	}
	c.notice = notice{text, t}
	return nil
}

func (c *console) say(done string) tea.Cmd { return c.tell(success, done) }

func (c *console) warn(text string) tea.Cmd { return c.tell(warning, text) }

func (c *console) fail(err error) tea.Cmd {
	if errors.Is(err, context.Canceled) {
		return c.warn("cancelled")
	}
	return c.tell(failure, err.Error())
}
