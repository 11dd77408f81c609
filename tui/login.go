package tui

import (
	"context"
	"errors"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/huh/v2"

	"glados-agent/facade/sweeps"
	"glados-agent/keys"
	"glados-agent/tui/ui"
)

// account offers what can be done about the login now.
func (c *console) account() tea.Cmd {
	stored, loggedIn := c.broker.Logins.Server()
	if !loggedIn {
		return c.loginForm()
	}
	return c.choose("Logged in", stored.URL,
		ui.Bind("l", "log in again", func() tea.Cmd { return c.deviceLogin(stored) }),
		ui.Bind("a", "another server", c.loginForm),
		ui.Bind("o", "log out", func() tea.Cmd {
			return c.do("logging out", func(context.Context) error { return c.broker.Logins.Logout() }, c.saying("logged out: the embedded engine serves"))
		}))
}

func (c *console) loginForm() tea.Cmd {
	var server sweeps.Server
	var ca, token string
	input := func(title, placeholder string, value *string) *huh.Input {
		return huh.NewInput().Title(title).Placeholder(placeholder).Value(value)
	}
	return c.showForm("Log in to a GLADOS server", func() tea.Cmd {
		return load(c, "checking", func(context.Context) (_ sweeps.Server, err error) {
			if ca != "" {
				if ca, err = c.expandPath(ca); err != nil {
					return server, err
				}
			}
			server.URL, server.Proxy = strings.TrimSpace(server.URL), strings.TrimSpace(server.Proxy)
			return server.WithCA(ca)
		}, func(server sweeps.Server) tea.Cmd {
			if token == "" {
				return c.deviceLogin(server)
			}
			return load(c, "logging in", func(ctx context.Context) (sweeps.Account, error) {
				return c.broker.Logins.WithToken(ctx, server, keys.NewSecret(token))
			}, c.loggedIn)
		})
	}, huh.NewGroup(
		input("Server", "https://glados.example.edu", &server.URL),
		input("CA file", "only if its certificate has a private authority", &ca),
		input("GitHub token", "leave empty to log in with a code", &token).EchoMode(huh.EchoModePassword),
		input("GitHub URL", "only if not github.com", &server.GitHubURL),
		input("OAuth client id", "only if not the GLADOS CLI's", &server.ClientID),
		input("Proxy", "only if the network allows nothing else", &server.Proxy),
	))
}

func (c *console) loggedIn(a sweeps.Account) tea.Cmd {
	done := strings.Join(append([]string{"Logged in as " + a.Name + "."}, a.Notes...), " ")
	if a.NoEmail {
		return tea.Batch(c.refresh(), c.fail(errors.New(done)))
	}
	return tea.Batch(c.refresh(), c.say(done))
}

// devicePage shows GitHub's code until the user has entered it.
type devicePage struct {
	baseScreen
	c     *console
	login *sweeps.DeviceLogin
	ctx   context.Context
	stop  context.CancelFunc
}

func (c *console) deviceLogin(server sweeps.Server) tea.Cmd {
	return load(c, "asking GitHub for a code", func(ctx context.Context) (*sweeps.DeviceLogin, error) { return c.broker.Logins.Begin(ctx, server) }, func(login *sweeps.DeviceLogin) tea.Cmd {
		p := &devicePage{c: c, login: login}
		p.ctx, p.stop = context.WithCancel(c.ctx)
		return tea.Batch(c.push(p), p.tick(), async(func() (sweeps.Account, error) { return login.Finish(p.ctx) }, func(a sweeps.Account, err error) tea.Cmd {
			if p.ctx.Err() != nil {
				return nil
			}
			if c.popAll(); err != nil {
				return c.fail(err)
			}
			return c.loggedIn(a)
		}))
	})
}

func (p *devicePage) tick() tea.Cmd {
	if p.ctx.Err() != nil {
		return nil
	}
	return after(time.Second, p.tick)
}

func (p *devicePage) close() { p.stop() }

func (p *devicePage) keys() ui.Keys { return ui.Keys{ui.Bind("esc", "cancel", p.c.pop)} }

func (p *devicePage) render(w, _ int) []string {
	t := p.c.theme
	return append([]string{p.c.rule("Log in with GitHub", "", w), ""}, indent([]string{
		"Open " + t.Accent.Render(ui.Safe(p.login.URL, w)), "", "and enter the code " + t.Focus.Render(ui.Safe(p.login.UserCode, w)), "",
		t.Faint.Render("Waiting for GitHub; the code expires in " + time.Until(p.login.Expiry).Round(time.Second).String()),
	})...)
}
