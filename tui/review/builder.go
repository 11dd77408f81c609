package review

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// Spec returns the view that the screen says it would release.
func (m *Model) Spec() view.Spec {
	spec := m.spec
	spec.ByStatus = spec.Form == view.Statistics || !spec.Sort.IsZero()
	if grid := m.doc.whole(); isTabular(spec) && grid != nil {
		spec.SkipRagged = spec.SkipRagged || grid.Ragged > 0
		spec.Sort.Text = grid.IsText(spec.Sort.Column)
		spec.ByStatus = spec.ByStatus && grid.Statuses >= 0 && (spec.Sort.IsZero() || m.isResult(spec.Sort.Column, grid.Columns))
	}
	return spec
}

func isTabular(s view.Spec) bool { return s.Form == view.Table || s.Form == view.Statistics }

func same(a, b view.Spec) bool { return reflect.DeepEqual(a, b) }

// choose makes spec the view. Its slices are never changed afterwards.
func (m *Model) choose(spec view.Spec) {
	if !same(spec, m.spec) {
		m.history = append(m.history, m.spec)
		m.apply(spec)
	}
}

func (m *Model) apply(spec view.Spec) {
	if m.spec = spec; spec.Member != m.doc.member || !reflect.DeepEqual(spec.Group, m.doc.group) {
		m.open(spec.Member, spec.Group)
	}
}

// restoreView chooses a view that was made earlier, and switches to the pane that shows it.
func (m *Model) restoreView(spec view.Spec) {
	m.choose(spec)
	switch d := m.doc; {
	case spec.Form == view.Table && d.table != nil:
		m.active = d.table
	case spec.Form == view.Statistics && d.table != nil:
		m.active = d.stats
	case spec.Form != view.Whole && d.lines != nil:
		m.active, d.lines.seek = d.lines, true
	}
}

// offersLast reports whether the last release's view is another than the present one.
func (m *Model) offersLast() bool {
	return m.in.LastSpec != nil && !same(m.lastSpec(), m.spec) && !same(m.lastSpec(), m.Spec())
}

// viewKeys change the view from any pane.
func (m *Model) viewKeys() ui.Keys {
	var keys ui.Keys
	if m.offersLast() {
		keys = append(keys, ui.Act(".", "last view", func() { m.restoreView(m.lastSpec()) }))
	}
	if m.doc.table != nil {
		keys = append(keys, ui.Act("S", "statistics only", m.toggleStatistics))
	}
	if all := m.allRows(); !same(all, m.spec) {
		keys = append(keys, ui.Act("a", "all of it", func() { m.choose(all) }))
	}
	if last := len(m.history) - 1; last >= 0 {
		keys = append(keys, ui.Act("u", "undo", func() {
			m.apply(m.history[last])
			m.history = m.history[:last]
		}))
	}
	return keys
}

// tableSpec is the table or statistics view. From another form it is the whole table.
func (m *Model) tableSpec() view.Spec {
	if isTabular(m.spec) {
		return m.spec
	}
	return m.reshaped(view.Table)
}

// edit changes the table or statistics view.
func (m *Model) edit(change func(*view.Spec)) {
	spec := m.tableSpec()
	change(&spec)
	if spec.Form == view.Statistics && (spec.Limit > 0 || !spec.Sort.IsZero()) {
		m.notice = "statistics have no order or limit: press S to release rows"
		return
	}
	m.choose(simplest(spec))
}

// reshaped starts a view of another form. It keeps the member, the withheld columns and the error lines.
func (m *Model) reshaped(form view.Form) view.Spec {
	return view.Spec{Member: m.spec.Member, Form: form, Withheld: m.spec.Withheld, Errors: m.spec.Errors}
}

// allRows is the view with no choice of rows or columns, other than the private columns left out.
func (m *Model) allRows() view.Spec { return simplest(m.reshaped(view.Table)) }

// simplest turns a table view that leaves nothing out into the whole artifact.
func simplest(spec view.Spec) view.Spec {
	if same(spec, view.Spec{Member: spec.Member, Form: view.Table, Errors: spec.Errors}) {
		spec.Form = view.Whole
	}
	return spec
}

