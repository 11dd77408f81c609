package review

import (
	"context"
	"io"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// statsPane has a line of statistics for each column, over the rows that pass the filters.
type statsPane struct {
	*Model
	cells     cells
	summaries job[[]view.Summary]
}

func (p *statsPane) title() string { return "Stats" }

func (p *statsPane) load() {
	spec := view.Spec{Filters: p.spec.Filters, ByStatus: true, SkipRagged: true}
	scan(p.Model, &p.summaries, spec, "summarising", func(ctx context.Context, text *io.SectionReader) ([]view.Summary, error) {
		return view.Summarise(ctx, text, spec)
	})
}

func (p *statsPane) keys() ui.Keys {
	summaries := p.summaries.value
	if len(summaries) == 0 || p.doc.whole() == nil {
		return nil
	}
	return append(p.columnKeys(summaries[p.cells.Index].Column), p.cells.keys(len(summaries), len(view.SummaryFields))...)
}

func (p *statsPane) render(w, h int) (lines []string, detail, position string) {
	if !p.summaries.ok() {
		return p.waiting(p.summaries.err, w, h)
	}
	t, summaries := p.theme, p.summaries.value
	header := row{cell: func(i int) cell { return cell{text: view.SummaryFields[i], style: &t.Strong, right: i > 0} }}
	lines = p.cells.render(t, header, len(summaries), len(view.SummaryFields), w, h, func(i int) row {
		fields, name := summaries[i].Fields(), p.columnCell(summaries[i].Column, "")
		return row{cell: func(field int) cell {
			if field == 0 {
				return name
			}
			c := cell{text: fields[field], right: true}
			if name.style == &t.Faint {
				c.style = name.style
			}
			return c
		}}
	})
	s := summaries[p.cells.Index]
	detail = t.Faint.Render(view.SummaryFields[p.cells.column]+" = ") + ui.Safe(s.Fields()[p.cells.column], w)
	position = "over all " + view.Count(s.Numbers+s.Others, "row")
	if len(p.spec.Filters) > 0 {
		position = "over " + view.Count(s.Numbers+s.Others, "filtered row")
	}
	if all := p.doc.all.value; all != nil && len(p.spec.Filters) == 0 && all.Statuses >= 0 && s.Numbers+s.Others < int64(all.Len())-all.Ragged {
		position = "over " + view.Count(s.Numbers+s.Others, "row") + ", not the stopped"
	}
	return lines, detail, position
}
