package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade"
	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

// dialog is a question at the foot of the screen that it is about.
type dialog struct {
	still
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

// page shows lines that scroll.
type page struct {
	still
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

// cursor is a selection that stays on its row, by id, while rows come and go.
type cursor struct{ ui.List }

// follow replaces rows with next.
func follow[T any](c *cursor, rows *[]T, next []T, id func(T) string) {
	if c.Index < len(*rows) {
		selected := id((*rows)[c.Index])
		for i := range next {
			if id(next[i]) == selected {
				c.Index = i
				break
			}
		}
	}
	*rows = next
	c.Select(c.Index, len(next))
}

// listAndDetail puts a list, as tall as it needs or may be, above the selected row's detail.
func listAndDetail(rows, h int, list func(h int) []string, detail []string) []string {
	listHeight := min(rows+1, max(h-len(detail), h/2))
	return append(ui.Fill(list(listHeight), max(listHeight, min(h-len(detail), h/3))), detail...)
}
