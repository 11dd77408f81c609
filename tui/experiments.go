package tui

import (
	"cmp"
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade/sweeps"
	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

type experimentsTab struct {
	baseScreen
	c      *console
	ids    []string
	loaded bool
	cursor cursor
	filter filter
}

func (e *experimentsTab) typing() bool { return e.filter.editing }

func (e *experimentsTab) update(msg tea.Msg) tea.Cmd { return e.filter.update(msg, e.refresh) }

func (e *experimentsTab) selected() sweeps.Experiment {
	return e.c.broker.Experiments.Get(e.ids[e.cursor.Index])
}

func (e *experimentsTab) refresh() tea.Cmd {
	var ids []string
	ids, e.loaded = e.c.broker.Experiments.IDs()
	if matches := e.filter.matcher(); matches != nil {
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			row := e.c.broker.Experiments.Get(id)
			s := row.Submission
			return !matches(append([]string{row.Name, row.ID, statusWord(row), s.Agent, s.BundleName, string(s.Search.Method)}, row.Tags...)...)
		})
	}
	follow(&e.cursor, &e.ids, ids, func(id string) string { return id })
	return nil
}

func (e *experimentsTab) keys() ui.Keys {
	c := e.c
	filtering := e.filter.keys(e.refresh)
	if e.typing() {
		return filtering
	}
	always := append(filtering,
		ui.Bind("R ctrl+r", "refresh", func() tea.Cmd { return c.do("asking the server", c.broker.Experiments.Refresh, c.saying("up to date")) }).HelpOnly(),
		ui.Bind("X", "prune old", c.prune))
	if len(e.ids) == 0 {
		return always
	}
	row := e.selected()
	fetch := func(key, help string, kind view.Kind) ui.Key {
		return ui.Bind(key, help, func() tea.Cmd {
			return load(c, "fetching", func(ctx context.Context) (string, error) { return c.broker.Experiments.Fetch(ctx, row.ID, kind) }, c.review)
		})
	}
	keys := ui.Keys{fetch("enter", "results", view.Results), fetch("l", "log", view.Logs), fetch("a", "archive", view.Archive)}
	if !c.backend.Remote {
		keys = append(keys, fetch("v", "curves", view.Curves))
	}
	if !row.Status.Ended() {
		keys = e.unfinishedKeys(row)
	}
	return slices.Concat(keys, always, e.cursor.Keys(len(e.ids)))
}

func (e *experimentsTab) unfinishedKeys(row sweeps.Experiment) ui.Keys {
	c := e.c
	cancel := ui.Bind("c", "cancel", func() tea.Cmd {
		return c.ask("Cancel it?", row.Name+" stops for good.", func() tea.Cmd {
			return c.do("cancelling", func(ctx context.Context) error { return c.broker.Experiments.Cancel(ctx, row.ID) }, c.saying("cancelled"))
		})
	})
	if !c.backend.Remote {
		return ui.Keys{ui.Bind("enter l f", "follow the log", func() tea.Cmd { return c.push(&tailPage{c: c, id: row.ID}) }), cancel}
	}
	return ui.Keys{cancel, ui.Bind("x", "abandon", func() tea.Cmd {
		return c.ask("Abandon it?", row.Name+" no longer counts as running. The server is not told.", func() tea.Cmd {
			return c.do("abandoning", func(context.Context) error { return c.broker.Experiments.Abandon(row.ID) }, c.saying("abandoned"))
		})
	})}
}

func (e *experimentsTab) render(w, h int) []string {
	c := e.c
	switch {
	case len(e.ids) > 0 || e.filter.active():
	case c.backend.Trouble != nil:
		return c.theme.Empty("The server's listing could not be had.", "S says why; R tries again.", w, h)
	case !e.loaded:
		return c.theme.Empty("Asking the server…", "", w, h)
	default:
		return c.theme.Empty("No experiments yet.", "Ask your agent to run a staged bundle; its runs appear here.", w, h)
	}
	lines := e.filter.render(c.theme, len(e.ids), w)
	if len(e.ids) == 0 {
		return append(lines, c.theme.Empty("No experiment matches.", "esc clears the filter.", w, h-1)...)
	}
	lines = append(lines, e.table(w, min(len(e.ids)+1, h*2/5))...)
	row := e.selected()
	lines = append(lines, c.rule(cmp.Or(row.Name, row.ID), e.cursor.Position(len(e.ids)), w))
	return append(lines, c.summary(row, w, h-len(lines))...)
}

func (e *experimentsTab) table(w, h int) []string {
	c := e.c
	columns := []ui.Column{{Title: "Experiment"}, {Title: "Status", Grow: true}, {Title: "Progress", Grow: true, Right: w < 100}}
	if c.backend.Trouble != nil {
		columns[1].Title = "Stale!"
	}
	// A server tells neither results nor failures.
	live := !c.backend.Remote && w >= 72
	if live {
		columns = append(columns, ui.Column{Title: "Trials", Grow: true}, ui.Column{Title: "Best", Grow: true, Right: true})
	}
	if w >= wide {
		columns = append(columns, ui.Column{Title: "Bundle", Grow: true}, ui.Column{Title: "By", Grow: true})
	}
	if w >= 56 {
		columns = append(columns, ui.Column{Title: "Time", Width: 8, Grow: true, Right: true})
	}
	return e.cursor.Table(c.theme, columns, len(e.ids), w, h, func(i int) []string {
		row := c.broker.Experiments.Get(e.ids[i])
		cells := []string{ui.Safe(cmp.Or(row.Name, row.ID), w), c.experimentStatus(row), count(row)}
		if w >= 100 || !live && w >= 72 {
			cells[2] = c.progress(row, w/5)
		}
		if live {
			cells = append(cells, c.outcomes(row), bestValue(row.Best, w >= wide))
		}
		if w >= wide {
			cells = append(cells, ui.Safe(row.Submission.BundleName, 20), ui.Safe(row.Submission.Agent, 12))
		}
		return append(cells, c.theme.Faint.Render(c.timeLeft(row)))
	})
}
