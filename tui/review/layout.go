package review

import (
	"slices"

	"glados-agent/handoff/view"
)

// layout is the order in which a table's columns are drawn. What is released keeps the table's own.
type layout struct {
	order []int // for each place on screen, the column of the table
	lead  int   // how many of the first places should be in sight together
}

// layOut puts what matters first: the metric or else the first result, the swept parameters, and how each trial ended.
func (m *Model) layOut(columns []view.Column, group view.Group) layout {
	var first []view.Column
	if search := m.in.Source.Search; search.Metric != "" || len(search.Swept) > 0 || !group.IsZero() {
		if first = group.Results(); group.IsZero() {
			first = []view.Column{m.mainResult(columns)}
		}
		first = append(first, view.ParameterColumns(columns, append(slices.Clone(search.Swept), search.RepeatOver)...)...)
	}
	var l layout
	placed := make([]bool, len(columns))
	place := func(i int) {
		if i >= 0 && !placed[i] {
			l.order, placed[i] = append(l.order, i), true
		}
	}
	for _, c := range first {
		place(slices.Index(columns, c))
	}
	if l.lead = len(l.order); l.lead > 0 {
		place(int(view.FindStatuses(columns)))
	}
	for i := range columns {
		place(i)
	}
	return l
}

// arrange returns a row's values in the order on screen. No row stays none.
func (l layout) arrange(values []string) (arranged []string) {
	for _, i := range l.order[:len(values)] {
		arranged = append(arranged, values[i])
	}
	return arranged
}

// isResult reports whether c, one of the columns, is something that the trials reported.
func (m *Model) isResult(c view.Column, columns []view.Column) bool {
	src := m.in.Source
	metric, _ := src.Search.MetricColumn(columns)
	return c == metric ||
		c.Name != view.RunColumn && c.Name != view.StatusColumn && !c.IsParameter(src.Parameters, columns) && !c.IsParameter(src.Search.Swept, columns)
}

// mainResult is the metric, or else the first result, or else no column.
func (m *Model) mainResult(columns []view.Column) view.Column {
	main, found := m.in.Source.Search.MetricColumn(columns)
	if i := slices.IndexFunc(columns, func(c view.Column) bool { return m.isResult(c, columns) }); !found && i >= 0 {
		return columns[i]
	}
	return main
}