func (m *Model) toggleStatistics() {
	m.edit(func(s *view.Spec) {
		if s.Form == view.Statistics {
			s.Form, m.active = view.Table, m.doc.table
		} else {
			s.Form, s.Sort, s.Limit, m.active = view.Statistics, view.Sort{}, 0, m.doc.stats
		}
	})
}

// releases reports whether a column is in the view.
func (m *Model) releases(c view.Column) bool {
	return !m.isWithheld(c) && (len(m.spec.Columns) == 0 || slices.Contains(m.spec.Columns, c))
}

// columnKeys change the view by the column under a pane's cursor.
func (m *Model) columnKeys(c view.Column) ui.Keys {
	toggle := "withhold column"
	if !m.releases(c) {
		toggle = "add column"
	}
	return ui.Keys{
		ui.Act("space", "pick", func() { m.setColumn(c, len(m.spec.Columns) == 0 || !m.releases(c), m.spec.Columns) }),
		ui.Act("f", "filter", func() { m.askFilter(c) }),
		ui.Act("x", toggle, func() {
			from := m.spec.Columns
			if len(from) == 0 && m.privateName(c) != "" {
				m.edit(func(s *view.Spec) { s.Withheld = m.withheldAfter(c, !m.releases(c)) })
				return
			}
			if len(from) == 0 {
				from = slices.DeleteFunc(slices.Clone(m.doc.whole().Columns), m.isWithheld)
			}
			m.setColumn(c, !m.releases(c), from)
		}),
	}
}

// setColumn makes the view's columns those in from, with or without c, in the table's order.
func (m *Model) setColumn(c view.Column, in bool, from []view.Column) {
	wanted := map[view.Column]bool{}
	for _, other := range from {
		wanted[other] = true
	}
	wanted[c] = in
	columns := slices.DeleteFunc(slices.Clone(m.doc.whole().Columns), func(c view.Column) bool { return !wanted[c] })
	if len(columns) == 0 {
		m.notice = "a view needs one column at least: pick another, or press a for all"
		return
	}
	m.edit(func(s *view.Spec) { s.Columns, s.Withheld = columns, m.withheldAfter(c, in) })
}

// cycleSort goes from lowest first to highest first to the table's own order.
func (m *Model) cycleSort(c view.Column) {
	m.edit(func(s *view.Spec) {
		switch {
		case s.Sort.Column != c:
			s.Sort = view.Sort{Column: c}
		case !s.Sort.Descending:
			s.Sort.Descending = true
		default:
			s.Sort = view.Sort{}
		}
	})
}

func (m *Model) askFilter(c view.Column) {
	m.ask("rows where "+ui.Safe(c.String(), 20), "< 0.5, != 3, adam, ~part; empty clears", func(answer string) error {
		f, err := view.ParseFilter(c, answer)
		if err != nil {
			return err
		}
		m.edit(func(s *view.Spec) {
			var filters []view.Filter
			for _, old := range s.Filters {
				if old.Column != c || answer != "" && old.Op != f.Op {
					filters = append(filters, old)
				}
			}
			if answer != "" {
				filters = append(filters, f)
			}
			s.Filters = filters
		})
		return nil
	})
}

func (m *Model) askLimit() {
	m.ask("how many rows", "a number; empty for all", func(answer string) error {
		limit, err := strconv.Atoi(answer)
		if answer != "" && (err != nil || limit < 1) {
			return errors.New("type a whole number from 1")
		}
		m.edit(func(s *view.Spec) { s.Limit = limit })
		return nil
	})
}

// parseRange reads "10-20", or "10" alone.
func parseRange(answer string) (from, to int64, err error) {
	first, last, isRange := strings.Cut(answer, "-")
	if !isRange {
		last = first
	}
	from, badFrom := strconv.ParseInt(strings.TrimSpace(first), 10, 64)
	to, badTo := strconv.ParseInt(strings.TrimSpace(last), 10, 64)
	if badFrom != nil || badTo != nil || from < 1 || to < from {
		return 0, 0, errors.New("type a line or a range, such as 10-20")
	}
	return from, to, nil
}
