package tui

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/handoff/view"
)

func (c *console) prune() tea.Cmd {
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
