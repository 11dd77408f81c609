package facade

import (
	"context"
	"errors"
	"strings"

	"glados-agent/internal/glados"
	"glados-agent/keys"
	"glados-agent/keys/github"
)

// Login is a device flow under way. Show its UserCode, URL and Expiry, then Finish it.
type Login struct {
	*github.Device
	o      Operator
	server Server
}

// BeginLogin checks that the server can be reached over TLS, and asks GitHub for a code.
func (o Operator) BeginLogin(ctx context.Context, s Server) (*Login, error) {
	if _, _, err := reach(ctx, s, keys.Secret{}); err != nil {
		return nil, err
	}
	device, err := s.app().Begin(ctx)
	if err != nil {
		return nil, err
	}
	return &Login{device, o, s}, nil
}

// Finish waits for the user to enter the code, and logs in.
func (l *Login) Finish(ctx context.Context) (Account, error) {
	token, err := l.Wait(ctx)
	if err != nil {
		return Account{}, err
	}
	return l.o.login(ctx, l.server, token)
}

// LoginWithToken logs in with a GitHub token that the user already has.
func (o Operator) LoginWithToken(ctx context.Context, s Server, token keys.Secret) (Account, error) {
	text := strings.TrimSpace(token.Reveal())
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Account{}, errors.New("a token is one word of printable ASCII; this one is empty or has other characters")
	}
	return o.login(ctx, s, github.Token{Access: keys.NewSecret(text)})
}

// Account is who the server says the operator is.
type Account struct {
	Name    string
	NoEmail bool
	// Notes are what the operator should know about this account and server.
	Notes []string
}

func accountOf(user glados.User, health glados.Health) Account {
	a := Account{Name: user.Name, NoEmail: user.Email == ""}
	if a.NoEmail {
		a.Notes = append(a.Notes, "GLADOS has no email for you, and rejects every experiment until it does: set a public email at "+
			"github.com/settings/profile and log in again; if this note stays, ask the server's administrator to add it to your account.")
	}
	if health.Stock() {
		a.Notes = append(a.Notes, "This is stock GLADOS: it keeps no remote audit log, and cannot update, cancel or delete over its API.")
	}
	return a
}

func reach(ctx context.Context, s Server, token keys.Secret) (*glados.Client, glados.Health, error) {
	client, err := s.client(token)
	if err != nil {
		return nil, glados.Health{}, err
	}
	health, err := client.Health(ctx)
	return client, health, Explain(err)
}

func (o Operator) login(ctx context.Context, s Server, token github.Token) (Account, error) {
	s.URL = strings.TrimRight(s.URL, "/")
	client, health, err := reach(ctx, s, token.Access)
	if err != nil {
		return Account{}, err
	}
	user, err := client.User(ctx)
	if err != nil {
		return Account{}, Explain(err)
	}
	health.Degraded = false
	row := login{Server: s, Account: user, Health: health}.with(token)
	err = o.act(deed{action: "login", detail: s.URL}, func() error {
		o.b.mu.Lock()
		defer o.b.mu.Unlock()
		if err := o.b.db.Commit(append(o.b.retireLogin(), o.b.logins.Put(onlyRow, row))...); err != nil {
			return err
		}
		o.b.opts.Local = false
		return o.b.openBackend()
	})
	return accountOf(user, health), err
}

// Server returns where the operator is logged in, if anywhere.
func (o Operator) Server() (Server, bool) {
	l, loggedIn := o.b.logins.Get(onlyRow)
	return l.Server, loggedIn
}

// ErrLoggedOut means that no login is stored.
var ErrLoggedOut = errors.New("not logged in: the embedded engine serves")

// Logout forgets the token, and turns to the embedded engine.
func (o Operator) Logout() error {
	if _, loggedIn := o.b.logins.Get(onlyRow); !loggedIn {
		return ErrLoggedOut
	}
	return o.act(deed{action: "logout", restricts: true}, func() error {
		o.b.mu.Lock()
		defer o.b.mu.Unlock()
		if err := o.b.db.Commit(append(o.b.retireLogin(), o.b.logins.Delete(onlyRow))...); err != nil {
			return err
		}
		return o.b.openBackend()
	})
}

// CheckLogin asks the server who the operator is.
func (o Operator) CheckLogin(ctx context.Context) (Account, error) {
	be := o.b.backend.Load()
	if be.local() {
		return Account{}, ErrLoggedOut
	}
	user, err := be.client.User(ctx)
	return accountOf(user, be.lastHealth()), Explain(be.heard(err))
}
