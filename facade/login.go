package facade

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"glados-agent/handoff"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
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
func (b *Broker) secrets() []string {
	l, _ := b.logins.Get(onlyRow)
	retired, _ := b.retired.Get(onlyRow)
	return slices.DeleteFunc(append([]string{l.Access, l.Refresh}, retired...), func(s string) bool { return s == "" })
}

const maxRetired = 16

// retireLogin goes with each change of login. The old token may still be good,
// and a held artifact may quote it. GitHub's are masked by their shape, and can
// be forgotten; any other is kept, for masking alone.
func (b *Broker) retireLogin() []state.Change {
	kept := slices.DeleteFunc(slices.Compact(b.secrets()), func(s string) bool { return strings.Trim(handoff.Masked(s, nil), "*") == "" })
	if len(kept) == 0 {
		return nil
	}
	return []state.Change{b.retired.Put(onlyRow, kept[:min(len(kept), maxRetired)])}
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
