package facade

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/keys"
)

// Permit lets one agent use one capability without approval, for a stated time.
type Permit struct {
	Agent      string
	Capability policy.Capability
	Until      time.Time

	holder agent // as the operator was shown it
}

// Permits keeps the permits. Unlike the Full grant, each has its own time, and outlasts the console. None outlasts the broker.
type Permits struct {
	core   *core
	agents *Agents

	mu  sync.Mutex
	all []Permit
}

// List returns the permits that hold now.
func (s *Permits) List() []Permit {
	s.end(func(p Permit) bool {
		grant := policy.Grant{Capabilities: []policy.Capability{p.Capability}, Until: p.Until}
		return grant.Held(s.core.Now()) == nil || s.agents.checkUnchanged(p.holder) != nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.all)
}

// End revokes a permit.
func (s *Permits) End(agent string, c policy.Capability) error {
	return s.core.change(Action{Name: "end_grant", Agent: recordedName(agent), Detail: string(c), Restricts: true}, func() error {
		s.end(func(p Permit) bool { return p.Agent == agent && p.Capability == c })
		return nil
	})
}

func (s *Permits) end(match func(Permit) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, match)
}

// AskPermit prepares the confirmation of a permit, which replaces the agent's earlier one of that capability.
// The module's check is made again as it commits.
func (h *Host) AskPermit(name string, c policy.Capability, lasts time.Duration, facts []Fact, check func() error) (*Confirmation, error) {
	if err := keys.CheckAgentName(name); err != nil {
		return nil, err
	}
	s, holder := h.gate.Permits, h.gate.Agents.named(name)
	if holder.Revoked {
		return nil, fmt.Errorf("%s has been revoked", name)
	} else if lasts <= 0 || lasts > policy.MaxPermit || c == policy.Unreviewed {
		return nil, errors.New("such a grant lasts at most 8 hours, and lifts no limit")
	}
	return h.Ask(&Request{
		Prompt: Prompt{
			Verb: "grant", Done: "granted to " + name, Title: "Grant this without further approval",
			Facts: append([]Fact{{"Agent", holder.String()}, {"For", fmt.Sprintf("%.0f minutes", lasts.Minutes())}}, facts...),
		},
		Action: Action{Name: "grant", Agent: name, Detail: fmt.Sprint(c, " for ", lasts)},
		Commit: func() error {
			if err := cmp.Or(s.agents.checkUnchanged(holder), check()); err != nil {
				return err
			}
			s.end(func(p Permit) bool { return p.Agent == name && p.Capability == c })
			s.mu.Lock()
			defer s.mu.Unlock()
			s.all = append(s.all, Permit{name, c, h.Now().Add(lasts), holder})
			return nil
		},
	}), nil
}

// EndPermits revokes every agent's permit of that capability. Call it inside Change or ApplyPolicy.
func (h *Host) EndPermits(c policy.Capability) {
	h.gate.Permits.end(func(p Permit) bool { return p.Capability == c })
}
