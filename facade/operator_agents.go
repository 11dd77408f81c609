package facade

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/handoff/view"
	"glados-agent/internal/state"
	"glados-agent/keys"
)

// AgentInfo is an agent as the console lists it.
type AgentInfo struct {
	Name        string
	Fingerprint string // empty unless paired
	Bearer      bool
	Revoked     bool
	LastCall    LastCall // zero if it has not called since the start
	Grant       policy.Grant
	Releases    int // see Given
}

// Agents lists, by name, every agent that is paired, has a bearer, was revoked, has asked for an artifact or has called since the start.
func (o Operator) Agents() (all []AgentInfo) {
	b := o.b
	b.live.mu.Lock()
	lastCalls := maps.Clone(b.live.lastCalls)
	b.live.mu.Unlock()
	releases := map[string]int{}
	for name := range lastCalls {
		releases[name] = 0
	}
	for a := range b.agents.All() {
		releases[a.Name] = 0
	}
	for a := range b.artifacts.All() {
		releases[a.Agent] += 0
		for i := a.LiveBefore(len(a.Releases)); i >= 0; i = a.LiveBefore(i) {
			releases[a.Agent]++
		}
	}
	delete(releases, "")
	for _, name := range slices.Sorted(maps.Keys(releases)) {
		a := b.agentNamed(name)
		info := AgentInfo{Name: name, Bearer: len(a.Bearer) > 0, Revoked: a.Revoked, LastCall: lastCalls[name], Releases: releases[name]}
		if a.paired() {
			info.Fingerprint = keys.Fingerprint(a.Key)
		}
		if grant := b.live.grant(name); grant.Held(b.now()) != nil {
			info.Grant = grant
		}
		all = append(all, info)
	}
	return all
}

// Pair prepares the pairing of a name from the console: the one that waits in
// the queue, or else one with the name's key file, which is made if need be.
func (o Operator) Pair(name string) (*Confirmation, error) {
	if err := keys.CheckAgentName(name); err != nil {
		return nil, err
	}
	for _, item := range o.b.live.proposalItems() {
		if item.Kind == PairingItem && item.Agent == name {
			return o.Open(item.ID)
		}
	}
	path := o.b.opts.Home.AgentKey(name)
	key, err := keys.EnsureAgentKey(path, nil)
	if err != nil {
		return nil, err
	}
	c := o.pairing(name, key.Public().(ed25519.PublicKey), func() error { return nil })
	return o.confirmation(c, pairingText+"Its gateway finds the key in "+path+"\n"), nil
}

const pairingText = "From now on only the holder of this key can use the name, or read what is released to it.\n\n"

func (o Operator) pairing(name string, key ed25519.PublicKey, paired func() error) *Confirmation {
	b := o.b
	c := &Confirmation{
		Verb: "pair", Done: "paired " + name, Title: "Pair " + name, Facts: []Fact{{"Agent", name}, {"Key", keys.Fingerprint(key)}},
		deed: deed{action: "pair", agent: name, detail: keys.Fingerprint(key)},
		commit: func() error {
			b.mu.Lock()
			defer b.mu.Unlock()
			if err := b.db.Commit(b.agents.Put(name, agent{Name: name, Key: key})); err != nil {
				return err
			}
			return paired()
		},
	}
	switch old := b.agentNamed(name); {
	case old.paired() && !bytes.Equal(old.Key, key):
		c.Warnings = []view.Warning{{Short: "replaces a key", Long: "This replaces the key " + keys.Fingerprint(old.Key) + ", and takes over what was released to it."}}
	case len(old.Bearer) > 0:
		c.Warnings = []view.Warning{{Short: "ends a bearer", Long: "The bearer secret of this name will stop working."}}
	}
	return c
}

// IssueBearer gives an agent a new secret for HTTP, in place of any earlier one. Only its hash is kept.
func (o Operator) IssueBearer(name string) (keys.Secret, error) {
	if err := keys.CheckAgentName(name); err != nil {
		return keys.Secret{}, err
	}
	b, secret := o.b, "gla_"+rand.Text()+rand.Text()
	err := o.act(deed{action: "issue_bearer", agent: name}, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.agentNamed(name).paired() {
			return fmt.Errorf("%s is paired, so only its key may use that name; choose another name, or revoke it first", name)
		}
		sum := sha256.Sum256([]byte(secret))
		return b.db.Commit(b.agents.Put(name, agent{Name: name, Bearer: sum[:]}))
	})
	if err != nil {
		return keys.Secret{}, err
	}
	return keys.NewSecret(secret), nil
}

// RevokeAgent refuses the name from its next call on, and takes back its key, bearer, grant, approvals and releases.
func (o Operator) RevokeAgent(name string) error {
	if err := keys.CheckAgentName(name); err != nil {
		return err
	}
	b := o.b
	return o.act(deed{action: "revoke_agent", agent: name, restricts: true}, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.live.setGrant(name, policy.Grant{})
		changes := []state.Change{b.agents.Put(name, agent{Name: name, Revoked: true})}
		for a := range b.approvals.All() {
			if a.Agent == name {
				changes = append(changes, b.approvals.Delete(a.ID))
			}
		}
		return b.artifacts.TakeBack(func(agent string) bool { return agent == name }, func(revocations []state.Change) error {
			return b.db.Commit(append(changes, revocations...)...)
		})
	})
}

// ReadmitAgent lets a revoked name call again, unpaired and with nothing released to it.
func (o Operator) ReadmitAgent(name string) error {
	b := o.b
	return o.act(deed{action: "readmit_agent", agent: recordedName(name)}, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if !b.agentNamed(name).Revoked {
			return errors.New("that agent is not revoked")
		}
		return b.db.Commit(b.agents.Delete(name))
	})
}

// Grant gives the Full grant, in place of any earlier one. It takes about a second, to check the passphrase.
func (o Operator) Grant(name string, capabilities []policy.Capability, lasts time.Duration, passphrase keys.Secret) error {
	if err := keys.CheckAgentName(name); err != nil {
		return err
	}
	if len(capabilities) == 0 || lasts <= 0 || lasts > policy.MaxGrant {
		return errors.New("a grant names at least one capability, and lasts at most an hour")
	}
	b := o.b
	return o.act(deed{action: "grant", agent: name, detail: fmt.Sprint(capabilities, " for ", lasts)}, func() error {
		// Comparing keys defeats a vault file that was swapped for one with a known passphrase.
		vault, err := keys.OpenVault(b.opts.Home.Vault(), passphrase)
		if err != nil {
			return err
		}
		if !bytes.Equal(vault.AuditKey(), b.opts.Vault.AuditKey()) {
			return errors.New("the vault file has been replaced with another")
		}
		b.live.setGrant(name, policy.Grant{Capabilities: capabilities, Until: b.now().Add(lasts)})
		return nil
	})
}

// EndGrant revokes an agent's grant.
func (o Operator) EndGrant(name string) error {
	return o.act(deed{action: "end_grant", agent: recordedName(name), restricts: true}, func() error {
		o.b.live.setGrant(name, policy.Grant{})
		return nil
	})
}
