package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"glados-agent/handoff/view"
	"glados-agent/internal/number"
	"glados-agent/tui/ui"
)

// tablePane shows the rows of the view, in its order. Withheld columns stay in sight, marked.
type tablePane struct {
	*Model
	cells  cells
	picked job[*view.Grid]
	rows   rowCache[[]string]
	search search
}

func (p *tablePane) title() string { return "Table" }

// rowSpec is the part of the view that chooses rows, and whether there is any.
func (p *tablePane) rowSpec() (view.Spec, bool) {
	s := p.Spec()
	return view.Spec{Form: view.Table, Filters: s.Filters, Sort: s.Sort, Limit: s.Limit, ByStatus: s.ByStatus, SkipRagged: true},
		len(s.Filters) > 0 || !s.Sort.IsZero() || s.Limit > 0 || s.SkipRagged
}

func (p *tablePane) load() {
	spec, picks := p.rowSpec()
	if !picks {
		p.drop(p.picked.task)
		p.picked = job[*view.Grid]{}
		return
	}
	label := "choosing rows"
	if !spec.Sort.IsZero() {
		label = "sorting"
	}
	scan(p.Model, &p.picked, spec, label, func(ctx context.Context, text *io.SectionReader) (*view.Grid, error) {
		return view.Select(ctx, text, spec)
	})
	p.picked.then = func() { p.cells.Index = 0 }
}

// grid is the rows on screen. Until new ones are ready, the earlier ones stay.
func (p *tablePane) grid() *view.Grid {
	if p.doc.layout.order == nil { // a sort can end before the head, which gives the layout, has been read
		return nil
	}
	return cmp.Or(p.picked.value, p.doc.whole())
}

// cursor is the column of the table that the cursor is on.
func (p *tablePane) cursor() int { return p.doc.layout.order[p.cells.column] }

func (p *tablePane) goToColumn(i int) { p.cells.column = slices.Index(p.doc.layout.order, i) }

func (p *tablePane) keys() ui.Keys {
	g := p.grid()
	if g == nil {
		return nil
	}
	column := g.Columns[p.cursor()]
	return slices.Concat(
		ui.Keys{ui.Act("s", "sort", func() { p.cycleSort(column) }), ui.Act("t", "top N", p.askLimit)},
		p.columnKeys(column),
		p.search.keys(p.Model, p.searchable),
		ui.Keys{ui.Act("c", "find column", p.askColumn).HelpOnly()},
		p.cells.keys(g.Len(), len(g.Columns)))
}

func (p *tablePane) searchable() searchable {
	g := p.grid()
	return searchable{g, int64(p.cells.Index), p.doc.text.value.Size(), g.Search, p.goToMatch}
}

func (p *tablePane) goToMatch(place int64) {
	g := p.grid()
	if p.cells.Select(int(place), g.Len()); g.Len() == 0 {
		return
	}
	if i := slices.IndexFunc(p.read(p.cells.Index), p.matches); i >= 0 {
		p.goToColumn(min(i, len(g.Columns)-1))
	}
}

func (p *tablePane) matches(text string) bool {
	return p.search.phrase != "" && view.Contains(text, p.search.phrase)
}

func (p *tablePane) askColumn() {
	columns := p.grid().Columns
	p.ask("column", "part of its name", func(name string) error {
		i := slices.IndexFunc(columns, func(c view.Column) bool { return c.String() == name })
		if i < 0 {
			i = slices.IndexFunc(columns, func(c view.Column) bool { return view.Contains(c.Name, name) })
		}
		if i < 0 {
			return errors.New("no such column")
		}
		p.goToColumn(i)
		return nil
	})
}

func (p *tablePane) read(i int) []string {
	g := p.grid()
	return p.rows.get(g, i, func(i int) []string {
		values, err := g.Row(i)
		if err != nil {
			p.notice = err.Error()
		}
		return values
	})
}

