package facade

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"glados-agent/facade/policy"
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
	releases := b.artifacts.ReleaseCounts()
	names := slices.AppendSeq(slices.Collect(maps.Keys(releases)), maps.Keys(lastCalls))
	for a := range b.agents.All() {
		names = append(names, a.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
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
		return b.artifacts.TakeBack(func(agent string) bool { return agent == name }, func(revocations ...state.Change) error {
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
	unknown := slices.ContainsFunc(capabilities, func(c policy.Capability) bool { return !slices.Contains(policy.Capabilities, c) })
	if len(capabilities) == 0 || unknown || lasts <= 0 || lasts > policy.MaxGrant {
		return errors.New("a grant names at least one known capability, and lasts at most an hour")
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
		b.live.setGrant(name, policy.Grant{Capabilities: slices.Clone(capabilities), Until: b.now().Add(lasts)})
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

// standing says how well the agent's name is proven.
func (b *Broker) standing(name string) string {
	switch a := b.agentNamed(name); {
	case a.Revoked:
		return "revoked"
	case a.paired():
		return "paired, " + keys.Fingerprint(a.Key)
	}
	return "not paired"
}
