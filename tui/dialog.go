package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

// dialog is a question at the foot of the screen that it is about.
type dialog struct {
	baseScreen
	c       *console
	under   screen
	title   string // safe text
	detail  string // may be outside text
	choices ui.Keys
	field   *ui.Field // if it asks for text
	hint    string
}

func (d *dialog) typing() bool { return true }

func (d *dialog) keys() ui.Keys { return append(d.choices, ui.Bind("esc", "cancel", d.c.pop)) }

func (d *dialog) update(msg tea.Msg) tea.Cmd {
	if d.field != nil {
		d.field.Update(msg)
	}
	return nil
}

func (d *dialog) render(w, h int) []string {
	t := d.c.theme
	lines := []string{t.Rule(t.Focus.Render(" "+d.title+" "), "", w)}
	if d.detail != "" {
		lines = append(lines, indent(ui.Wrap(visible.Lines(d.detail), w-ui.Gutter))...)
	}
	lines = lines[:min(len(lines), h-1)]
	if d.field != nil {
		lines = append(lines, t.Accent.Render("> ")+d.field.Render(t, d.hint, w-2))
	}
	if h -= len(lines); h < minHeight/2 {
		return append(ui.Fill(nil, h), lines...)
	}
	return append(ui.Fill(d.under.render(w, h), h), lines...)
}

func indent(lines []string) []string {
	for i, line := range lines {
		lines[i] = strings.Repeat(" ", ui.Gutter) + line
	}
	return lines
}

// choose offers keys, each of which closes the dialog before it acts.
func (c *console) choose(title, detail string, choices ...ui.Key) tea.Cmd {
	for i, choice := range choices {
		choices[i].Do = func() tea.Cmd { return tea.Batch(c.pop(), choice.Do()) }
	}
	return c.push(&dialog{c: c, under: c.top(), title: title, detail: detail, choices: choices})
}

// ask is a question that only y answers with yes.
func (c *console) ask(title, detail string, yes resume) tea.Cmd {
	return c.choose(title, detail, ui.Bind("y", "yes", yes), ui.Act("n", "no", func() {}))
}

// prompt asks for one line of text.
func (c *console) prompt(title, hint, initial, verb string, then func(string) tea.Cmd) tea.Cmd {
	field := &ui.Field{}
	field.Set(initial)
	cmd := c.choose(title, "", ui.Bind("enter", verb, func() tea.Cmd { return then(strings.TrimSpace(field.Value())) }))
	d := c.top().(*dialog)
	d.field, d.hint = field, hint
	return cmd
}
