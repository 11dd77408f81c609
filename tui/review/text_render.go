package review

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

func (p *textPane) render(w, h int) (lines []string, detail, position string) {
	t, o := p.theme, p.outline.value
	if err := cmp.Or(p.text.err, p.outline.err); p.text.text == nil || err != nil {
		return p.waiting(err, w, h)
	}
	if p.text.text.Size() == 0 {
		return t.Empty("It is empty.", "", w, h), "", ""
	}
	if p.why != "" && h > 2 {
		lines = wrapStyled("! "+p.why, t.Warning, w, 2)
	}
	digits, line := 3, int64(0)
	if o != nil {
		digits = max(digits, len(strconv.FormatInt(o.Lines, 10)))
	}
	p.text.resize(w - digits - len("> x| "))
	rows := p.visibleRows(h - len(lines))
	if o != nil {
		line = p.lineAt(rows[0].start)
	}
	chosen := p.chosenLines()
	for i, r := range rows {
		if r.first && i > 0 && o != nil {
			line++
		}
		selected := r.start <= p.cursor && p.cursor < r.end
		if lines = append(lines, p.drawRow(r, line, digits, selected, chosen, w)); selected && o != nil {
			position = fmt.Sprintf("%sline %s/%s", p.search.where(p.searchable()), humanize.Comma(line), humanize.Comma(o.Lines))
		}
	}
	return lines, p.detail(), position
}

// chosenLines returns the test of whether a line is in the range being marked, or else in the view.
func (p *textPane) chosenLines() func(line int64, in view.Span) bool {
	from, to := p.spec.From, p.spec.To
	if p.anchor > 0 {
		from, to = p.marked()
	} else if p.spec.Form == view.Failures {
		return func(_ int64, in view.Span) bool { return in.Record }
	}
	return func(line int64, _ view.Span) bool { return line > 0 && from <= line && line <= to }
}

func (p *textPane) drawRow(r textRow, line int64, digits int, selected bool, chosen func(int64, view.Span) bool, w int) string {
	t := p.theme
	var style *ui.Style
	var span view.Span
	number, mark, bar, isError := "", " ", t.Faint.Render("│"), false
	if p.outline.ok() {
		if span, isError = p.outline.value.ErrorAt(r.start); r.first {
			number = strconv.FormatInt(line, 10)
		}
	}
	if isError {
		if style = &t.Error; r.start == span.Start {
			mark = t.Error.Render("✗")
		}
	} else if strings.Contains(r.text[:r.prefix], "WARNING") {
		style = &t.Warning
	}
	if chosen(line, span) {
		bar = t.Success.Render("█")
	} else if p.spec.Form == view.Lines || p.spec.Form == view.Failures {
		style = &t.Faint
	}
	gutter := t.Faint.Render(ui.FitRight(number, digits)) + " " + mark + bar + " "
	if selected {
		return t.Accent.Render("▸") + gutter + p.highlight(ui.Fit(r.text, w-1-ui.Width(gutter)), &t.Selected)
	}
	return " " + gutter + t.Faint.Render(r.text[:r.prefix]) + p.highlight(r.text[r.prefix:], style)
}

// highlight paints text, and sets apart the phrase that is searched for.
func (p *textPane) highlight(text string, style *ui.Style) (out string) {
	lower, phrase := strings.ToLower(text), strings.ToLower(p.search.phrase)
	for phrase != "" && len(lower) == len(text) {
		i := strings.Index(lower, phrase)
		if i < 0 {
			break
		}
		end := i + len(phrase)
		out += paint(style, text[:i]) + p.theme.Focus.Render(text[i:end])
		text, lower = text[end:], lower[end:]
	}
	return out + paint(style, text)
}

func (p *textPane) detail() string {
	t, o := p.theme, p.outline.value
	switch {
	case p.anchor > 0:
		from, to := p.marked()
		return fmt.Sprintf("marking lines %d to %d: %s", from, to, p.hint("v", "ends"))
	case o == nil || o.ErrorRecords == 0:
		return ""
	}
	text := t.Error.Render("✗ " + view.Count(o.ErrorRecords, "error"))
	if o.FailedTrials > 0 {
		text = t.Error.Render("✗ " + view.Count(o.FailedTrials, "trial") + " failed")
	}
	if p.spec.Form != view.Failures {
		text += "  " + p.hint("F", "only those lines")
	}
	return text
}
