package sweeps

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

	"glados-agent/facade"
	"glados-agent/internal/glados"
	"glados-agent/keys"
	"glados-agent/keys/github"
	"glados-agent/keys/trust"
)

// Server says where to log in. GitHubURL and ClientID may be empty, for GitHub itself and the GLADOS CLI's app.
type Server struct {
	URL       string `json:"url"`
	CA        []byte `json:"ca"` // PEM
	GitHubURL string `json:"github_url"`
	ClientID  string `json:"client_id"`
	Proxy     string `json:"proxy,omitzero"` // for the server and GitHub alike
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
	return glados.New(glados.Config{URL: s.URL, CA: s.CA, Proxy: s.Proxy, Token: func(context.Context) (keys.Secret, error) { return token, nil }})
}

func (s Server) app() github.App {
	if s.GitHubURL == "" {
		// The server's CA has no say over GitHub itself.
		s.GitHubURL, s.CA = github.DefaultURL, nil
	}
	if s.ClientID == "" {
		s.ClientID = github.DefaultClientID
	}
	return github.App{URL: s.GitHubURL, ClientID: s.ClientID, CA: s.CA, Proxy: s.Proxy}
}

// login is one sealed row, so that the token can never be paired with another address, CA or proxy.
type login struct {
	Server  Server        `json:"server"`
	Account glados.User   `json:"account"`
	Health  glados.Health `json:"health"`
	Access  string        `json:"access"`
	Refresh string        `json:"refresh"`
	Expiry  time.Time     `json:"expiry"`
}

func (l login) scope() string { return facade.Digest(l.Server.URL, l.Account.ID)[:32] }

func (l login) token() github.Token {
	return github.Token{Access: keys.NewSecret(l.Access), Refresh: keys.NewSecret(l.Refresh), Expiry: l.Expiry}
}

func (l login) with(t github.Token) login {
	l.Access, l.Refresh, l.Expiry = t.Access.Reveal(), t.Refresh.Reveal(), t.Expiry
	return l
}

// DeviceLogin is a device flow under way. Show its UserCode, URL and Expiry, then Finish it.
type DeviceLogin struct {
	*github.Device
	logins *Logins
	server Server
}

// Begin checks that the server can be reached over TLS, and asks GitHub for a code.
func (l *Logins) Begin(ctx context.Context, s Server) (*DeviceLogin, error) {
	if _, _, err := dial(ctx, s, keys.Secret{}); err != nil {
		return nil, err
	}
	device, err := s.app().Begin(ctx)
	if err != nil {
		return nil, s.suggestProxy(err)
	}
	return &DeviceLogin{device, l, s}, nil
}

// Finish waits for the user to enter the code, and logs in.
func (d *DeviceLogin) Finish(ctx context.Context) (Account, error) {
	token, err := d.Wait(ctx)
	if err != nil {
		return Account{}, err
	}
	return d.logins.login(ctx, d.server, token)
}

// WithToken logs in with a GitHub token that the user already has.
func (l *Logins) WithToken(ctx context.Context, s Server, token keys.Secret) (Account, error) {
	text := strings.TrimSpace(token.Reveal())
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Account{}, errors.New("a token is one word of printable ASCII; this one is empty or has other characters")
	}
	return l.login(ctx, s, github.Token{Access: keys.NewSecret(text)})
}

// Account is who the server says the operator is.
type Account struct {
	Name    string
	NoEmail bool
	// Notes are what the operator should know about this account and server.
	Notes []string
}

func accountOf(user glados.User, traits glados.Traits) Account {
	a := Account{Name: user.Name, NoEmail: user.Email == ""}
	if a.NoEmail {
		a.Notes = append(a.Notes, "GLADOS has no email for you, and rejects every experiment until it does: set a public email at "+
			"github.com/settings/profile and log in again; if this note stays, ask the server's administrator to add it to your account.")
	}
	if kindOf(traits) == Stock {
		a.Notes = append(a.Notes, "This is stock GLADOS: it keeps no remote audit log, and cannot update, cancel or delete over its API.")
	}
	return a
}

func dial(ctx context.Context, s Server, token keys.Secret) (*glados.Client, glados.Health, error) {
	client, err := s.client(token)
	if err != nil {
		return nil, glados.Health{}, err
	}
	health, err := client.Health(ctx)
	return client, health, s.suggestProxy(forOperator(err))
}

func (s Server) suggestProxy(err error) error {
	if s.Proxy != "" || !trust.Blocked(err) {
		return err
	}
	return fmt.Errorf("%w; if this network allows only a proxy, log in with --proxy URL, since HTTPS_PROXY is never used", err)
}

func (l *Logins) login(ctx context.Context, s Server, token github.Token) (Account, error) {
	s.URL = strings.TrimRight(s.URL, "/")
	client, health, err := dial(ctx, s, token.Access)
	if err != nil {
		return Account{}, err
	}
	user, err := client.User(ctx)
	if err != nil {
		return Account{}, forOperator(err)
	}
	health.Degraded = false
	row := login{Server: s, Account: user, Health: health}.with(token)
	return accountOf(user, health.Traits()), l.replace(facade.Action{Name: "login", Detail: s.URL}, l.table.Put(onlyRow, row))
}
