package facade

import (
	"crypto/ed25519"
	"slices"

	"glados-agent/handoff"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/home/inbox"
	"glados-agent/keys"
)

// proposal is what stage or pair left in the inbox. Any process of the user
// can write there, so it does nothing until the operator confirms it.
type proposal struct {
	inbox.Proposal
	item Item
}

func (b *Broker) propose(id string, p inbox.Proposal) {
	item := Item{ID: id, At: b.now()}
	switch {
	case p.Stage != nil && p.Pair == nil:
		item.Kind, item.Title = BundleItem, "stage "+p.Stage.Path
	case p.Pair != nil && p.Stage == nil && keys.CheckAgentName(p.Pair.Name) == nil && len(p.Pair.Key) == ed25519.PublicKeySize:
		item.Kind, item.Agent, item.Title = PairingItem, p.Pair.Name, "pair with "+keys.Fingerprint(p.Pair.Key)
	default:
		b.Agents().Refuse("", "a malformed proposal in the inbox")
		_ = inbox.Remove(b.opts.Home, id) // if it stays, it is refused again at the next start
		return
	}
	b.live.mu.Lock()
	b.live.proposals = append(b.live.proposals, proposal{p, item})
	b.live.mu.Unlock()
	b.changed()
}

func (b *Broker) dropProposal(id string) error {
	b.live.mu.Lock()
	b.live.proposals = slices.DeleteFunc(b.live.proposals, func(p proposal) bool { return p.item.ID == id })
	b.live.mu.Unlock()
	return inbox.Remove(b.opts.Home, id)
}

func (l *live) proposal(id string) (proposal, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.proposals, func(p proposal) bool { return p.item.ID == id }); i >= 0 {
		return l.proposals[i], true
	}
	return proposal{}, false
}

func (l *live) proposalItems() (items []Item) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.proposals {
		items = append(items, p.item)
	}
	return items
}

// confirmProposal prepares a confirmation that holds only while the proposal waits, and then removes it.
func (o Operator) confirmProposal(p proposal) (c *Confirmation, err error) {
	if p.Pair != nil {
		c = o.pairing(p.Pair.Name, p.Pair.Key)
		c.consent = handoff.ConsentTo(keys.PairingCode(p.Pair.Name, p.Pair.Key), o.b.now)
		o.confirmation(c, pairingText+"The code is in the terminal where you ran glados-agent pair. If you did not run it, deny this.\n")
	} else if c, err = o.confirmStaging(p.Stage.Path, bundle.Access{Network: p.Stage.Network, Data: p.Stage.Data}); err != nil {
		return nil, err
	}
	accept := c.commit
	c.commit = func() error {
		if _, waits := o.b.live.proposal(p.item.ID); !waits {
			return ErrGone
		}
		if err := accept(); err != nil {
			return err
		}
		return o.b.dropProposal(p.item.ID)
	}
	return c, nil
}
