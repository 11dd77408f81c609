package tui

import (
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade/policy"
	"glados-agent/keys"
	"glados-agent/tui/ui"
)

func (c *console) quit() tea.Cmd {
	var work string
	if c.opts.Work != nil {
		work = c.opts.Work()
	}
	if work == "" {
		return tea.Quit
	}
	return c.choose("Work is in hand. Quit?", "The broker has "+work+". If you stop it, runs go on at its next start.",
		ui.Bind("y enter", "leave it running", func() tea.Cmd { return tea.Quit }).As("y"),
		ui.Bind("s", "stop it", func() tea.Cmd { c.opts.Stop(); return tea.Quit }),
		ui.Act("n", "stay", func() {}))
}

// grantsEndWith ties Full grants to a console's context.
type grantsEndWith struct {
	Agents
	ctx context.Context
}

// Grant takes a grant back if the console ended while the passphrase was being checked.
func (g grantsEndWith) Grant(name string, capabilities []policy.Capability, lasts time.Duration, passphrase keys.Secret) error {
	err := g.Agents.Grant(name, capabilities, lasts, passphrase)
	if err == nil && g.ctx.Err() != nil {
		return g.EndGrant(name)
	}
	return err
}

// endGrants is called once the context has ended.
func (g grantsEndWith) endGrants() (err error) {
	for _, agent := range g.List() {
		if agent.Grant.Capabilities != nil {
			err = errors.Join(err, g.EndGrant(agent.Name))
		}
	}
	return err
}
