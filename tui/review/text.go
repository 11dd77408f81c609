package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// textPane shows the document as numbered lines, with its errors marked.
type textPane struct {
	*Model
	text        wrapped
	outline     job[*view.Outline]
	top, cursor int64
	height      int
	anchor      int64  // the line where a range that is being marked begins, or 0
	seek        bool   // go to the view's first line once it can be found
	why         string // it is shown as text, though it should be a table
	search      search
}

func (p *textPane) title() string {
	name := "Text"
	if p.in.Source.Kind == view.Logs {
		name = "Log"
	}
	if o := p.outline.value; o != nil && len(o.Errors) > 0 {
		name += fmt.Sprintf(" ✗%d", len(o.Errors))
	}
	return name
}

func (p *textPane) load() {
	if p.text.text == nil {
		p.text = wrapped{text: p.doc.text.value, width: 80, compact: true}
	}
	scan(p.Model, &p.outline, nil, "reading", view.NewOutline)
	if p.seek && p.outline.ok() {
		if p.seek = false; p.spec.Form == view.Lines {
			p.goToLine(p.spec.From)
		} else if i := slices.IndexFunc(p.outline.value.Errors, func(s view.Span) bool { return s.Record }); i >= 0 {
			p.goTo(p.outline.value.Errors[i].Start)
		}
	}
}

func (p *textPane) keys() ui.Keys {
	text := p.text.text
	if text == nil || text.Size() == 0 {
		return nil
	}
	return slices.Concat(p.outlineKeys(),
		p.search.keys(p.Model, p.searchable),
		ui.Motion(p.move, max(p.height-1, 1), func() { p.cursor = 0 }, func() { p.cursor = p.text.step(text.Size(), 0) }))
}

func (p *textPane) searchable() searchable {
	text := p.text.text
	find := func(ctx context.Context, phrase string) ([]int64, error) { return view.FindLines(ctx, text, phrase) }
	return searchable{at: p.cursor, size: text.Size(), find: find, goTo: p.goTo}
}

// outlineKeys are those that need the whole text to have been read.
func (p *textPane) outlineKeys() (keys ui.Keys) {
	o := p.outline.value
	if o == nil {
		return nil
	}
	if p.anchor > 0 {
		return ui.Keys{
			ui.Act("v enter", "end the range", func() { p.chooseLines(p.marked()) }),
			ui.Act("esc", "cancel", func() { p.anchor = 0 }),
		}
	}
	if o.ErrorRecords > 0 && p.spec.Form != view.Failures {
		keys = append(keys, ui.Act("F", "failures only", func() { p.restoreView(p.reshaped(view.Failures)) }))
	}
	if len(o.Errors) > 0 {
		keys = append(keys,
			ui.Act("]", "errors", func() { p.goToError(1) }).As("[ ]"), ui.Act("[", "", func() { p.goToError(-1) }))
	}
	return append(keys,
		ui.Act("v", "mark lines", func() { p.anchor = p.lineAt(p.cursor) }),
		ui.Act("L", "type a range", func() { p.askLines("release lines", "such as 10-20", p.chooseLines) }),
		ui.Act(":", "go to line", func() { p.askLines("go to line", "its number", func(_, _ int64) {}) }).HelpOnly())
}

func (p *textPane) askLines(label, hint string, take func(from, to int64)) {
	p.ask(label, hint, func(answer string) error {
		from, to, err := parseRange(answer)
		lines := p.outline.value.Lines
		if err == nil && from > lines {
			err = fmt.Errorf("the last line is %d", lines)
		}
		if err == nil {
			p.goToLine(from)
			take(from, min(to, lines))
		}
		return err
	})
}

func (p *textPane) chooseLines(from, to int64) {
	p.anchor = 0
	spec := p.reshaped(view.Lines)
	spec.From, spec.To = from, to
	p.choose(spec)
}

// marked is the range between the anchor and the cursor.
func (p *textPane) marked() (from, to int64) {
	line := p.lineAt(p.cursor)
	return min(p.anchor, line), max(p.anchor, line)
}

func (p *textPane) lineAt(offset int64) int64 {
	line, err := p.outline.value.LineAt(offset)
	p.text.err = cmp.Or(p.text.err, err)
	return line
}

// move goes by rows. A whole page takes the screen along.
func (p *textPane) move(rows int) {
	if p.cursor = p.text.step(p.cursor, rows); rows < -1 || rows > 1 {
		p.top = p.text.step(p.top, rows)
	}
}

// goTo puts the cursor at an offset, a little below the top.
func (p *textPane) goTo(offset int64) { p.cursor, p.top = offset, p.text.step(offset, -p.height/4) }

func (p *textPane) goToLine(line int64) {
	offset, err := p.outline.value.Offset(line)
	p.text.err = cmp.Or(p.text.err, err)
	p.goTo(offset)
}

func (p *textPane) goToError(direction int) {
	errors := p.outline.value.Errors
	p.goTo(errors[neighbour(errors, p.cursor, direction, func(s view.Span, at int64) int { return cmp.Compare(s.Start, at) })].Start)
}

// visibleRows returns the rows to draw, having scrolled the cursor among them.
func (p *textPane) visibleRows(h int) []textRow {
	rows := p.text.screen(min(p.top, p.cursor), h)
	if p.cursor >= rows[len(rows)-1].end {
		rows = p.text.screen(p.text.step(p.cursor, 1-h), h)
	}
	p.top, p.height = rows[0].start, h
	return rows
}
