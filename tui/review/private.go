package review

import (
	"slices"
	"strings"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// withheldByDefault names the private parameters. The operator's own copy withholds nothing.
func (m *Model) withheldByDefault() []string { return m.withhold(view.Spec{}).Withheld }

func (m *Model) withhold(spec view.Spec) view.Spec {
	if m.in.Agent == "" {
		return spec
	}
	return m.in.Source.Withhold(spec)
}

// lastSpec is the last release's view, as it applies to this artifact. Private
// columns that were added then must be added again.
func (m *Model) lastSpec() view.Spec {
	spec := m.withhold(*m.in.LastSpec)
	spec.Errors = spec.Errors && m.in.Source.Log != nil
	spec.ByStatus = false // Spec adds it
	return spec
}

// privateName returns the private parameter that a column holds, or "".
// Until the table has been read for that, it goes by the column's name.
func (m *Model) privateName(c view.Column) string {
	if m.doc.private.ok() {
		return m.doc.private.value[c]
	}
	names := m.withheldByDefault()
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, c.Name) }); i >= 0 {
		return names[i]
	}
	return ""
}

func (m *Model) isWithheld(c view.Column) bool {
	return len(m.spec.Withheld) > 0 && slices.Contains(m.spec.Withheld, m.privateName(c))
}

// withheldAfter returns the names that stay withheld once the view gains or loses a column.
func (m *Model) withheldAfter(c view.Column, in bool) (names []string) {
	changed := m.privateName(c)
	for _, name := range m.withheldByDefault() {
		if name == changed && !in || name != changed && slices.Contains(m.spec.Withheld, name) {
			names = append(names, name)
		}
	}
	return names
}

// extraKeys add what the default view leaves out: the error lines, and the private columns.
func (m *Model) extraKeys() (keys ui.Keys) {
	spec := m.spec
	if m.in.Source.Log != nil {
		help := "add error lines"
		if spec.Errors {
			help = "no error lines"
		}
		keys = append(keys, ui.Act("E", help, func() {
			spec.Errors = !spec.Errors
			m.choose(spec)
		}))
	}
	switch {
	case len(spec.Withheld) > 0:
		keys = append(keys, ui.Act("P", "add private columns", func() {
			if spec.Withheld = nil; len(spec.Columns) > 0 && m.doc.whole() != nil {
				spec.Columns = slices.DeleteFunc(slices.Clone(m.doc.whole().Columns), func(c view.Column) bool {
					return !slices.Contains(m.spec.Columns, c) && !m.isWithheld(c)
				})
			}
			m.choose(simplest(spec))
		}))
	case len(m.withheldByDefault()) > 0:
		keys = append(keys, ui.Act("P", "withhold private columns", func() { m.choose(m.withhold(spec)) }))
	}
	return keys
}
