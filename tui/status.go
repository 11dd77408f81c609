package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/work"
	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// statusLine keeps the server, the login and the audit log's health in one place on every screen.
func (c *console) statusLine() string {
	s, t := c.backend, c.theme
	right := c.auditHealth()
	var parts []string
	switch {
	case s.Server == sweeps.Embedded:
		parts = append(parts, t.Success.Render("●")+" embedded engine")
		if !s.Sandbox.Landlock {
			parts = append(parts, c.mark(warning, "no Landlock"))
		}
	case s.Trouble != nil:
		parts = append(parts, c.mark(failure, c.serverName()+" failing (S)"))
	default:
		parts = append(parts, t.Success.Render("● ")+c.serverName())
	}
	if len(c.status.Transfers) > 0 {
		parts = append(parts, c.transfer(c.status.Transfers[0]))
	}
	switch s.Server {
	case sweeps.Embedded:
		parts = append(parts, t.Faint.Render("no login"))
	case sweeps.Stock:
		parts = append(parts, t.Faint.Render("stock: no remote audit"))
	}
	parts = append(parts, t.Faint.Render(string(c.status.Preset)))
	line := parts[0]
	for _, part := range parts[1:] {
		if longer := line + t.Faint.Render(" · ") + part; ui.Width(longer)+ui.Width(right)+7 <= c.w {
			line = longer
		}
	}
	return t.Rule(line, right, c.w)
}

func (c *console) serverName() string {
	return ui.Safe(c.backend.User, 16) + "@" + ui.Safe(strings.TrimPrefix(c.backend.URL, "https://"), 28)
}

func (c *console) auditHealth() string {
	switch s := c.status; {
	case s.Damage != nil:
		return c.mark(failure, "state tampered")
	case s.Audit != nil:
		return c.mark(failure, "audit degraded (S)")
	case c.backend.Degraded:
		return c.mark(failure, "remote audit degraded")
	case s.Tampered != nil:
		return c.mark(failure, "audit tampered (S)")
	case c.backend.RemoteAudit:
		return c.mark(success, "audit ok, remote ok")
	}
	return c.mark(success, "audit ok")
}

func (c *console) transfer(t work.Transfer) string {
	verb, _, _ := strings.Cut(t.Label, " ")
	if t.Total <= 0 {
		return verb + " " + view.Size(t.Done)
	}
	return fmt.Sprintf("%s %s %d%%", verb, c.theme.Bar(float64(t.Done)/float64(t.Total), 8), 100*t.Done/t.Total)
}

// showStatus spells out what the status line can only hint at.
func (c *console) showStatus() tea.Cmd {
	return c.show("Status", func(w, _ int) []string {
		s := c.backend
		facts := []ui.Fact{{Label: "Server", Value: map[sweeps.ServerKind]string{
			sweeps.Embedded: "the embedded engine, on this machine; L logs in to a GLADOS server",
			sweeps.Stock:    s.URL + ", stock GLADOS: no remote audit log, update, cancel or delete",
			sweeps.Extended: s.URL + ", glados-agent server",
		}[s.Server]}}
		add := func(label, value string) {
			if value != "" {
				facts = append(facts, ui.Fact{Label: label, Value: value})
			}
		}
		add("Logged in as", s.User)
		add("Trial sandbox", s.Sandbox.String())
		add("HTTP", c.opts.HTTP)
		add("Home", string(c.opts.Home))
		add("Audit log", humanize.Comma(int64(c.status.Records))+" records")
		add("Policy", c.broker.Rules.Policy().String())
		lines := c.theme.Facts(facts, w)
		for _, fault := range []error{s.Trouble, c.status.Audit, c.status.Tampered, c.status.Damage} {
			if fault != nil {
				lines = append(lines, c.marked(failure, fault.Error(), w)...)
			}
		}
		for _, text := range c.opts.Notices {
			lines = append(lines, c.marked(warning, text, w)...)
		}
		return lines
	})
}
