package tui

import (
	"cmp"
	"slices"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade/sweeps"
	"glados-agent/tui/ui"
)

type experimentsTab struct {
	baseScreen
	c       *console
	ids     []string
	loaded  bool
	cursor  cursor
	filter  filter
	leaders *trialList // of the selected experiment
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
	return e.readLeaders()
}

// tall is the height from which there is room for the selected experiment's best trials.
const tall = 32

func (e *experimentsTab) readLeaders() tea.Cmd {
	c := e.c
	if len(e.ids) == 0 || e.selected().OnServer || c.h < tall {
		e.leaders = nil
		return nil
	}
	// While another is being read, the next turn takes this one, so that a held key starts no pile of reads.
	if row := e.selected(); e.leaders == nil || e.leaders.ids[0] != row.ID && e.leaders.loaded {
		e.leaders = c.newTrialList(row, row.ID)
	}
	return e.leaders.refresh(func() tea.Cmd { return nil }, c.whileShown(e))
}

func (e *experimentsTab) keys() ui.Keys {
	c := e.c
	filtering := e.filter.keys(e.refresh)
	if e.typing() {
		return filtering
	}
	always := ui.Keys{
		ui.Bind("R ctrl+r", "refresh", func() tea.Cmd { return c.do("asking the server", c.broker.Experiments.Refresh, c.saying("up to date")) }).HelpOnly(),
		ui.Bind("X", "prune old", c.prune),
	}
	if len(e.ids) == 0 {
		return append(filtering, always...)
	}
	row := e.selected()
	keys := c.serverKeys(row)
	if !row.OnServer {
		keys = append(ui.Keys{
			ui.Bind("enter", "trials", func() tea.Cmd { return c.showRun(row) }),
			ui.Bind("b", "best of bundle", func() tea.Cmd { return c.showBundleRanking(row) }),
		}, c.runKeys(row)...)
	}
	return slices.Concat(keys[:min(len(keys), 3)], filtering, keys[min(len(keys), 3):], always, thenAlso(e.cursor.Keys(len(e.ids)), e.readLeaders))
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
		return c.theme.Empty("No experiments yet.", "Ask your agent to run a staged bundle, or run one yourself: glados-agent run PATH", w, h)
	}
	lines := e.filter.render(c.theme, len(e.ids), w)
	if len(e.ids) == 0 {
		return append(lines, c.theme.Empty("No experiment matches.", "esc clears the filter.", w, h-1)...)
	}
	lines = append(lines, e.table(w, min(len(e.ids)+1, h*2/5))...)
	row := e.selected()
	lines = append(lines, c.rule(cmp.Or(row.Name, row.ID), e.cursor.Position(len(e.ids)), w))
	if l := e.leaders; l != nil && l.ids[0] == row.ID && len(l.trials) > 0 {
		lines = append(lines, c.summary(row, w, (h-len(lines))*2/5)...)
		lines = append(lines, c.rule("Trials, "+l.order(), "enter opens them", w))
		return append(lines, l.table((&ui.List{Unfocused: true}).Table, l.trials, w, h-len(lines))...)
	}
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
	if live && w >= wide {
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
		if live && w >= wide {
			cells = append(cells, ui.Safe(row.Submission.BundleName, 20), ui.Safe(cmp.Or(row.Submission.Agent, "you"), 12))
		}
		return append(cells, c.theme.Faint.Render(c.timeLeft(row)))
	})
}
