package review

import (
	"context"

	"glados-agent/handoff/view"
)

// likelyDefault is the view that the review opens on. Whether results can be
// ranked by their metric is only known once they have been read.
func (m *Model) likelyDefault() view.Spec {
	spec := m.withhold(view.Spec{})
	if src := m.in.Source; m.hasMetric() {
		spec.Form, spec.Sort = view.Table, src.Search.Order(view.Column{Name: src.Search.Metric})
	}
	return spec
}

func (m *Model) hasMetric() bool { return m.in.Source.Search.Metric != "" }

// loadDefault puts view.Default in the place of likelyDefault.
func (m *Model) loadDefault() {
	if !m.hasMetric() {
		return
	}
	src := m.in.Source
	src.Private = m.withheldByDefault()
	m.opening.want(&m.tasks, nil, "", 0, func(ctx context.Context) (view.Spec, error) {
		spec, _ := view.Default(ctx, src) // measuring the view finds the same fault
		spec.ByStatus = false             // Spec adds it
		return spec, ctx.Err()
	})
	m.opening.then = func() {
		settle := func(spec *view.Spec) {
			if m.opening.ok() && same(*spec, m.likelyDefault()) {
				*spec = m.opening.value
			}
		}
		for i := range m.history {
			settle(&m.history[i])
		}
		if settle(&m.spec); m.opening.ok() && m.opening.value.Sort.IsZero() {
			m.notice = "not ranked: " + src.Search.Metric + " has no column, or the table cannot be sorted whole"
		}
	}
}

// Chosen is the view to release. It is nil for the default view while that is not known yet.
func (m *Model) Chosen() *view.Spec {
	if m.hasMetric() && !m.opening.ok() && same(m.spec, m.likelyDefault()) {
		return nil
	}
	return new(m.Spec())
}
