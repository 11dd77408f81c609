package facade

import (
	"slices"
	"sync"

	"glados-agent/internal/home/inbox"
)

// proposals holds what commands left in the inbox. Any process of the user
// can write there, so a proposal does nothing until the operator confirms it.
type proposals struct {
	*core
	agents *Agents

	mu      sync.Mutex
	waiting []Entry
}

func (p *proposals) add(id string, proposal inbox.Proposal) {
	e, ok := p.entryFor(proposal)
	if !ok {
		p.log.refuse("", "a malformed proposal in the inbox")
		_ = inbox.Remove(p.Home, id) // if it stays, it is refused again at the next start
		return
	}
	prepare := e.Prepare
	e.ID, e.At = id, p.Now()
	e.Deny = func(string) error { return p.remove(id) }
	e.Prepare = func() (*Request, error) {
		r, err := prepare()
		if err == nil {
			accept := r.Commit
			r.Commit = func() error { return p.commit(id, accept) }
		}
		return r, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, e)
	p.changes.Send()
}

func (p *proposals) entryFor(proposal inbox.Proposal) (Entry, bool) {
	if proposal.Pair != nil {
		e, ok := p.agents.proposedPairing(proposal.Pair)
		return e, ok && proposal == inbox.Proposal{Pair: proposal.Pair}
	}
	for m := range implementing[Queuer](p.modules) {
		if e, ok := m.Propose(proposal); ok {
			return e, true
		}
	}
	return Entry{}, false
}

// commit accepts a proposal only while it waits, and then removes it.
func (p *proposals) commit(id string, accept func() error) error {
	if _, waits := findEntry(p.entries(), id); !waits {
		return ErrGone
	}
	if err := accept(); err != nil {
		return err
	}
	return p.remove(id)
}

func (p *proposals) remove(id string) error {
	p.mu.Lock()
	p.waiting = slices.DeleteFunc(p.waiting, func(e Entry) bool { return e.ID == id })
	p.mu.Unlock()
	return inbox.Remove(p.Home, id)
}

func (p *proposals) entries() []Entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.waiting)
}
