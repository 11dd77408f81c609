package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/huh/v2"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/keys"
	"glados-agent/tui/ui"
)

// Resources is what the console needs of the resources module, and of the grants for it.
type Resources struct {
	Catalog interface {
		Named() []resources.Resource
		Grant(agent, id string, lasts time.Duration) (*facade.Confirmation, error)
	}
	Permits interface {
		List() []facade.Permit
		End(agent string, c policy.Capability) error
	}
	Jobs interface {
		Recent(n int) []resources.Job
		Cancel(id string) error
	}
	Changes interface {
		Recent(n int) []resources.Change
		Undo(id string) (*facade.Confirmation, error)
	}
}

// WithResources adds the Resources tab, which shows once there is something in it.
func (b Broker) WithResources(g *facade.Gate, m *resources.Module) Broker {
	b.Resources = &Resources{m.Catalog, g.Permits, m.Jobs, m.Changes}
	return b
}

// resourcesTab lists the named resources, each with its grants, and then the latest changes and jobs.
type resourcesTab struct {
	baseScreen
	c *console
	*Resources
	rows   []resourceRow
	cursor cursor
}

// resourceRow is a resource, a grant, a change or a job.
type resourceRow struct {
	id, kind, title string
	state           string // styled
	at              time.Time
	facts           []facade.Fact
	keys            ui.Keys
}

const resourcesTabIndex = 5

// addResourcesTab leaves the tab in place once it is there, so that no key changes its meaning.
func (c *console) addResourcesTab() {
	if r := c.broker.Resources; r != nil && len(c.tabs) == resourcesTabIndex && len(r.Catalog.Named())+len(r.Changes.Recent(1))+len(r.Jobs.Recent(1)) > 0 {
		c.tabs = append(c.tabs, &resourcesTab{c: c, Resources: r})
	}
}

func (t *resourcesTab) refresh() tea.Cmd {
	const maxJobs, maxChanges = 200, 2000
	var rows, past []resourceRow
	for _, r := range t.Catalog.Named() {
		rows = append(rows, t.resourceRow(r))
		for _, p := range t.Permits.List() {
			if p.Capability == policy.Operate(r.ID) {
				rows = append(rows, t.grantRow(r, p))
			}
		}
	}
	for _, change := range t.Changes.Recent(maxChanges) {
		past = append(past, t.changeRow(change))
	}
	for _, job := range t.Jobs.Recent(maxJobs) {
		past = append(past, t.jobRow(job))
	}
	slices.SortStableFunc(past, func(a, b resourceRow) int { return b.at.Compare(a.at) })
	follow(&t.cursor, &t.rows, append(rows, past...), func(row resourceRow) string { return row.id })
	return nil
}

func (t *resourcesTab) resourceRow(r resources.Resource) resourceRow {
	row := resourceRow{id: r.ID, kind: string(r.Kind()), title: r.ID, facts: r.Facts()}
	row.state = t.c.theme.Faint.Render(strings.Join(append([]string{"inspect"}, r.Allowed()...), " "))
	if r.Kind() == policy.Command {
		row.state = t.c.theme.Faint.Render("run")
	}
	if r.Description != "" {
		row.facts = append(row.facts, facade.Fact{Label: "Agents read", Value: r.Description})
	}
	if len(r.Actions) > 0 {
		row.keys = ui.Keys{ui.Bind("g", "grant for a time", func() tea.Cmd { return t.grant(r) })}
	}
	return row
}

func (t *resourcesTab) grantRow(r resources.Resource, p facade.Permit) resourceRow {
	c := t.c
	return resourceRow{
		id: r.ID + " " + p.Agent, kind: "  grant", title: r.ID + " to " + p.Agent, state: c.mark(warning, "until "+p.Until.In(c.opts.Terminal.Zone).Format(time.TimeOnly)),
		facts: append([]facade.Fact{{Label: "Agent", Value: p.Agent + ", without approval"}}, r.Facts()...),
		keys: ui.Keys{ui.Bind("x", "revoke", func() tea.Cmd {
			return c.do("revoking", func(context.Context) error { return t.Permits.End(p.Agent, p.Capability) }, c.saying("the grant has ended"))
		})},
	}
}

