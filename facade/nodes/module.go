// Package nodes is the module for other machines that run glados-agent. It keeps one ssh
// child for each, and carries calls over it. It decides nothing, and trusts nothing that a node says.
package nodes

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/state"
	"glados-agent/keys"
)

// Node is what the operator said of another machine. It is stored.
type Node struct {
	Name        string `json:"name"`
	Destination string `json:"destination"`
	// As is this machine's name there.
	As string `json:"as"`
	// Program and Home are glados-agent's paths there, if they are not the usual ones.
	Program string `json:"program,omitzero"`
	Home    string `json:"home,omitzero"`
}

// No part of a destination can be taken for an option or means anything to a shell, nor does any of a path in quotes.
var (
	destination = regexp.MustCompile(`^(ssh://)?(\w[\w.+-]*@)*[\w\[:][\w.:%\[\]+-]*$`)
	remotePath  = regexp.MustCompile(`^(~?/[\pL\pM\pN _./@+-]+)?$`)
)

// Check says what is wrong with n.
func (n Node) Check() error {
	switch {
	case !tools.IsNodeName(n.Name):
		return errors.New("a node's name is 1 to 32 letters, digits, '.', '_' and '-'")
	case len(n.Destination) > 255 || !destination.MatchString(n.Destination):
		return errors.New("a destination is HOST, USER@HOST or ssh://USER@HOST:PORT; put any options under a Host in your ssh config")
	case !remotePath.MatchString(n.Program) || !remotePath.MatchString(n.Home):
		return errors.New("a path on the node starts with / or ~/, and holds only letters, digits, spaces and ./@+-_")
	}
	return keys.CheckCallerName(n.machine())
}

func (n Node) machine() string { return "@" + n.As }

// Module implements facade.Module and facade.Router. Its other methods are for the operator.
type Module struct {
	// Version is this program's, for the message that says what to install.
	Version string

	host    *facade.Host
	table   state.Table[Node]
	callers callers
	repeats repeats

	mu    sync.Mutex // taken after the gate's lock
	links map[string]*link
}

// Name implements facade.Module.
func (*Module) Name() string { return "nodes" }

// Instructions implements facade.Module.
func (*Module) Instructions() string {
	return "\nIf get_access lists nodes, they are other machines with programs of their own. To work on one, give every call its name as node."
}

// Tools implements facade.Module. There are none: every tool takes node.
func (*Module) Tools() []facade.Handler { return nil }

// Open implements facade.Module.
func (m *Module) Open(h *facade.Host) error {
	m.host, m.links = h, map[string]*link{}
	m.callers.db, m.repeats.db = h.DB, h.DB
	return errors.Join(m.table.Open(h.DB, "nodes"), m.callers.rows.Open(h.DB, "node_callers"), m.repeats.rows.Open(h.DB, "node_unanswered"))
}

// Revoke implements facade.Module.
func (m *Module) Revoke(match func(agent string) bool) []state.Change {
	return append(m.callers.revoke(match), m.repeats.revoke(match)...)
}

// Close implements facade.Module. The links have ended with the gate's work.
func (*Module) Close() error { return nil }

// Resume implements facade.Resumer. It connects, with no prompt, to each node that has no link, and ends the links of nodes that are gone.
func (m *Module) Resume() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, l := range m.links {
		if _, exists := m.table.Get(name); !exists {
			l.stop()
			delete(m.links, name)
		}
	}
	for n := range m.table.All() {
		if m.links[n.Name] == nil {
			m.start(m.dialer(n, os.Environ()), nil)
		}
	}
	return nil
}

// ApplyPolicy implements facade.Resumer.
func (*Module) ApplyPolicy(policy.Policy) {}

// Secrets implements facade.SecretKeeper.
func (*Module) Secrets() []string { return nil }

// ForgetSecrets has a repair remove the nodes, since one that the operator removed may be back.
func (m *Module) ForgetSecrets() (changes []state.Change) {
	for n := range m.table.All() {
		changes = append(changes, m.table.Delete(n.Name))
	}
	return changes
}

// dialer gives each destination a key of its own, so that one node cannot pass another's challenge to this machine.
func (m *Module) dialer(n Node, env []string) dialer {
	return dialer{n, ed25519.NewKeyFromSeed(m.host.Vault.Key("node v1 " + n.place())), env, m.Version}
}

