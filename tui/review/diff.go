package review

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"glados-agent/handoff/view"
	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

// diffPane compares the document with the last release's.
type diffPane struct {
	*Model
	diff   job[*view.Diff]
	cells  cells
	shift  int // how far lines are scrolled sideways
	layout layout
	rows   rowCache[[2][]string]
}

func (p *diffPane) title() string {
	d := p.diff.value
	if d == nil {
		return "Diff"
	}
	var counts []string
	for i, n := range []int64{d.Added, d.Removed, d.Changed} {
		if n > 0 {
			counts = append(counts, fmt.Sprintf("%c%s", "+-~"[i], humanize.Comma(n)))
		}
	}
	if len(d.Notes) > 0 {
		counts = append(counts, "!")
	}
	return "Diff " + cmp.Or(strings.Join(counts, " "), "=")
}

func (p *diffPane) load() {
	if p.in.Previous == nil {
		return
	}
	before, after, member := *p.in.Previous, p.in.Source, p.doc.member
	total := before.Data.Size() + after.Data.Size()
	if after.Kind == view.Archive {
		total = 0
	}
	p.diff.want(&p.tasks, nil, "comparing", total, func(ctx context.Context) (*view.Diff, error) {
		return view.Compare(ctx, before, after, member)
	})
	p.diff.then = func() {
		if d := p.diff.value; d != nil && d.Table != nil {
			p.layout = p.layOut(d.Table.Columns, view.Group{})
			p.cells.lead = p.layout.lead
		}
	}
}

func (p *diffPane) keys() ui.Keys {
	const step = 20
	switch d := p.diff.value; {
	case d == nil:
		return nil
	case d.Table != nil:
		return p.cells.keys(d.Table.Len(), len(d.Table.Columns))
	default:
		return append(p.cells.Keys(len(d.Lines)),
			ui.Act("right l", "scroll sideways", func() { p.shift += step }).As("←→ hl").HelpOnly(),
			ui.Act("left h", "", func() { p.shift = max(p.shift-step, 0) }))
	}
}

func (p *diffPane) render(w, h int) (lines []string, detail, position string) {
	t, d := p.theme, p.diff.value
	if p.in.Previous == nil {
		return t.Empty("There is no earlier release to compare with.", "A diff needs one of the same kind and bundle, to the same agent.", w, h), "", ""
	}
	if d == nil {
		return p.waiting(p.diff.err, w, h)
	}
	detail = t.Faint.Render(ui.Safe(d.Method, w))
	for _, note := range d.Notes {
		lines = append(lines, t.Warning.Render("! "+ui.Safe(note, w)))
	}
	if d.Added+d.Removed+d.Changed == 0 {
		return append(lines, t.Empty("No "+d.Unit+" differs from the last release.", "", w, h-len(lines))...), detail, ""
	}
	lines = append([]string{p.summary(d)}, lines...)
	if h -= len(lines); d.Table != nil {
		lines = append(lines, p.renderTable(d.Table, w, h)...)
		return lines, cmp.Or(p.change(d.Table, w), detail), p.cells.Position(d.Table.Len())
	}
	lines = append(lines, p.cells.Render(t, len(d.Lines), w, h, func(i int) string { return diffLine(t, d.Lines[i], p.shift, w-ui.Gutter) })...)
	return lines, detail, p.cells.Position(len(d.Lines))
}

func (p *diffPane) summary(d *view.Diff) string {
	t := p.theme
	text := t.Faint.Render("since the last release: ") + t.Success.Render(view.Count(d.Added, d.Unit)+" added") +
		", " + t.Error.Render(humanize.Comma(d.Removed)+" removed")
	if d.Changed > 0 {
		text += ", " + t.Warning.Render(humanize.Comma(d.Changed)+" changed")
	}
	return text
}

// WrapDiff draws a diff in w cells, with nothing out of sight to the right. A tab shows as an arrow.
func WrapDiff(t *ui.Theme, diff []view.DiffLine, w int) (rows []string) {
	for _, line := range diff {
		text := visible.Text(strings.ReplaceAll(line.Text, "\t", "→   "))
		for row := range strings.SplitSeq(ansi.Hardwrap(text, w-2, true), "\n") {
			rows = append(rows, paint(opStyle(t, line.Op), string(line.Op)+" "+row))
		}
	}
	return rows
}

func diffLine(t *ui.Theme, line view.DiffLine, shift, w int) string {
	text := ui.Safe(line.Text, shift+w-2)
	if shift > 0 {
		text = ansi.TruncateLeft(text, shift+1, "…")
	}
	return paint(opStyle(t, line.Op), string(line.Op)+" "+text)
}

func opStyle(t *ui.Theme, op view.Op) *ui.Style {
	return map[view.Op]*ui.Style{
		view.Added: &t.Success, view.Removed: &t.Error, view.Changed: &t.Warning, view.Heading: &t.Strong, view.Note: &t.Faint,
	}[op]
}

func (p *diffPane) renderTable(table *view.TableDiff, w, h int) []string {
	t := p.theme
	header := row{cell: func(place int) cell {
		c := nameCell("", table.Columns[p.layout.order[place]], "")
		c.style = &t.Strong
		return c
	}}
	return p.cells.render(t, header, table.Len(), len(table.Columns), w, h, func(i int) row {
		before, after := p.read(table, i)
		return diffRow(t, before, after)
	})
}

func (p *diffPane) read(table *view.TableDiff, i int) (before, after []string) {
	sides := p.rows.get(table, i, func(i int) [2][]string {
		before, after, err := table.Row(i)
		if err != nil {
			p.notice = err.Error()
		}
		return [2][]string{p.layout.arrange(before), p.layout.arrange(after)}
	})
	return sides[0], sides[1]
}

// change spells out the cell under the cursor, if it changed or may have been shortened.
func (p *diffPane) change(table *view.TableDiff, w int) string {
	before, after := p.read(table, p.cells.Index)
	if i := p.cells.column; i < min(len(before), len(after)) && !view.SameValue(before[i], after[i]) {
		return ui.Safe(before[i], w/2) + p.theme.Faint.Render(" → ") + ui.Safe(after[i], w/2)
	}
	for _, values := range [][]string{after, before} {
		if i := p.cells.column; i < len(values) && shortValue(values[i], numberWidth) != values[i] {
			return p.theme.Faint.Render(ui.Safe(table.Columns[p.layout.order[i]].String(), w/3)+" = ") + ui.Safe(values[i], w)
		}
	}
	return ""
}

func diffRow(t *ui.Theme, before, after []string) row {
	op, values := view.Changed, after
	if before == nil {
		op = view.Added
	} else if after == nil {
		op, values = view.Removed, before
	}
	style := opStyle(t, op)
	return row{cell{text: string(op), style: style}, func(i int) cell {
		switch {
		case i >= len(values):
			return cell{}
		case op != view.Changed:
			return cell{text: values[i], style: style}
		case view.SameValue(before[i], after[i]):
			return cell{text: values[i]}
		}
		return cell{style: style, fit: func(w int) string {
			const narrowest = 5
			side := (w - len(" > ")) / 2
			if side < narrowest && len(before[i])+len(after[i])+len(" > ") > w {
				return "→" + shortValue(cmp.Or(after[i], "∅"), w-1)
			}
			old := shortValue(cmp.Or(before[i], "∅"), max(side, w-len(" > ")-len(after[i]))) + " → "
			return old + shortValue(cmp.Or(after[i], "∅"), w-ui.Width(old))
		}}
	}}
}
