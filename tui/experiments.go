package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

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
}

func (e *experimentsTab) refresh() tea.Cmd {
	var ids []string
	ids, e.loaded = e.c.broker.Experiments.IDs()
	follow(&e.cursor, &e.ids, ids, func(id string) string { return id })
	return nil
}

func (e *experimentsTab) keys() ui.Keys {
	c := e.c
	always := ui.Keys{
		ui.Bind("R ctrl+r", "refresh", func() tea.Cmd { return c.do("asking the server", c.broker.Experiments.Refresh, c.saying("up to date")) }),
		ui.Bind("X", "prune old", e.prune),
	}
	if len(e.ids) == 0 {
		return always
	}
	row := c.broker.Experiments.Get(e.ids[e.cursor.Index])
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

func (e *experimentsTab) prune() tea.Cmd {
	c := e.c
	return c.prompt("Prune what is older than this many days", "", "30", "count", func(typed string) tea.Cmd {
		days, err := strconv.ParseUint(typed, 10, 16)
		if err != nil {
			return c.warn("give a whole number of days")
		}
		cutoff := time.Now().AddDate(0, 0, -int(days))
		artifacts, bytes := c.broker.Artifacts.OlderThan(cutoff)
		experiments := c.broker.Experiments.OlderThan(cutoff)
		if len(artifacts)+len(experiments) == 0 {
			return c.say("nothing is that old")
		}
		return c.ask("Delete them for good?", fmt.Sprintf("%s (%s) with their releases, and %s of the embedded engine with their outputs. Held and running ones stay.",
			view.Count(int64(len(artifacts)), "artifact"), view.Size(bytes), view.Count(int64(len(experiments)), "experiment")), func() tea.Cmd {
			return c.do("pruning", func(ctx context.Context) error {
				return errors.Join(c.broker.Artifacts.Prune(cutoff, artifacts), c.broker.Experiments.Prune(ctx, cutoff, experiments))
			}, c.saying("pruned"))
		})
	})
}

func (e *experimentsTab) render(w, h int) []string {
	c := e.c
	switch {
	case len(e.ids) == 0 && c.backend.Trouble != nil:
		return c.theme.Empty("The server's listing could not be had.", "S says why; R tries again.", w, h)
	case len(e.ids) == 0 && !e.loaded:
		return c.theme.Empty("Asking the server…", "", w, h)
	case len(e.ids) == 0:
		return c.theme.Empty("No experiments yet.", "Ask your agent to run a staged bundle; its runs appear here.", w, h)
	}
	barWidth := min(w/4+2, 32)
	columns := []ui.Column{{Title: "Experiment"}, {Title: "Status", Width: 11}, {Title: "Progress", Width: barWidth}, {Title: "Time", Width: 10, Right: true}}
	if c.backend.Trouble != nil {
		columns[1].Title = "Stale!"
	}
	return listAndDetail(len(e.ids), h, func(h int) []string {
		return e.cursor.Table(c.theme, columns, len(e.ids), w, h, func(i int) []string {
			row := c.broker.Experiments.Get(e.ids[i])
			progress := c.progress(row, barWidth)
			if row.Failed > 0 {
				progress = c.theme.Warning.Render(row.Outcome())
			}
			return []string{ui.Safe(cmp.Or(row.Name, row.ID), w), c.experimentStatus(row), progress, c.theme.Faint.Render(c.timeLeft(row))}
		})
	}, e.detail(c.broker.Experiments.Get(e.ids[e.cursor.Index]), w))
}

func (e *experimentsTab) detail(row sweeps.Experiment, w int) []string {
	var facts []ui.Fact
	if row.Paused != "" {
		facts = append(facts, ui.Fact{Label: "Paused", Value: row.Paused})
	}
	if row.Failed > 0 {
		facts = append(facts, ui.Fact{Label: "Trials", Value: fmt.Sprintf("%s, of %d", row.Outcome(), row.Total)})
	}
	if row.CommonError != "" {
		facts = append(facts, ui.Fact{Label: "Commonest error", Value: row.CommonError})
	}
	facts = append(facts, ui.Fact{Label: "Id", Value: row.ID})
	if s := row.Submission; s.ID != "" {
		facts = append(facts, ui.Fact{Label: "Agent", Value: s.Agent}, ui.Fact{Label: "Bundle", Value: fmt.Sprintf("%s, revision %d", s.BundleName, s.Revision)},
			ui.Fact{Label: "Parameters", Value: sweeps.DescribeOverrides(s.Parameters)})
	}
	if len(row.Tags) > 0 {
		facts = append(facts, ui.Fact{Label: "Tags", Value: strings.Join(row.Tags, ", ")})
	}
	const height = 9 // fixed, so that the list does not jump
	return ui.Fill(append([]string{e.c.rule(row.Name, e.cursor.Position(len(e.ids)), w)}, e.c.facts(w, facts...)...), height)
}
