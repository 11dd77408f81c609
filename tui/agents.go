package tui

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade"
	"glados-agent/handoff/view"
	"glados-agent/keys"
	"glados-agent/tui/ui"
)

type agentsTab struct {
	baseScreen
	c      *console
	rows   []facade.AgentInfo
	cursor cursor
}

func (a *agentsTab) refresh() tea.Cmd {
	follow(&a.cursor, &a.rows, a.c.broker.Agents.List(), func(row facade.AgentInfo) string { return row.Name })
	return nil
}

func (a *agentsTab) keys() ui.Keys {
	c := a.c
	if len(a.rows) == 0 {
		return ui.Keys{a.pairKey(keys.DefaultAgent), a.bearerKey("")}
	}
	row := a.rows[a.cursor.Index]
	act := func(do func(string) error, done string) resume {
		return func() tea.Cmd {
			return c.do("saving", func(context.Context) error { return do(row.Name) }, c.saying(row.Name+done))
		}
	}
	revoke := ui.Bind("x", "revoke", func() tea.Cmd {
		return c.ask("Revoke it?", row.Name+" is refused from its next call on, and loses its key, bearer, approvals and releases.", act(c.broker.Agents.Revoke, " is revoked"))
	})
	if row.Revoked {
		revoke = ui.Bind("u", "readmit", func() tea.Cmd {
			effect := " may call again, unpaired."
			if !row.Web.IsZero() {
				effect = " is forgotten, and its web client waits in the queue when it next calls."
			}
			return c.ask("Readmit it?", row.Name+effect, act(c.broker.Agents.Readmit, " may call again"))
		})
	}
	grant := ui.Bind("F", "full grant", func() tea.Cmd { return c.grant(row.Name) })
	if row.Grant.Capabilities != nil {
		grant = ui.Bind("F", "end grant", act(c.broker.Agents.EndGrant, "'s grant has ended"))
	}
	return append(ui.Keys{
		ui.Bind("enter", "given", func() tea.Cmd { return c.push(&givenPage{c: c, agent: row.Name}) }),
		a.pairKey(row.Name), a.bearerKey(row.Name), revoke, grant, ui.Bind("P", "policy", c.editPolicy),
	}, a.cursor.Keys(len(a.rows))...)
}

func (a *agentsTab) pairKey(name string) ui.Key {
	c := a.c
	return ui.Bind("p", "pair", func() tea.Cmd {
		return c.prompt("Pair the agent named", "", name, "pair", func(name string) tea.Cmd {
			return c.confirm(confirmOptions{toToken: true}, func(context.Context) (*facade.Confirmation, error) { return c.broker.Queue.Pair(name) })
		})
	})
}

func (a *agentsTab) bearerKey(name string) ui.Key {
	c := a.c
	return ui.Bind("b", "bearer", func() tea.Cmd {
		return c.prompt("A new bearer secret for the HTTP agent named", "it replaces any earlier one", name, "issue", func(name string) tea.Cmd {
			return load(c, "issuing", func(context.Context) (keys.Secret, error) { return c.broker.Agents.IssueBearer(name) }, func(secret keys.Secret) tea.Cmd {
				return c.show("Bearer secret for "+name, func(w, _ int) []string {
					where := "Send it to " + c.opts.HTTP + " in the header Authorization: Bearer."
					if c.opts.HTTP == "" {
						where = "HTTP is off in this run; S says why."
					}
					return slices.Concat([]string{""}, ui.Wrap(secret.Reveal(), w), []string{""}, ui.Wrap("It is shown only this once. "+where, w))
				})
			})
		})
	})
}

func (a *agentsTab) render(w, h int) []string {
	c := a.c
	if len(a.rows) == 0 {
		return c.theme.Empty("No agent has called yet.", "Set one up with: glados-agent connect claude. Press p to pair one, or b for an HTTP bearer.", w, h)
	}
	columns := []ui.Column{{Title: "Agent"}, {Title: "Standing", Width: 10}, {Title: "Last call", Width: min(w/3+1, 27)}, {Title: "Given", Width: 5, Right: true}}
	return listAndDetail(len(a.rows), h, func(h int) []string {
		return a.cursor.Table(c.theme, columns, len(a.rows), w, h, func(i int) []string {
			row, last := a.rows[i], c.theme.Faint.Render("none in this run")
			if row.LastCall.Tool != "" {
				last = c.theme.Faint.Render(c.clock(row.LastCall.At)) + " " + row.LastCall.Tool
			}
			return []string{ui.Safe(row.Name, w), c.standing(row), last, strconv.Itoa(row.Releases)}
		})
	}, a.detail(a.rows[a.cursor.Index], w, h))
}