func (p *tablePane) render(w, h int) (lines []string, detail, position string) {
	g := p.grid()
	if err := cmp.Or(p.doc.head.err, p.doc.all.err, p.picked.err); g == nil || err != nil {
		return p.waiting(err, w, h)
	}
	for place, i := range p.doc.layout.order {
		p.cells.widen(place, min(p.doc.whole().Widths[i], numberWidth))
	}
	lines = p.cells.render(p.theme, p.header(), g.Len(), len(g.Columns), w, h, p.row())
	position = fmt.Sprintf("column %d/%d", p.cells.column+1, len(g.Columns))
	if g.Len() == 0 {
		return append(lines, p.theme.Empty("No rows.", p.whyEmpty(), w, h-1)...), "", position
	}
	position = p.search.where(p.searchable()) + "row " + p.cells.Position(g.Len())
	if p.picked.value != nil && p.doc.all.ok() && g.Len() < p.doc.all.value.Len() {
		position += " of " + humanize.Comma(int64(p.doc.all.value.Len()))
	}
	return lines, p.detail(w), position
}

func (p *tablePane) whyEmpty() string {
	if len(p.spec.Filters) > 0 {
		return "None passes the filter. Press u to undo it."
	}
	if p.Spec().ByStatus {
		return "None ran to its end with a result. Press u to undo."
	}
	return "The table has only a header."
}

// detail spells out the cell under the cursor.
func (p *tablePane) detail(w int) string {
	g, t, i := p.grid(), p.theme, p.cursor()
	values := p.read(p.cells.Index)
	if len(values) != len(g.Columns) {
		return t.Warning.Render(fmt.Sprintf("! ragged: %s for %d columns", view.Count(int64(len(values)), "cell"), len(g.Columns)))
	}
	name := ui.Safe(g.Columns[i].String(), w/3)
	if p.isWithheld(g.Columns[i]) {
		name = "private, withheld: " + name
	} else if p.doc.isParameter(i) {
		name = "parameter " + name
	}
	if status := g.Statuses.Unfinished(values); status != "" {
		return t.Warning.Render(status+": ") + t.Faint.Render(name+" = ") + ui.Safe(values[i], w)
	}
	return t.Faint.Render(name+" = ") + ui.Safe(values[i], w)
}

func (p *tablePane) header() row {
	g := p.grid()
	var first []string
	if g.Len() > 0 {
		first = p.read(0)
	}
	return row{cell: func(place int) cell {
		i, arrow := p.doc.layout.order[place], ""
		if p.spec.Sort.Column == g.Columns[i] && p.spec.Sort.Descending {
			arrow = " ↓"
		} else if p.spec.Sort.Column == g.Columns[i] {
			arrow = " ↑"
		}
		c := p.columnCell(g.Columns[i], arrow)
		if place == p.cells.column {
			c.style = new(ui.NewStyle(p.theme.Accent.Bold(true)))
		}
		if i < len(first) {
			_, c.right = number.Parse(first[i])
		}
		return c
	}}
}

// columnCell names a column, and marks whether the view holds it and filters by it.
func (m *Model) columnCell(c view.Column, after string) cell {
	before, style := "", &m.theme.Strong
	if !m.releases(c) {
		before, style = "✗ ", &m.theme.Faint
	} else if len(m.spec.Columns) > 0 {
		before = "✓ "
	}
	if slices.ContainsFunc(m.spec.Filters, func(f view.Filter) bool { return f.Column == c }) {
		after = " ▽" + after
	}
	if g := m.doc.group; !g.IsZero() && slices.Index(g.Results(), c) > 0 { // the mean beside it names the result
		c.Name = strings.TrimPrefix(c.Name, g.Of.Name+"_")
	}
	x := nameCell(before, c, after)
	x.style = style
	return x
}

func (p *tablePane) row() func(int) row {
	t, columns := p.theme, p.grid().Columns
	released := map[int]bool{} // of the columns in sight
	return func(i int) row {
		values := p.read(i)
		status := p.grid().Statuses.Unfinished(values)
		r := row{cell: func(place int) (c cell) {
			column := p.doc.layout.order[place]
			if column >= len(values) {
				return c
			}
			if _, known := released[column]; !known {
				released[column] = p.releases(columns[column])
			}
			c.text = values[column]
			if _, c.right = number.Parse(c.text); p.matches(c.text) {
				c.style = new(ui.NewStyle(t.Warning.Underline(true)))
			} else if !released[column] || status != "" {
				c.style = &t.Faint
			}
			return c
		}}
		if len(values) != len(columns) {
			r.mark = cell{text: "!", style: &t.Warning}
		} else if status != "" {
			r.mark = cell{text: "×", style: &t.Warning}
		}
		return r
	}
}
