package facade

import (
	"bytes"
	"crypto/ed25519"

	"glados-agent/handoff/view"
	"glados-agent/internal/home/inbox"
	"glados-agent/keys"
)

// Pair prepares the pairing of a name from the console: the one that waits in
// the queue, or else one with the name's key file, which is made if need be.
func (q *Queue) Pair(name string) (*Confirmation, error) {
	if err := keys.CheckAgentName(name); err != nil {
		return nil, err
	}
	for _, e := range q.proposals.entries() {
		if e.Kind == PairingItem && e.Agent == name {
			return q.Open(e.ID)
		}
	}
	path := q.Home.AgentKey(name)
	key, err := keys.EnsureAgentKey(path, nil)
	if err != nil {
		return nil, err
	}
	return q.ask(q.agents.pairing(name, key.Public().(ed25519.PublicKey), "Its gateway finds the key in "+path)), nil
}

// proposedPairing is the entry for what the pair command left in the inbox, if that is well formed.
func (s *Agents) proposedPairing(p *inbox.Pair) (Entry, bool) {
	machine := keys.IsMachine(p.Name)
	if !machine && keys.CheckAgentName(p.Name) != nil || len(p.Key) != ed25519.PublicKeySize {
		return Entry{}, false
	}
	return Entry{
		Item: Item{Kind: PairingItem, Agent: p.Name, Title: "pair with " + keys.Fingerprint(p.Key)},
		Prepare: func() (*Request, error) {
			r := s.pairing(p.Name, p.Key, "The code is in the terminal where you ran glados-agent pair. If you did not run it, deny this.")
			if machine {
				r = s.machinePairing(p.Name, p.Key)
			}
			r.code = keys.PairingCode(p.Name, p.Key)
			return r, nil
		},
	}, true
}

func (s *Agents) pairing(name string, key ed25519.PublicKey, remark string) *Request {
	old := s.named(name)
	r := &Request{
		Prompt: Prompt{
			Verb: "pair", Done: "paired " + name, Title: "Pair " + name, Facts: []Fact{{"Agent", name}, {"Key", keys.Fingerprint(key)}},
			Text: textOf("From now on only the holder of this key can use the name, or read what is released to it.\n\n" + remark + "\n"),
		},
		Action: Action{Name: "pair", Agent: name, Detail: keys.Fingerprint(key)},
		Commit: func() error {
			if err := s.checkUnchanged(old); err != nil {
				return err
			}
			return s.db.Commit(s.table.Put(name, agent{Name: name, Key: key}))
		},
	}
	switch {
	case old.paired() && !old.Web.IsZero():
		r.Warnings = []view.Warning{{Short: "replaces a web client", Long: "This shuts out the web client of this name, and takes over what was released to it."}}
	case old.paired() && !bytes.Equal(old.Key, key):
		r.Warnings = []view.Warning{{Short: "replaces a key", Long: "This replaces the key " + keys.Fingerprint(old.Key) + ", and takes over what was released to it."}}
	case len(old.Bearer) > 0:
		r.Warnings = []view.Warning{{Short: "ends a bearer", Long: "The bearer secret of this name will stop working."}}
	}
	return r
}
