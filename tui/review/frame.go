package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// tallScreen is the height from which the heading takes more than its fewest lines.
const tallScreen = 30

// Render draws the review in w by h cells: who asks, the pane, and the view that would be released.
func (m *Model) Render(w, h int) string {
	top, bottom := m.heading(w, h), m.releaseLines(w)
	top = top[:max(min(len(top), h-len(bottom)-6), 0)]
	height := max(h-len(top)-len(bottom)-2, 1)
	body, detail, position := m.active.render(w, height)
	return ui.Frame(slices.Concat(top, []string{m.tabs(w)}, ui.Fill(body, height), []string{m.status(detail, position, w)}, bottom), w, h)
}

func (m *Model) heading(w, h int) []string {
	t, in, most := m.theme, m.in, 1
	if h >= tallScreen {
		most = 3
	}
	who := "your own copy"
	if in.Agent != "" {
		who = "for " + ui.Safe(in.Agent, w/4)
	}
	lines := []string{ui.Spread(t.Strong.Render(ui.Safe(in.Title, w)), t.Accent.Render(who), w)}
	var facts []string
	for _, f := range in.Context {
		facts = append(facts, t.Faint.Render(ui.Safe(f.Label, w)+": ")+ui.Safe(f.Value, w))
	}
	if len(facts) > 0 {
		lines = append(lines, strings.Join(facts, t.Faint.Render(" · ")))
	}
	if len(in.Warnings) > most {
		lines = append(lines, ui.Spread(t.Warning.Render("! warning: "+ui.Safe(shortWarnings(in.Warnings), w)), m.hint("i", "details"), w))
	} else {
		for _, warning := range in.Warnings {
			lines = append(lines, t.Warning.Render("! warning: "+ui.Safe(warning.Long, w)))
		}
	}
	if in.Reason != "" {
		lines = append(lines, t.Quote(in.Reason, w, most)...)
	}
	return lines
}

func shortWarnings(warnings []view.Warning) string {
	words := make([]string, len(warnings))
	for i, warning := range warnings {
		words[i] = warning.Short
	}
	return strings.Join(words, ", ")
}

func (m *Model) hint(key, help string) string {
	return m.theme.Accent.Render(key) + " " + m.theme.Faint.Render(help)
}

func (m *Model) tabs(w int) string {
	panes := m.panes()
	names := make([]string, len(panes))
	for i, p := range panes {
		names[i] = p.title()
	}
	if ui.Width(strings.Join(names, "  "))+5 > w {
		for i, name := range names {
			names[i], _, _ = strings.Cut(name, " ")
		}
	}
	tabs, note := m.theme.Tabs(names, slices.Index(panes, m.active)), "no earlier release"
	if m.in.Previous != nil || m.in.Agent == "" || ui.Width(tabs+note)+6 > w {
		return m.theme.Rule(tabs, "", w)
	}
	return m.theme.Rule(tabs, m.theme.Faint.Render(note), w)
}

// status is the line under the pane: a prompt, a notice, or what the cursor is on; and the work in progress.
func (m *Model) status(detail, position string, w int) string {
	t := m.theme
	notice := t.Warning.Render("! " + ui.Safe(m.notice, w))
	if p := m.prompt; p != nil {
		line := t.Accent.Render(p.label+" ›") + " "
		line += p.Render(t, p.hint, w-ui.Width(line))
		if m.notice != "" {
			line = ui.Spread(line, ui.Clip(notice, w*2/3), w)
		}
		return line
	}
	if m.notice != "" {
		return t.Rule(notice, "", w)
	}
	if position != "" {
		position = t.Faint.Render(position)
	}
	for _, task := range m.running {
		if task.label != "" {
			position = m.progress(task)
			break
		}
	}
	return t.Rule(detail, position, w)
}

func (m *Model) progress(t *task) string {
	if t.total == 0 {
		return t.label + "…"
	}
	share := min(float64(t.read.Load())/float64(t.total), 0.99)
	return fmt.Sprintf("%s %s %2.0f%%", t.label, m.theme.Bar(share, 8), 100*share)
}

// releaseLines say which view r would release, and its size or why it cannot be.
func (m *Model) releaseLines(w int) []string {
	t := m.theme
	label := t.Accent.Render("r") + t.Strong.Render(" releases ")
	if m.in.Agent == "" {
		label = t.Strong.Render("view ")
	}
	indent := strings.Repeat(" ", ui.Width(label))
	w -= len(indent)
	lines := wrapStyled(m.describe(m.Spec()), ui.Style{}, w, 3)
	if err := m.refusal(); err != nil {
		lines = append(lines, wrapStyled("✗ cannot be released: "+err.Error(), t.Error, w, 3)...)
	} else {
		lines = append(lines, m.sizeLine(w))
	}
	warnings := m.doc.warnings.value
	if m.in.Agent != "" {
		warnings = slices.Concat(warnings, m.in.Source.PrivateWarnings(m.spec))
	}
	for _, warning := range warnings {
		lines = append(lines, wrapStyled("! "+warning.Long, t.Warning, w, 2)...)
	}
	for i := range lines {
		lines[i], label = label+lines[i], indent
	}
	return lines
}

// refusal is why the view cannot be released, as far as is known yet.
func (m *Model) refusal() error {
	if table := m.doc.table; table != nil && table.picked.err != nil {
		return table.picked.err
	}
	return cmp.Or(m.doc.text.err, m.size.err)
}

func (m *Model) sizeLine(w int) string {
	t := m.theme
	line := t.Faint.Render("measuring…")
	if m.size.done {
		line = t.Faint.Render(m.size.value.String())
		if warnings := view.Warnings(m.size.value, 0, 0); len(warnings) > 0 {
			line += t.Warning.Render("  ! " + shortWarnings(warnings))
		}
	}
	free := w - ui.Width(line) - 3
	if hint := m.hint("E", "add error lines"); m.in.Source.Log != nil && !m.spec.Errors && free >= ui.Width(hint) {
		line = ui.Spread(line, hint, w)
	} else if m.offersLast() && free >= len(". last view") {
		line = ui.Spread(line, ui.Clip(m.hint(".", "last view: "+ui.Safe(m.describe(m.lastSpec()), w)), free), w)
	} else if hint := m.hint("S", "statistics only"); m.doc.table != nil && (same(m.spec, m.allRows()) || same(m.spec, m.opening.value)) && free >= ui.Width(hint) {
		line = ui.Spread(line, hint, w)
	}
	return line
}

func (m *Model) describe(spec view.Spec) string { return spec.Of(m.in.Source.Kind, spec.Describe()) }

// wrapStyled draws outside text in at most the given number of lines.
func wrapStyled(outside string, style ui.Style, w, most int) []string {
	lines := ui.Wrap(ui.Safe(outside, w*(most+1)), w)
	if len(lines) > most {
		lines = append(lines[:most-1], ui.Clip(lines[most-1]+" …", w))
	}
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	return lines
}

// waiting fills a pane whose content is not there: it says why, or that it is on its way.
func (m *Model) waiting(err error, w, h int) (lines []string, detail, position string) {
	if err = cmp.Or(m.doc.text.err, err); err != nil {
		return m.theme.Empty("✗ "+ui.Safe(err.Error(), 4*w), "", w, h), "", ""
	}
	return m.theme.Empty("", "Reading…", w, h), "", ""
}
