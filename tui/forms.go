package tui

import (
	"context"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/huh/v2"

	"glados-agent/facade/policy"
	"glados-agent/keys"
	"glados-agent/tui/ui"
)

// formPage runs a Huh form.
type formPage struct {
	baseScreen
	c     *console
	title string
	form  *huh.Form
	done  resume
	w, h  int
}

func (c *console) showForm(title string, done resume, groups ...*huh.Group) tea.Cmd {
	form := c.theme.Form(groups...)
	return tea.Batch(c.push(&formPage{c: c, title: title, form: form, done: done}), form.Init())
}

func (p *formPage) typing() bool { return true }

func (p *formPage) keys() ui.Keys {
	return ui.Keys{ui.Bind("enter", "next, then save", nil), ui.Bind("esc", "cancel", p.c.pop), ui.Bind("up", "choose", nil).As("↑↓"), ui.Bind("shift+tab", "previous", nil)}
}

func (p *formPage) update(msg tea.Msg) tea.Cmd {
	if _, resized := msg.(tea.WindowSizeMsg); resized || p.form.State != huh.StateNormal {
		return nil
	}
	cmd := ui.UpdateForm(p.form, msg)
	if p.form.State == huh.StateCompleted {
		return tea.Batch(p.c.pop(), p.done())
	}
	return cmd
}

func (p *formPage) render(w, h int) []string {
	if w != p.w || h != p.h {
		p.w, p.h = w, h
		p.form.WithWidth(w).WithHeight(h - 2)
	}
	lines := append([]string{p.c.rule(p.title, "", w)}, strings.Split(p.form.View(), "\n")...)
	return append(ui.Fill(lines, h-1), p.c.theme.FormError(p.form))
}

func (c *console) editPolicy() tea.Cmd {
	p := c.broker.Rules.Policy()
	var limits []huh.Field
	for _, limit := range p.Limits.All() {
		text := strconv.FormatInt(*limit.Value, 10)
		// Set both checks the text and stores it in p.
		limits = append(limits, huh.NewInput().Title(ui.Fit(limit.Doc, 36)).Inline(true).Value(&text).Validate(limit.Set))
	}
	return c.showForm("Policy", func() tea.Cmd {
		return c.do("saving", func(context.Context) error { return c.broker.Rules.SetPolicy(p) }, c.saying("the policy is saved"))
	}, huh.NewGroup(
		huh.NewSelect[policy.Preset]().Title("Preset").Value(&p.Preset).Options(
			huh.NewOption("scoped: run staged bundles within the limits", policy.Scoped),
			huh.NewOption("controlled: every change needs your approval", policy.Controlled)),
		huh.NewSelect[policy.Pairing]().Title("Pairing").Value(&p.Pairing).Options(
			huh.NewOption("optional", policy.PairingOptional),
			huh.NewOption("release: only paired agents receive artifacts", policy.PairingRelease),
			huh.NewOption("always: unpaired agents are refused", policy.PairingAlways)),
	), huh.NewGroup(limits...).Title("Limits, for all agents together"))
}

func (c *console) grant(agent string) tea.Cmd {
	var chosen []policy.Capability
	var options []huh.Option[policy.Capability]
	for _, capability := range policy.Capabilities {
		options = append(options, huh.NewOption(capability.Doc(), capability))
	}
	lasts, passphrase := 15*time.Minute, ""
	return c.showForm("Full grant for "+agent, func() tea.Cmd {
		return c.do("checking the passphrase", func(context.Context) error {
			return c.broker.Agents.Grant(agent, chosen, lasts, keys.NewSecret(passphrase))
		}, c.saying("granted; F ends it early, and so does quitting"))
	}, huh.NewGroup(
		huh.NewMultiSelect[policy.Capability]().Title("Without approval it may (space picks)").Options(options...).Height(len(options)+1).Filterable(false).Value(&chosen),
		huh.NewSelect[time.Duration]().Title("For").Value(&lasts).Options(
			huh.NewOption("5 minutes", 5*time.Minute), huh.NewOption("15 minutes", 15*time.Minute), huh.NewOption("1 hour", policy.MaxGrant)),
		huh.NewInput().Title("Passphrase").EchoMode(huh.EchoModePassword).Value(&passphrase),
	))
}