func (t *resourcesTab) changeRow(change resources.Change) resourceRow {
	c := t.c
	row := resourceRow{
		id: change.ID, kind: "change", title: change.Title, at: change.At, state: c.theme.Faint.Render("· undone"),
		facts: []facade.Fact{{Label: "Agent", Value: change.Agent}, {Label: "File", Value: change.Write.Path()}, {Label: "Its reason", Value: change.Reason}},
	}
	if change.State == resources.Written {
		row.state = c.mark(success, "applied")
		row.keys = ui.Keys{ui.Bind("u", "undo", func() tea.Cmd {
			return c.confirm(confirmOptions{toToken: true}, func(context.Context) (*facade.Confirmation, error) { return t.Changes.Undo(change.ID) })
		})}
	}
	return row
}

func (t *resourcesTab) jobRow(job resources.Job) resourceRow {
	c, end := t.c, job.End
	row := resourceRow{id: job.ID, kind: "job", title: job.Title(), at: job.Started, facts: []facade.Fact{{Label: "Agent", Value: job.Agent}}}
	if end.At.IsZero() {
		row.state = c.theme.Accent.Render("● running")
		row.keys = ui.Keys{ui.Bind("x", "cancel", func() tea.Cmd {
			return c.ask("Cancel it?", job.Title(), func() tea.Cmd {
				return c.do("cancelling", func(context.Context) error { return t.Jobs.Cancel(job.ID) }, c.saying("cancelled"))
			})
		})}
		return row
	}
	if row.state = c.mark(success, ui.Safe(end.Words, c.w)); end.Failed {
		row.state = c.mark(failure, ui.Safe(end.Words, c.w))
	}
	row.facts = append(row.facts, facade.Fact{Label: "Outcome", Value: end.Words})
	row.keys = ui.Keys{ui.Bind("enter", "output", func() tea.Cmd { return c.review(job.ArtifactID) })}
	return row
}

func (t *resourcesTab) grant(r resources.Resource) tea.Cmd {
	c, agent, lasts := t.c, keys.DefaultAgent, 15*time.Minute
	var latest time.Time
	for _, a := range c.broker.Agents.List() {
		if !a.Revoked && a.LastCall.At.After(latest) {
			agent, latest = a.Name, a.LastCall.At
		}
	}
	return c.showForm("Grant for "+r.ID+": "+strings.Join(r.Actions, ", "), func() tea.Cmd {
		return c.confirm(confirmOptions{toToken: true}, func(context.Context) (*facade.Confirmation, error) { return t.Catalog.Grant(agent, r.ID, lasts) })
	}, huh.NewGroup(
		huh.NewInput().Title("To the agent").Value(&agent).Validate(keys.CheckAgentName),
		huh.NewSelect[time.Duration]().Title("For").Value(&lasts).Options(
			huh.NewOption("5 minutes", 5*time.Minute), huh.NewOption("15 minutes", 15*time.Minute), huh.NewOption("1 hour", time.Hour), huh.NewOption("8 hours", policy.MaxPermit)),
	))
}

func (t *resourcesTab) keys() ui.Keys {
	if len(t.rows) == 0 {
		return nil
	}
	return slices.Concat(t.rows[t.cursor.Index].keys, t.cursor.Keys(len(t.rows)))
}

func (t *resourcesTab) render(w, h int) []string {
	c := t.c
	if len(t.rows) == 0 {
		return c.theme.Empty("The policy names no resource.", "Name some in a file, and load it with: glados-agent --policy FILE", w, h)
	}
	columns := []ui.Column{{Title: "Kind", Width: 7}, {Title: "What"}, {Title: "State", Width: w / 3}, {Title: "When", Width: 8}}
	selected := t.rows[t.cursor.Index]
	return listAndDetail(len(t.rows), h, func(h int) []string {
		return t.cursor.Table(c.theme, columns, len(t.rows), w, h, func(i int) []string {
			row, when := t.rows[i], ""
			if !row.at.IsZero() {
				when = c.theme.Faint.Render(c.clock(row.at))
			}
			return []string{row.kind, ui.Safe(row.title, w), row.state, when}
		})
	}, append([]string{c.rule(selected.title, "", w)}, c.facts(w, uiFacts(selected.facts)...)...))
}
