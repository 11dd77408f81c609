package ui

import (
	"strings"

	"charm.land/lipgloss/v2"

	"glados-agent/internal/visible"
)

// Fact is a labelled value. Its Value may be outside text.
type Fact struct{ Label, Value string }

// Facts lists facts in two aligned columns, and wraps long values.
func (t *Theme) Facts(facts []Fact, w int) []string {
	labelWidth := 0
	for _, f := range facts {
		labelWidth = min(max(labelWidth, Width(visible.Text(f.Label))+2), w/3)
	}
	var lines []string
	for _, f := range facts {
		label := Safe(f.Label, labelWidth-1)
		for _, line := range Wrap(visible.Text(f.Value), w-labelWidth) {
			lines, label = append(lines, t.Faint.Render(Fit(label, labelWidth))+line), ""
		}
	}
	return lines
}

// Quote sets an agent's own words apart, in at most maxLines lines. Each line
// begins with the same mark, so that none can pass for one of the console's.
func (t *Theme) Quote(words string, w, maxLines int) []string {
	const mark = "agent says ┃ "
	w, maxLines = w-Width(mark), max(maxLines, 1)
	lines := Wrap(Safe(words, w*(maxLines+1)), w)
	if len(lines) > maxLines {
		lines = lines[:maxLines]
		lines[maxLines-1] = Clip(lines[maxLines-1]+" …", w)
	}
	for i, line := range lines {
		lines[i] = t.Faint.Render(mark) + lipgloss.NewStyle().Italic(true).Render(line)
	}
	return lines
}

// Rule draws a line across w cells, with an optional title on the left and note on the right.
func (t *Theme) Rule(title, note string, w int) string {
	if note != "" {
		note = " " + Clip(note, w/2) + " " + t.Faint.Render("─")
	}
	if title != "" {
		title = t.Faint.Render("─") + " " + Clip(title, w-Width(note)-3) + " "
	}
	return Clip(title+t.Faint.Render(strings.Repeat("─", max(w-Width(title)-Width(note), 0)))+note, w)
}

// Tabs draws a row of tabs. The active one is bracketed as well as highlighted.
func (t *Theme) Tabs(names []string, active int) string {
	var b strings.Builder
	for i, name := range names {
		if i == active {
			b.WriteString(t.Focus.Render("[" + name + "]"))
		} else {
			b.WriteString(" " + name + " ")
		}
	}
	return b.String()
}

// Bar draws a progress bar of w cells for a share between 0 and 1.
func (t *Theme) Bar(share float64, w int) string {
	done := max(min(int(share*float64(w)), w), 0)
	return t.Accent.Render(strings.Repeat("━", done)) + t.Faint.Render(strings.Repeat("─", max(w-done, 0)))
}

// Empty fills h lines with a centred message, and under it what to do next. Both are plain, safe text.
func (t *Theme) Empty(message, next string, w, h int) []string {
	var lines []string
	centre := func(line string) string { return spaces((w-Width(line))/2) + line }
	for _, line := range Wrap(message, w-4) {
		lines = append(lines, centre(line))
	}
	for _, line := range Wrap(next, w-4) {
		lines = append(lines, t.Faint.Render(centre(line)))
	}
	return Fill(append(Fill(nil, (h-len(lines))/2), lines...), h)
}

// Beside puts two blocks side by side with a line between them, which takes 3 cells.
func (t *Theme) Beside(left []string, leftWidth int, right []string) []string {
	h, line := max(len(left), len(right)), t.Faint.Render(" │ ")
	out, right := Fill(left, h), Fill(right, h)
	for i := range out {
		out[i] = Fit(out[i], leftWidth) + line + right[i]
	}
	return out
}