// place tells one node's broker from another's, whatever they are named.
func (n Node) place() string { return n.Destination + " " + n.Home }

// start puts a new link in place of the node's present one. The connection may be nil. The caller holds the lock.
func (m *Module) start(d dialer, first *connection) *link {
	if old := m.links[d.Name]; old != nil {
		old.stop()
	}
	l := startLink(m.host, &m.callers, d, first)
	m.links[d.Name] = l
	return l
}

func (m *Module) link(name string) *link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.links[name]
}

// Nodes implements facade.Router.
func (m *Module) Nodes() (names []string) {
	for n := range m.table.All() {
		names = append(names, n.Name)
	}
	return names
}

// List returns each node's status, oldest first. It only reads memory.
func (m *Module) List() (all []Status) {
	if m.host.Damaged() {
		return nil
	}
	for n := range m.table.All() {
		s := Status{Node: n, State: Offline, Detail: `no broker runs here; "glados-agent" starts it`}
		if l := m.link(n.Name); l != nil {
			s = l.status()
		}
		all = append(all, s)
	}
	return all
}

// maxNodes keeps get_access within a page.
const maxNodes = 64

func (m *Module) checkRoom(n Node) error {
	switch old, exists := m.table.Get(n.Name); {
	case exists && old != n:
		return fmt.Errorf("%s is already a node, at %s with other settings; to change it, first run \"glados-agent node rm %[1]s\"", n.Name, old.Destination)
	case !exists && m.table.Len() >= maxNodes:
		return fmt.Errorf("there are at most %d nodes", maxNodes)
	}
	return nil
}

// Add signs in to a node with the operator's environment, unless its link is up, and stores it if glados-agent
// answers there. If this machine is not paired, it proposes that. Adding a node again does only what is missing.
func (m *Module) Add(ctx context.Context, n Node, env []string, o Operator) (s Status, err error) {
	if err := errors.Join(n.Check(), m.checkRoom(n)); err != nil {
		return s, err
	}
	l := m.link(n.Name)
	if l == nil || !l.status().State.Linked() {
		err := m.host.Do(facade.Action{Name: "sign_in", Detail: n.Name}, func() (err error) {
			if l, err = m.signIn(ctx, m.dialer(n, env), o); err != nil {
				return tools.Fail(tools.Unavailable, n.Name).Wrap(err) // for the record
			}
			return nil
		})
		if err != nil {
			return s, err
		}
	}
	return l.pair(ctx)
}

func (m *Module) signIn(ctx context.Context, d dialer, o Operator) (l *link, err error) {
	conn, err := d.dial(ctx, o)
	if err != nil {
		return nil, err
	}
	store := func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if err := m.checkRoom(d.Node); err != nil {
			return err
		}
		if err := m.host.DB.Commit(m.table.Put(d.Name, d.Node)); err != nil {
			return err
		}
		l = m.start(d, conn)
		return nil
	}
	if _, exists := m.table.Get(d.Name); exists {
		err = store()
	} else {
		err = m.host.Change(facade.Action{Name: "add_node", Detail: d.Name + " " + d.Destination}, store)
	}
	if err != nil {
		conn.close()
	}
	return l, err
}

// Remove forgets a node, and ends its link. What runs there goes on.
func (m *Module) Remove(name string) error {
	if _, exists := m.table.Get(name); !exists {
		return fmt.Errorf("no node is named %q; \"glados-agent node list\" shows them", name)
	}
	return m.host.Change(facade.Action{Name: "remove_node", Detail: name, Restricts: true}, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if l := m.links[name]; l != nil {
			l.stop()
			delete(m.links, name)
		}
		return errors.Join(m.host.DB.Commit(m.table.Delete(name)), m.host.DropApprovals(subject(name)))
	})
}

// HostName is this machine's name on a node, unless the operator gives another.
func HostName() string {
	host, _ := os.Hostname() // the fallback serves
	host, _, _ = strings.Cut(strings.ToLower(host), ".")
	if host = host[:min(len(host), 32)]; !keys.IsMachine("@" + host) {
		return "remote"
	}
	return host
}
