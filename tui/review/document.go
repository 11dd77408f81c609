package review

import (
	"cmp"
	"context"
	"errors"
	"io"

	"glados-agent/handoff/view"
)

// firstRows is how much of a table is read for the first screen.
const firstRows = 200

// document is the text that views are cut from, with the panes that show it:
// the artifact, a member of the archive, or the archive's list of members.
// Under a grouping, the panes show the table of settings that is made from it.
type document struct {
	*Model
	member   string
	group    view.Group
	layout   layout // set with head
	text     job[*io.SectionReader]
	head     job[*view.Grid] // the first rows, at once
	all      job[*view.Grid]
	warnings job[[]view.Warning] // of a member
	private  job[map[view.Column]string]

	table *tablePane // with stats and plot, nil unless the text is meant to be a table
	stats *statsPane
	plot  *plotPane
	lines *textPane
	diff  *diffPane
}

// open replaces the document, and stops the work on the one before.
func (m *Model) open(member string, group view.Group) {
	for len(m.running) > 0 {
		m.drop(m.running[0])
	}
	d := &document{Model: m, member: member, group: group, diff: &diffPane{Model: m}}
	m.doc, m.size, m.active = d, job[view.Facts]{}, nil
	if m.files == nil || member != "" {
		d.lines = &textPane{Model: m}
		m.active = d.lines
	}
	if m.in.Source.IsTable(member) {
		d.table, d.stats, d.plot = &tablePane{Model: m}, &statsPane{Model: m}, &plotPane{Model: m}
		m.active = d.table
	}
}

func (d *document) panes() []pane {
	switch {
	case d.table != nil && !d.group.IsZero():
		return []pane{d.table, d.stats, d.plot, d.diff}
	case d.table != nil:
		return []pane{d.table, d.stats, d.plot, d.diff, d.lines}
	case d.lines != nil:
		return []pane{d.lines, d.diff}
	}
	return []pane{d.diff}
}

func (d *document) load() {
	d.loadText()
	if d.table == nil {
		return
	}
	scan(d.Model, &d.head, nil, "", func(ctx context.Context, text *io.SectionReader) (*view.Grid, error) {
		return view.Select(ctx, text, view.Spec{Limit: firstRows})
	})
	d.head.then = func() {
		g := d.head.value
		if g == nil {
			return
		}
		d.layout = d.layOut(g.Columns, d.group)
		if d.table.cells.lead = d.layout.lead; len(g.Columns) > 1 && g.Columns[d.layout.order[0]].Name == view.RunColumn {
			d.table.cells.column = 1 // the first result
		}
	}
	if d.head.ok() {
		names := d.withheldByDefault()
		scan(d.Model, &d.private, nil, "", func(ctx context.Context, text *io.SectionReader) (map[view.Column]string, error) {
			return view.PrivateColumns(ctx, text, names)
		})
		scan(d.Model, &d.all, nil, "reading", func(ctx context.Context, text *io.SectionReader) (*view.Grid, error) {
			return view.Select(ctx, text, view.Spec{})
		})
	}
	if err := cmp.Or(d.head.err, d.all.err); errors.Is(err, view.ErrNotTable) && d.group.IsZero() {
		d.table, d.stats, d.plot = nil, nil, nil
		d.active, d.lines.why = d.lines, err.Error()
	}
}

func (d *document) loadText() {
	text := d.in.Source.Text
	if d.files != nil {
		if d.files.load(); !d.files.tree.done {
			return
		}
		if d.files.tree.ok() {
			text = d.files.tree.value.zip.Text
		}
	}
	d.text.want(&d.tasks, nil, "opening", 0, func(ctx context.Context) (*io.SectionReader, error) {
		whole, err := text(ctx, d.member)
		if err != nil || d.group.IsZero() {
			return whole, err
		}
		return d.group.Apply(ctx, whole)
	})
}

// opened reports whether the first screen can be drawn.
func (d *document) opened() bool { return d.text.ok() && (d.table == nil || d.head.done) }

// whole returns the table with no view applied, as far as it has been read, or nil.
func (d *document) whole() *view.Grid { return cmp.Or(d.all.value, d.head.value) }

// isParameter reports whether column i of the table is one that the sweep set.
func (d *document) isParameter(i int) bool {
	columns := d.whole().Columns
	return columns[i].IsParameter(d.in.Source.Parameters, columns)
}
