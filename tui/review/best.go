package review

import (
	"fmt"
	"slices"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// bestFew is how many rows the key for the best keeps.
const bestFew = 5

// rankKeys narrow results to the best few, and group them over their repeats.
func (m *Model) rankKeys() (keys ui.Keys) {
	if m.in.Source.Kind != view.Results || m.doc.table == nil || m.doc.whole() == nil || m.target() == (view.Column{}) {
		return nil
	}
	keys = append(keys, ui.Act("b", fmt.Sprint("best ", bestFew), m.chooseBest))
	if !m.spec.Group.IsZero() {
		return append(keys, ui.Act("m", "each trial", func() { m.regroup(m.tableSpec(), view.Group{}) }))
	}
	if g, ok := m.grouping(); ok {
		keys = append(keys, ui.Act("m", "mean over "+ui.Safe(g.Over.Name, 12), func() { m.regroup(m.tableSpec(), g) }))
	}
	return keys
}

// metric returns the column of the table in sight that the search optimised, or its mean.
func (m *Model) metric() (view.Column, bool) {
	search, g := m.in.Source.Search, m.doc.group
	if g.IsZero() {
		return search.MetricColumn(m.doc.whole().Columns)
	}
	_, ok := search.MetricColumn([]view.Column{g.Of})
	return g.Results()[0], ok
}

// target is the result to rank by: the metric, or else the one that is sorted by or under the cursor, or else the first.
func (m *Model) target() view.Column {
	if c, ok := m.metric(); ok || !m.doc.group.IsZero() {
		return c
	}
	columns := m.doc.whole().Columns
	for _, c := range []view.Column{m.spec.Sort.Column, columns[m.doc.table.cursor()]} {
		if slices.Contains(columns, c) && m.isResult(c, columns) {
			return c
		}
	}
	return m.mainResult(columns)
}

func (m *Model) grouping() (view.Group, bool) {
	return m.in.Source.Grouping(m.doc.whole().Columns, m.target())
}

func (m *Model) chooseBest() {
	spec, target := m.tableSpec(), m.target()
	spec.Form, spec.Limit = view.Table, bestFew
	if _, known := m.metric(); known {
		spec.Sort = m.in.Source.Search.Order(target)
	} else if spec.Sort.Column != target {
		spec.Sort, m.notice = view.Sort{Column: target}, "no goal is known, so this is lowest first: s on the column turns it round"
	}
	if g, ok := m.grouping(); ok && spec.Group.IsZero() {
		m.regroup(spec, g)
		return
	}
	m.choose(spec)
	m.active = m.doc.table
}

// regroup chooses spec under another grouping. What the operator has left out stays out.
func (m *Model) regroup(spec view.Spec, to view.Group) {
	g, from, into := to, []view.Column{to.Of}, to.Results()
	if to.IsZero() {
		g, from, into = spec.Group, spec.Group.Results(), []view.Column{spec.Group.Of}
	}
	for _, f := range spec.Filters {
		if !slices.Contains(g.By, f.Column) {
			m.notice = "first clear the filter on " + f.Column.String() + ", which would be lost"
			return
		}
	}
	if spec.Sort.Column == from[0] {
		spec.Sort.Column = into[0]
	} else if !slices.Contains(g.By, spec.Sort.Column) {
		spec.Sort = view.Sort{}
	}
	if chosen := spec.Columns; len(chosen) > 0 {
		spec.Columns = slices.DeleteFunc(slices.Clone(chosen), func(c view.Column) bool { return !slices.Contains(g.By, c) })
		if slices.Contains(chosen, from[0]) {
			spec.Columns = append(into, spec.Columns...)
		}
		if len(spec.Columns) == 0 {
			m.notice = "none of the chosen columns would be left: pick " + from[0].String() + " too"
			return
		}
	}
	spec.Group = to
	m.restoreView(simplest(spec))
}