func (c *console) standing(row facade.AgentInfo) string {
	switch {
	case row.Revoked:
		return c.mark(failure, "revoked")
	case row.Grant.Capabilities != nil:
		return c.mark(warning, "granted")
	case row.Fingerprint != "":
		return c.mark(success, "paired")
	case !row.Web.IsZero():
		return c.mark(success, "web")
	case row.Bearer:
		return "· bearer"
	}
	return c.theme.Faint.Render("· unpaired")
}

func (a *agentsTab) detail(row facade.AgentInfo, w, h int) []string {
	c := a.c
	facts := []ui.Fact{{Label: "Key", Value: row.Fingerprint}}
	if row.Fingerprint == "" {
		facts[0].Value = "none: any process of yours can use this name"
	}
	if row.Revoked {
		facts[0].Value = "none: every call under this name is refused"
	}
	if !row.Web.IsZero() {
		facts = uiFacts(facade.WebFacts(row.Web))
	}
	if g := row.Grant; g.Capabilities != nil {
		facts = append(facts, ui.Fact{Label: "Grant", Value: fmt.Sprint(g.Capabilities, " until ", c.clock(g.Until))})
	}
	lines := slices.Concat([]string{c.rule(row.Name, "", w)}, c.facts(w, facts...), []string{c.rule("Given", view.Count(int64(row.Releases), "release"), w)})
	for _, g := range c.broker.Artifacts.Given(row.Name, h) {
		lines = append(lines, "  "+c.givenLine(g, w-ui.Gutter))
	}
	return lines
}

func (c *console) givenLine(g facade.Given, w int) string {
	faint := c.theme.Faint.Render
	return ui.Spread(faint(c.clock(g.At))+" "+ui.Safe(g.Title, w/2)+faint(" · "+ui.Safe(g.View, w)), faint(view.Size(g.Bytes)), w)
}

// givenPage lists an agent's releases, to revoke one or to release a further view.
type givenPage struct {
	baseScreen
	c      *console
	agent  string
	rows   []facade.Given
	cursor cursor
}

func (p *givenPage) refresh() tea.Cmd {
	follow(&p.cursor, &p.rows, p.c.broker.Artifacts.Given(p.agent, math.MaxInt), func(g facade.Given) string { return g.ReleaseID })
	return nil
}

func (p *givenPage) keys() ui.Keys {
	if len(p.rows) == 0 {
		return nil
	}
	c, g := p.c, p.rows[p.cursor.Index]
	return append(ui.Keys{
		ui.Bind("enter", "review, to release a further view", func() tea.Cmd { return c.review(g.ArtifactID) }),
		ui.Bind("x", "revoke", func() tea.Cmd {
			return c.ask("Revoke this release?", p.agent+" can no longer read it, but keeps what it has already read.", func() tea.Cmd {
				return c.do("revoking", func(context.Context) error { return c.broker.Artifacts.Revoke(g.ArtifactID, g.ReleaseID) }, c.saying("revoked"))
			})
		}),
		ui.Bind("e", "export", func() tea.Cmd { return c.export(g.ArtifactID) }),
	}, p.cursor.Keys(len(p.rows))...)
}

func (p *givenPage) render(w, h int) []string {
	c := p.c
	lines := []string{c.rule("Given to "+p.agent, p.cursor.Position(len(p.rows)), w)}
	if len(p.rows) == 0 {
		return append(lines, c.theme.Empty("This agent has been given nothing.", "What you release to it is listed here.", w, h-1)...)
	}
	return append(lines, p.cursor.Render(c.theme, len(p.rows), w, h-1, func(i int) string { return c.givenLine(p.rows[i], w-ui.Gutter) })...)
}
