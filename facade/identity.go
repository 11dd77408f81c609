package facade

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/subtle"
	"errors"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/keys"
)

// agent is what is stored about a name. A name that was never paired, given a
// bearer or revoked has no row, and is the zero agent with that Name.
type agent struct {
	Name    string            `json:"name"`
	Key     ed25519.PublicKey `json:"key,omitempty"`
	Bearer  []byte            `json:"bearer,omitempty"` // SHA-256 of the secret; never beside Key
	Web     tools.WebIdentity `json:"web,omitzero"`     // never beside Key or Bearer; it stays when revoked, so that the identity is refused
	Revoked bool              `json:"revoked,omitzero"` // refused until paired or given a bearer again
}

// paired reports whether the operator has bound the name to a key or a web identity.
func (a agent) paired() bool { return len(a.Key) > 0 || !a.Web.IsZero() && !a.Revoked }

// String gives the name, and how well it is proven.
func (a agent) String() string {
	switch {
	case a.Revoked:
		return a.Name + " (revoked)"
	case !a.Web.IsZero():
		return a.Name + " (on the web, through " + a.Web.Client + ")"
	case a.paired():
		return a.Name + " (paired, " + keys.Fingerprint(a.Key) + ")"
	}
	return a.Name + " (not paired)"
}

var (
	errStranger = tools.Fail(tools.Denied, "the caller's name or bearer is not valid; ask the operator")
	errRevoked  = tools.Fail(tools.Denied, "the operator revoked this agent; ask them to pair it again")
	errNotYours = tools.Fail(tools.PairingRequired, "this name is paired with a key that this connection did not prove; use that key, or another name")
	errUnpaired = tools.Fail(tools.PairingRequired, `only paired agents may do this; ask the operator to run "glados-agent pair" for this agent`)

	errAgentChanged = errors.New("the agent was paired, revoked or given a bearer since this was opened; open it again")
)

// identify checks a transport's findings against the state as it is now, so
// that a revocation reaches open connections. Even on failure it gives a name fit for the log.
func (s *Agents) identify(who tools.Identity) (agent, error) {
	a, known := s.named(who.Name), keys.CheckCallerName(who.Name) == nil
	if !who.Web.IsZero() {
		if a, known = s.byWeb(who.Web); !known {
			return agent{Name: unknownName}, errNotAdmitted
		}
	} else if who.Name == "" {
		a, known = s.byBearer(who.Bearer)
	}
	switch {
	case !known:
		return agent{Name: unknownName}, errStranger
	case a.Revoked:
		return a, errRevoked
	case a.paired() && (!bytes.Equal(a.Key, who.Key) || a.Web != who.Web):
		return a, errNotYours
	case !a.paired() && keys.MachineOf(a.Name) != "":
		return a, errUnpairedMachine
	case !a.paired() && s.rules.Policy().Pairing == policy.PairingAlways:
		return a, errUnpaired
	}
	return a, nil
}

// recheck identifies a caller again, so that what the operator did during the call holds for it too.
func (s *Agents) recheck(c *Call) (agent, error) {
	a, err := s.identify(c.who)
	if err == nil && s.integrity.damaged() {
		return a, errDamaged
	}
	return a, err
}

// recheckRecipient is recheck for a call about an artifact.
func (s *Agents) recheckRecipient(c *Call) error {
	a, err := s.recheck(c)
	if err == nil && !s.mayReceive(a) {
		return errUnpaired
	}
	return err
}

// mayReceive reports whether the pairing rule lets the agent be given artifacts.
func (s *Agents) mayReceive(a agent) bool {
	return a.paired() || s.rules.Policy().Pairing == policy.PairingOptional
}

// checkUnchanged returns nil if the name still stands for the holder that the operator was shown.
func (s *Agents) checkUnchanged(shown agent) error {
	if a := s.named(shown.Name); !bytes.Equal(a.Key, shown.Key) || !bytes.Equal(a.Bearer, shown.Bearer) || a.Web != shown.Web || a.Revoked != shown.Revoked {
		return errAgentChanged
	}
	return nil
}

func (s *Agents) named(name string) agent {
	a, _ := s.table.Get(name)
	a.Name = name
	return s.asMachines(a)
}

func (s *Agents) byBearer(digest [sha256.Size]byte) (agent, bool) {
	for a := range s.table.All() {
		if subtle.ConstantTimeCompare(a.Bearer, digest[:]) == 1 {
			return a, true
		}
	}
	return agent{}, false
}
