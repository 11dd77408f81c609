package facade

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/internal/state"
	"glados-agent/keys"
)

// Agents knows who may call, and what each has been granted.
type Agents struct {
	*core
	rules     *Rules
	approvals *approvals
	artifacts *handoff.Store
	permits   *Permits
	table     state.Table[agent]

	mu        sync.Mutex // guards what follows, which ends with the process
	lastCalls map[string]LastCall
	grants    map[string]policy.Grant
}

// LastCall is an agent's most recent call.
type LastCall struct {
	Tool string
	At   time.Time
}

// AgentInfo is an agent as the console lists it.
type AgentInfo struct {
	Name        string
	Fingerprint string            // empty unless paired with a key
	Web         tools.WebIdentity // zero unless it is a web client
	Bearer      bool
	Revoked     bool
	LastCall    LastCall // zero if it has not called since the start
	Grant       policy.Grant
	Releases    int
}

const maxNamesSeen = 256

func (s *Agents) noteCall(name, tool string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.lastCalls[name]; known || len(s.lastCalls) < maxNamesSeen {
		s.lastCalls[name] = LastCall{tool, s.Now()}
	}
}

func (s *Agents) granted(name string) (held []policy.Capability) {
	for _, p := range s.permits.List() {
		if p.Agent == name {
			held = append(held, p.Capability)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return append(held, s.grants[name].Held(s.Now())...)
}

// List returns, by name, every agent that is paired, has a bearer, was revoked, has asked for an artifact or has called since the start.
func (s *Agents) List() (all []AgentInfo) {
	releases := s.artifacts.ReleaseCounts()
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.AppendSeq(slices.Collect(maps.Keys(releases)), maps.Keys(s.lastCalls))
	for a := range s.table.All() {
		names = append(names, a.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		a := s.named(name)
		info := AgentInfo{Name: name, Web: a.Web, Bearer: len(a.Bearer) > 0, Revoked: a.Revoked, LastCall: s.lastCalls[name], Releases: releases[name]}
		if len(a.Key) > 0 {
			info.Fingerprint = keys.Fingerprint(a.Key)
		}
		if grant := s.grants[name]; grant.Held(s.Now()) != nil {
			info.Grant = grant
		}
		all = append(all, info)
	}
	return all
}

// IssueBearer gives an agent a new secret for HTTP, in place of any earlier one. Only its hash is kept.
func (s *Agents) IssueBearer(name string) (keys.Secret, error) {
	if err := keys.CheckAgentName(name); err != nil {
		return keys.Secret{}, err
	}
	secret := keys.NewBearer()
	err := s.change(Action{Name: "issue_bearer", Agent: name}, func() error {
		if s.named(name).paired() {
			return fmt.Errorf("%s is paired, so only its key may use that name; choose another name, or revoke it first", name)
		}
		sum := sha256.Sum256([]byte(secret.Reveal()))
		return s.db.Commit(s.table.Put(name, agent{Name: name, Bearer: sum[:]}))
	})
	if err != nil {
		return keys.Secret{}, err
	}
	return secret, nil
}

// Revoke refuses the name from its next call on, and takes back its key, bearer, grant, approvals and releases.
// For a machine, it does so to all of its agents.
func (s *Agents) Revoke(name string) error {
	if err := keys.CheckCallerName(name); err != nil {
		return err
	}
	return s.change(Action{Name: "revoke_agent", Agent: name, Restricts: true}, func() error {
		return s.revoke(covering(name), s.db.Commit, s.table.Put(name, agent{Name: name, Revoked: true}))
	})
}

// revoke takes back all that the matching agents hold, in the gate and in every module. It calls commit once, with these changes too.
func (s *Agents) revoke(match func(name string) bool, commit func(...state.Change) error, changes ...state.Change) error {
	s.endGrants(match)
	s.permits.end(func(p Permit) bool { return match(p.Agent) })
	for a := range s.table.All() {
		if match(a.Name) {
			changes = append(changes, s.table.Put(a.Name, agent{Name: a.Name, Web: a.Web, Revoked: true}))
		}
	}
	changes = append(changes, s.approvals.drop(func(a approval) bool { return match(a.Agent) })...)
	for _, m := range s.modules {
		changes = append(changes, m.Revoke(match)...)
	}
	return s.artifacts.TakeBack(match, func(releases ...state.Change) error { return commit(append(changes, releases...)...) })
}

// Readmit lets a revoked name call again, unpaired and with nothing released to it.
func (s *Agents) Readmit(name string) error {
	return s.change(Action{Name: "readmit_agent", Agent: recordedName(name)}, func() error {
		if !s.named(name).Revoked {
			return errors.New("that agent is not revoked")
		}
		if machine := keys.MachineOf(name); machine != "" && machine != name && s.named(machine).Revoked {
			return fmt.Errorf("its machine, %s, is revoked; pair that again first", machine)
		}
		return s.db.Commit(s.table.Delete(name))
	})
}

// Grant gives the Full grant, in place of any earlier one. It takes about a second, to check the passphrase.
func (s *Agents) Grant(name string, capabilities []policy.Capability, lasts time.Duration, passphrase keys.Secret) error {
	if err := keys.CheckCallerName(name); err != nil {
		return err
	}
	if keys.IsMachine(name) {
		return errors.New("a grant is for one agent, not for a machine")
	}
	unknown := slices.ContainsFunc(capabilities, func(c policy.Capability) bool { return !slices.Contains(policy.Capabilities, c) })
	if len(capabilities) == 0 || unknown || lasts <= 0 || lasts > policy.MaxGrant {
		return errors.New("a grant names at least one known capability, and lasts at most an hour")
	}
	return s.audited(Action{Name: "grant", Agent: name, Detail: fmt.Sprint(capabilities, " for ", lasts)}, func() error {
		// Comparing keys defeats a vault file that was swapped for one with a known passphrase.
		vault, err := keys.OpenVault(s.Home.Vault(), passphrase)
		if err != nil {
			return err
		}
		if !bytes.Equal(vault.AuditKey(), s.Vault.AuditKey()) {
			return errors.New("the vault file has been replaced with another")
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.grants[name] = policy.Grant{Capabilities: slices.Clone(capabilities), Until: s.Now().Add(lasts)}
		return nil
	})
}

// EndGrant revokes an agent's grant.
func (s *Agents) EndGrant(name string) error {
	return s.change(Action{Name: "end_grant", Agent: recordedName(name), Restricts: true}, func() error {
		s.endGrants(func(other string) bool { return other == name })
		return nil
	})
}

func (s *Agents) endGrants(match func(name string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.grants, func(name string, _ policy.Grant) bool { return match(name) })
}
