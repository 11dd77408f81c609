package sweeps

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/handoff"
	"glados-agent/internal/engine"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
	"glados-agent/keys/github"
)

// Logins stores the operator's login, and says which back end is in use.
type Logins struct {
	host   *facade.Host
	ledger *ledger
	engine *engine.Engine
	quota  *policy.Window
	table  state.Table[login]
	// retired holds earlier tokens, for masking alone.
	retired state.Table[[]string]
	// epochs holds a name that changes at each repair, so that a server does not find the same rollback for ever.
	epochs state.Table[string]

	local    *session
	current  atomic.Pointer[session]
	switched work.Signal // for the health checker

	mu        sync.Mutex // held while the login is read, changed and put
	stayLocal bool
}

func openLogins(host *facade.Host, ledger *ledger, e *engine.Engine, stayLocal bool) (*Logins, error) {
	l := &Logins{host: host, ledger: ledger, engine: e, quota: policy.NewWindow(time.Hour), switched: work.NewSignal(), stayLocal: stayLocal}
	if err := errors.Join(l.table.Open(host.DB, "logins"), l.retired.Open(host.DB, "retired"), l.epochs.Open(host.DB, "epochs")); err != nil {
		return nil, err
	}
	l.local = l.newSession(e, localScope)
	return l, l.reconnect()
}

func (l *Logins) newSession(b glados.Backend, scope string) *session {
	return &session{Backend: b, scope: scope, host: l.host, ledger: l.ledger, quota: l.quota}
}

// session returns the one in use. A call keeps to the one that it began with.
func (l *Logins) session() *session { return l.current.Load() }

// sessionFor returns nil if the scope is another server's or account's.
func (l *Logins) sessionFor(scope string) *session {
	for _, s := range []*session{l.local, l.session()} {
		if s.scope == scope {
			return s
		}
	}
	return nil
}

var errMoved = tools.Fail(tools.Unavailable, "the operator logged in or out during the call; nothing was done; see get_access")

func (l *Logins) checkCurrent(s *session) error {
	if l.session().scope != s.scope {
		return errMoved
	}
	return nil
}

// stillCurrent is the Begin of a plan that has nothing else to check or commit.
func (l *Logins) stillCurrent(s *session) func() ([]state.Change, error) {
	return func() ([]state.Change, error) { return nil, l.checkCurrent(s) }
}

// reconnect turns to the stored login's server, or else to the embedded engine.
func (l *Logins) reconnect() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.host.Changed()
	defer l.ledger.changed.Send()
	defer l.switched.Send()
	stored, loggedIn := l.table.Get(onlyRow)
	if !loggedIn || l.stayLocal || l.host.Damaged() {
		l.current.Store(l.local)
		return nil
	}
	source := github.NewSource(stored.Server.app(), stored.token(), func(t github.Token) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if now, _ := l.table.Get(onlyRow); now.Access != stored.Access {
			return github.ErrSignIn // the operator has logged out, or in again
		}
		if err := l.host.DB.Commit(l.table.Put(onlyRow, stored.with(t))); err != nil {
			return err
		}
		stored = stored.with(t)
		return nil
	})
	client, err := glados.New(glados.Config{URL: stored.Server.URL, CA: stored.Server.CA, Proxy: stored.Server.Proxy, Health: stored.Health, Token: source.Token})
	if err != nil {
		return err
	}
	s := l.newSession(client, stored.scope())
	s.client, s.url, s.account = client, stored.Server.URL, stored.Account
	l.current.Store(s)
	return nil
}

// replace commits a change of login, and turns to it.
func (l *Logins) replace(action facade.Action, change state.Change) error {
	return l.host.Change(action, func() error {
		l.mu.Lock()
		err := l.host.DB.Commit(append(l.retire(), change)...)
		l.stayLocal = l.stayLocal && err != nil
		l.mu.Unlock()
		if err != nil {
			return err
		}
		return l.reconnect()
	})
}

func (l *Logins) secrets() []string {
	stored, _ := l.table.Get(onlyRow)
	retired, _ := l.retired.Get(onlyRow)
	return slices.DeleteFunc(append([]string{stored.Access, stored.Refresh}, retired...), func(s string) bool { return s == "" })
}

const maxRetired = 16

// retire goes with each change of login. The old token may still be good, and a held artifact may
// quote it. GitHub's are masked by their shape, and can be forgotten; any other is kept, for masking alone.
func (l *Logins) retire() []state.Change {
	kept := slices.DeleteFunc(slices.Compact(l.secrets()), func(s string) bool { return strings.Trim(handoff.Masked(s, nil), "*") == "" })
	if len(kept) == 0 {
		return nil
	}
	return []state.Change{l.retired.Put(onlyRow, kept[:min(len(kept), maxRetired)])}
}

// reset returns the changes with which a repair logs out.
func (l *Logins) reset() []state.Change {
	return append(l.retire(), l.table.Delete(onlyRow), l.epochs.Put(onlyRow, state.NewID("epoch")))
}

// Server returns where the operator is logged in, if anywhere.
func (l *Logins) Server() (Server, bool) {
	stored, loggedIn := l.table.Get(onlyRow)
	return stored.Server, loggedIn
}

// ErrLoggedOut means that no login is stored.
var ErrLoggedOut = errors.New("not logged in: the embedded engine serves")

// Logout forgets the token, and turns to the embedded engine.
func (l *Logins) Logout() error {
	if _, loggedIn := l.Server(); !loggedIn {
		return ErrLoggedOut
	}
	return l.replace(facade.Action{Name: "logout", Restricts: true}, l.table.Delete(onlyRow))
}

// Check asks the server who the operator is.
func (l *Logins) Check(ctx context.Context) (Account, error) {
	s := l.session()
	if !s.Traits().Remote {
		return Account{}, ErrLoggedOut
	}
	user, err := s.user(ctx, facade.OperatorName)
	return accountOf(user, s.Traits()), forOperator(err)
}

// ServerKind names a back end for people and for agents.
type ServerKind string

// The back ends.
const (
	Embedded ServerKind = "embedded"
	Stock    ServerKind = "stock"
	Extended ServerKind = "glados-agent"
)

func kindOf(t glados.Traits) ServerKind {
	switch {
	case !t.Remote:
		return Embedded
	case !t.Strict:
		return Stock
	}
	return Extended
}

// Status is what the console always shows of the back end.
type Status struct {
	Server ServerKind
	glados.Traits
	// URL and User are empty on the embedded engine.
	URL, User string
	// Trouble is why the last request to the server failed, or nil.
	Trouble error
	// Running counts the embedded engine's runs, which quitting pauses.
	Running int
	Sandbox sandbox.Report
}

// Status only reads memory.
func (l *Logins) Status() Status {
	s := l.session()
	return Status{
		Server: kindOf(s.Traits()), Traits: s.Traits(), URL: s.url, User: s.account.Name, Trouble: forOperator(s.lastTrouble()),
		Running: len(l.engine.Running()), Sandbox: sandbox.Describe(),
	}
}
