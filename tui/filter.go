package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// filter narrows a list as it is typed. Its zero value keeps every row.
type filter struct {
	field   ui.Field
	editing bool
}

func (f *filter) active() bool { return f.editing || f.field.Value() != "" }

// matcher is nil if every row is kept. Otherwise a row is kept if each word is in one of its texts, in any case.
func (f *filter) matcher() func(texts ...string) bool {
	words := strings.Fields(strings.ToLower(f.field.Value()))
	if len(words) == 0 {
		return nil
	}
	return func(texts ...string) bool {
		return !slices.ContainsFunc(words, func(word string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), word) })
		})
	}
}

// keys calls changed when other rows are to be kept.
func (f *filter) keys(changed resume) ui.Keys {
	reset := ui.Bind("esc", "clear the filter", func() tea.Cmd { *f = filter{}; return changed() })
	edit := ui.Act("/", "filter", func() { f.editing = true })
	switch {
	case f.editing:
		return ui.Keys{ui.Act("enter down up", "keep the filter", func() { f.editing = false }), reset}
	case f.active():
		return ui.Keys{reset, edit}
	}
	return ui.Keys{edit}
}

func (f *filter) update(msg tea.Msg, changed resume) tea.Cmd {
	before := f.field.Value()
	if f.editing {
		f.field.Update(msg)
	}
	if f.field.Value() == before {
		return nil
	}
	return changed()
}

// render is one line, or none without a filter.
func (f *filter) render(t *ui.Theme, kept, w int) []string {
	if !f.active() {
		return nil
	}
	text := ui.Safe(f.field.Value(), w)
	if f.editing {
		text = f.field.Render(t, "words that a row must have", w-16)
	}
	return []string{ui.Spread(t.Accent.Render("/ ")+text, t.Faint.Render(view.Count(int64(kept), "row")+" "), w)}
}
