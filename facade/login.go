package facade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"glados-agent/internal/glados"
	"glados-agent/keys"
	"glados-agent/keys/github"
)

// Server says where to log in. The last two may be empty, for GitHub itself and the GLADOS CLI's app.
type Server struct {
	URL       string `json:"url"`
	CA        []byte `json:"ca"` // PEM
	GitHubURL string `json:"github_url"`
	ClientID  string `json:"client_id"`
}

const maxCAFile = 1 << 20

// WithCA adds the certificates of a PEM file, unless path is empty, and checks the whole.
func (s Server) WithCA(path string) (Server, error) {
	if path != "" {
		f, err := os.Open(path)
		if err != nil {
			return s, fmt.Errorf("reading the CA: %w", err)
		}
		defer f.Close()
		if s.CA, err = io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxCAFile)); err != nil {
			return s, fmt.Errorf("reading the CA: %w", err)
		}
	}
	_, err := s.client(keys.Secret{})
	return s, err
}

func (s Server) client(token keys.Secret) (*glados.Client, error) {
	return glados.New(glados.Config{URL: s.URL, CA: s.CA, Token: func(context.Context) (keys.Secret, error) { return token, nil }})
}

func (s Server) app() github.App {
	if s.GitHubURL == "" {
		// The server's CA has no say over GitHub itself.
		s.GitHubURL, s.CA = github.DefaultURL, nil
	}
	if s.ClientID == "" {
		s.ClientID = github.DefaultClientID
	}
	return github.App{URL: s.GitHubURL, ClientID: s.ClientID, CA: s.CA}
}

// login is one sealed row, so that the token can never be paired with another address or CA.
type login struct {
	Server  Server        `json:"server"`
	Account glados.User   `json:"account"`
	Health  glados.Health `json:"health"`
	Access  string        `json:"access"`
	Refresh string        `json:"refresh"`
	Expiry  time.Time     `json:"expiry"`
}

func (l login) scope() string { return digest(l.Server.URL, l.Account.ID)[:32] }

func (l login) token() github.Token {
	return github.Token{Access: keys.NewSecret(l.Access), Refresh: keys.NewSecret(l.Refresh), Expiry: l.Expiry}
}

func (l login) with(t github.Token) login {
	l.Access, l.Refresh, l.Expiry = t.Access.Reveal(), t.Refresh.Reveal(), t.Expiry
	return l
}

// secrets lists what must be masked in anything that an agent is given (S-3).
func (b *Broker) secrets() (all []string) {
	l, _ := b.logins.Get(onlyRow)
	for _, secret := range []string{l.Access, l.Refresh} {
		if secret != "" {
			all = append(all, secret)
		}
	}
	return all
}

// openBackend turns to the logged-in server, or else to the embedded engine.
func (b *Broker) openBackend() error {
	defer b.changed()
	defer poke(b.progress)
	defer poke(b.relogin)
	l, loggedIn := b.logins.Get(onlyRow)
	if !loggedIn || b.opts.Local || b.damaged() {
		b.backend.Store(b.localBackend())
		return nil
	}
	source := github.NewSource(l.Server.app(), l.token(), func(t github.Token) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if stored, _ := b.logins.Get(onlyRow); stored.Access != l.Access {
			return github.ErrSignIn // logged out, or in again, meanwhile
		}
		if err := b.db.Commit(b.logins.Put(onlyRow, l.with(t))); err != nil {
			return err
		}
		l = l.with(t)
		return nil
	})
	client, err := glados.New(glados.Config{URL: l.Server.URL, CA: l.Server.CA, Token: source.Token})
	if err != nil {
		return err
	}
	be := b.newBackend(client, l.scope(), l.Health)
	be.url, be.account = l.Server.URL, l.Account
	b.backend.Store(be)
	return nil
}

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
	err = o.act(deed{action: "login", detail: s.URL}, func() error {
		o.b.mu.Lock()
		defer o.b.mu.Unlock()
		if err := o.b.db.Commit(o.b.logins.Put(onlyRow, login{Server: s, Account: user, Health: health}.with(token))); err != nil {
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
		if err := o.b.db.Commit(o.b.logins.Delete(onlyRow)); err != nil {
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

// Explain puts an error of the server or the login in words for the operator, with the next step.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	for _, known := range []struct {
		err   error
		words string
	}{
		{glados.ErrUnknownCA, "the server's certificate is signed by an unknown authority; log in with --ca FILE, the certificate of its CA"},
		{github.ErrSignIn, "the GitHub login has ended; log in again"},
		{glados.ErrBadToken, "the server refused the token; log in again"},
		{glados.ErrUnverified, "the server could not confirm the token: it is bad, or GitHub is limiting requests, or the database is down; try later, or log in again"},
		{glados.ErrRateLimited, "the server or GitHub is limiting requests; try again in a minute"},
		{glados.ErrDenied, "the server does not let this account do that; ask its administrator"},
		{glados.ErrDegraded, "the server cannot write its audit log, and refuses changes; try again later"},
		{glados.ErrUnsupported, "this server cannot do that over its API"},
		{glados.ErrNotFound, "the server has no such experiment"},
		{glados.ErrConflict, "the experiment's status does not allow that"},
		{glados.ErrUnknown, "the request was sent, but no answer came"},
	} {
		if errors.Is(err, known.err) {
			return errors.New(known.words)
		}
	}
	if errors.Is(err, glados.ErrUnavailable) {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	return err
}
