package tui

import (
	"context"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade/sweeps"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/tui/ui"
)

func (c *console) fetchKey(keys, help, id string, kind view.Kind) ui.Key {
	return ui.Bind(keys, help, func() tea.Cmd {
		return load(c, "fetching", func(ctx context.Context) (string, error) { return c.broker.Experiments.Fetch(ctx, id, kind) }, c.review)
	})
}

func (c *console) cancelKey(row sweeps.Experiment) ui.Key {
	return ui.Bind("c", "cancel", func() tea.Cmd {
		return c.ask("Cancel it?", row.Name+" stops for good.", func() tea.Cmd {
			return c.do("cancelling", func(ctx context.Context) error { return c.broker.Experiments.Cancel(ctx, row.ID) }, c.saying("cancelled"))
		})
	})
}

// runKeys act on an experiment of the embedded engine. The first is for its results.
func (c *console) runKeys(row sweeps.Experiment) ui.Keys {
	keys := ui.Keys{c.fetchKey("r", "results", row.ID, view.Results)}
	if row.Failed > 0 {
		keys = append(keys, ui.Bind("F", "retry failed", func() tea.Cmd { return c.rerun("Retry "+view.Count(row.Failed, "failed trial")+"?", row.ID, nil) }))
	}
	log := c.fetchKey("l", "log", row.ID, view.Logs)
	if !row.Status.Ended() {
		keys = append(keys, c.cancelKey(row))
		log = ui.Bind("l f", "log", func() tea.Cmd { return c.push(&tailPage{c: c, id: row.ID}) })
	}
	return append(keys, log, c.fetchKey("a", "archive", row.ID, view.Archive).HelpOnly(), c.fetchKey("v", "curves", row.ID, view.Curves).HelpOnly(),
		ui.Bind("E", "export every trial", func() tea.Cmd { return c.exportTrials(row.ID, nil) }).HelpOnly())
}

// serverKeys act on an experiment of a GLADOS server.
func (c *console) serverKeys(row sweeps.Experiment) ui.Keys {
	if row.Status.Ended() {
		return ui.Keys{c.fetchKey("enter r", "results", row.ID, view.Results), c.fetchKey("l", "log", row.ID, view.Logs), c.fetchKey("a", "archive", row.ID, view.Archive)}
	}
	return ui.Keys{c.cancelKey(row), ui.Bind("x", "abandon", func() tea.Cmd {
		return c.ask("Abandon it?", row.Name+" no longer counts as running. The server is not told.", func() tea.Cmd {
			return c.do("abandoning", func(context.Context) error { return c.broker.Experiments.Abandon(row.ID) }, c.saying("abandoned"))
		})
	})}
}

// trialKeys act on one trial.
func (c *console) trialKeys(t *engine.Trial) ui.Keys {
	if t.State != engine.TrialRunning {
		return ui.Keys{
			ui.Bind("e", "export", func() tea.Cmd { return c.exportTrials(t.Experiment, &t.Number) }),
			ui.Bind("A", "again", func() tea.Cmd { return c.rerun(fmt.Sprintf("Run trial %d again?", t.Number), t.Experiment, &t.Number) }),
		}
	}
	return ui.Keys{ui.Bind("x", "stop", func() tea.Cmd {
		return c.ask(fmt.Sprintf("Stop trial %d?", t.Number), "It keeps its last value and is never the best. The run goes on.", func() tea.Cmd {
			return c.do("stopping", func(context.Context) error { return c.broker.Experiments.StopTrial(t.Experiment, t.Number) }, c.saying("stopped"))
		})
	})}
}

// rerun runs one trial again, or with nil those that failed, and opens the new experiment.
func (c *console) rerun(question, id string, trial *int64) tea.Cmd {
	return c.ask(question, "It is a new experiment of your own, with the same code, values and access. No agent sees it.", func() tea.Cmd {
		return load(c, "starting", func(ctx context.Context) (string, error) { return c.broker.Experiments.Rerun(ctx, id, trial) }, func(id string) tea.Cmd {
			return c.showRun(c.broker.Experiments.Get(id))
		})
	})
}

// exportTrials exports one trial, or with nil all that have finished.
func (c *console) exportTrials(id string, trial *int64) tea.Cmd {
	title, folder := "Export every trial to", "experiment-"+id[:min(len(id), 8)]
	if trial != nil {
		title, folder = fmt.Sprintf("Export trial %d's files, code and command to", *trial), fmt.Sprint(folder, "-trial-", *trial)
	}
	return c.prompt(title, "a new folder", folder, "export", func(typed string) tea.Cmd {
		dir, err := c.expandPath(typed)
		if err != nil {
			return c.fail(err)
		}
		return load(c, "exporting", func(ctx context.Context) ([]string, error) { return c.broker.Experiments.Export(ctx, id, dir, trial) }, func(notes []string) tea.Cmd {
			return c.say(strings.Join(append([]string{"exported, unsealed, to " + dir}, notes...), "\n"))
		})
	})
}
