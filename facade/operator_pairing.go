package facade

import (
	"bytes"
	"crypto/ed25519"

	"glados-agent/handoff/view"
	"glados-agent/keys"
)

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
	c := o.pairing(name, key.Public().(ed25519.PublicKey))
	return o.confirmation(c, pairingText+"Its gateway finds the key in "+path+"\n"), nil
}

const pairingText = "From now on only the holder of this key can use the name, or read what is released to it.\n\n"

func (o Operator) pairing(name string, key ed25519.PublicKey) *Confirmation {
	b, old := o.b, o.b.agentNamed(name)
	c := &Confirmation{
		Verb: "pair", Done: "paired " + name, Title: "Pair " + name, Facts: []Fact{{"Agent", name}, {"Key", keys.Fingerprint(key)}},
		deed: deed{action: "pair", agent: name, detail: keys.Fingerprint(key)},
		commit: func() error {
			b.mu.Lock()
			defer b.mu.Unlock()
			if err := b.checkUnchanged(old); err != nil {
				return err
			}
			return b.db.Commit(b.agents.Put(name, agent{Name: name, Key: key}))
		},
	}
	switch {
	case old.paired() && !bytes.Equal(old.Key, key):
		c.Warnings = []view.Warning{{Short: "replaces a key", Long: "This replaces the key " + keys.Fingerprint(old.Key) + ", and takes over what was released to it."}}
	case len(old.Bearer) > 0:
		c.Warnings = []view.Warning{{Short: "ends a bearer", Long: "The bearer secret of this name will stop working."}}
	}
	return c
}
