package facade

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/subtle"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/keys"
)

// Names in the audit log that are not an agent's. No agent's name can hold a parenthesis.
const (
	operatorName = "(operator)"
	brokerName   = "(broker)"
	unknownName  = "(unknown)"
	severalNames = "(several)"
)

// agent is what is stored about a name. A name that was never paired, given a
// bearer or revoked has no row, and is the zero agent with that Name.
type agent struct {
	Name    string            `json:"name"`
	Key     ed25519.PublicKey `json:"key,omitempty"`
	Bearer  []byte            `json:"bearer,omitempty"` // SHA-256 of the secret; never beside Key
	Revoked bool              `json:"revoked,omitzero"` // refused until paired or given a bearer again
}

func (a agent) paired() bool { return len(a.Key) > 0 }

// same reports whether the name still stands for the same holder.
func (a agent) same(other agent) bool {
	return bytes.Equal(a.Key, other.Key) && bytes.Equal(a.Bearer, other.Bearer) && a.Revoked == other.Revoked
}

var (
	errStranger = tools.Fail(tools.Denied, "the caller's name or bearer is not valid; ask the operator")
	errRevoked  = tools.Fail(tools.Denied, "the operator revoked this agent; ask them to pair it again")
	errNotYours = tools.Fail(tools.PairingRequired, "this name is paired with a key that this connection did not prove; use that key, or another name")
	errUnpaired = tools.Fail(tools.PairingRequired, `only paired agents may do this; ask the operator to run "glados-agent pair" for this agent`)
)

// identify checks a transport's findings against the state as it is now, so
// that a revocation reaches open connections. Even on failure it gives a name fit for the log.
func (b *Broker) identify(who tools.Identity) (agent, *tools.Failure) {
	a, known := b.agentNamed(who.Name), keys.CheckAgentName(who.Name) == nil
	if who.Name == "" {
		a, known = b.bearer(who.Bearer)
	}
	switch {
	case !known:
		return agent{Name: unknownName}, errStranger
	case a.Revoked:
		return a, errRevoked
	case a.paired() && !bytes.Equal(a.Key, who.Key):
		return a, errNotYours
	case !a.paired() && b.policy().Pairing == policy.PairingAlways:
		return a, errUnpaired
	}
	return a, nil
}

// mayReceive says why the agent cannot be given artifacts now.
func (b *Broker) mayReceive(a agent) error {
	switch {
	case a.Revoked:
		return errRevoked
	case !a.paired() && b.policy().Pairing != policy.PairingOptional:
		return errUnpaired
	}
	return nil
}

// readmitRecipient is readmit for a call about an artifact.
func (b *Broker) readmitRecipient(c *call) error {
	if err := b.readmit(c); err != nil {
		return err
	}
	return b.mayReceive(c.agent)
}

func (b *Broker) agentNamed(name string) agent {
	a, _ := b.agents.Get(name)
	a.Name = name
	return a
}

func (b *Broker) bearer(digest [sha256.Size]byte) (agent, bool) {
	for a := range b.agents.All() {
		if subtle.ConstantTimeCompare(a.Bearer, digest[:]) == 1 {
			return a, true
		}
	}
	return agent{}, false
}

func recordedName(claimed string) string {
	if keys.CheckAgentName(claimed) != nil {
		return unknownName
	}
	return claimed
}
