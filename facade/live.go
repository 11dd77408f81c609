package facade

import (
	"sync"
	"time"

	"glados-agent/facade/policy"
)

// live is what the broker knows only in memory, and loses with the process.
type live struct {
	mu        sync.Mutex
	lastCalls map[string]LastCall
	grants    map[string]policy.Grant
	claims    map[string]bool            // journal entries and stalled artifacts that are being worked on
	running   map[string]map[string]bool // by scope, then id
	submitted map[submitter][]string     // ids, oldest first; pruned ones stay
	transfers []*transfer
	proposals []proposal
}

type submitter struct{ scope, agent string }

// LastCall is an agent's most recent call.
type LastCall struct {
	Tool string
	At   time.Time
}

const maxNamesSeen = 256

func newLive() *live {
	return &live{
		lastCalls: map[string]LastCall{}, grants: map[string]policy.Grant{},
		claims: map[string]bool{}, running: map[string]map[string]bool{}, submitted: map[submitter][]string{},
	}
}

func (l *live) seen(agent, tool string, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.lastCalls[agent]; known || len(l.lastCalls) < maxNamesSeen {
		l.lastCalls[agent] = LastCall{tool, at}
	}
}

func (l *live) grant(agent string) policy.Grant {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.grants[agent]
}

func (l *live) setGrant(agent string, g policy.Grant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.grants[agent] = g
}

func (l *live) endGrants() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.grants)
}

// claim reports whether id was free.
func (l *live) claim(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.claims[id]
	l.claims[id] = true
	return !taken
}

func (l *live) claimed(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.claims[id]
}

func (l *live) unclaim(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.claims, id)
}

// track keeps the indexes of submissions up to date.
func (l *live) track(s Submission, isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if by := (submitter{s.Scope, s.Agent}); isNew {
		l.submitted[by] = append(l.submitted[by], s.ID)
	}
	if !s.Started || s.Ended {
		delete(l.running[s.Scope], s.ID)
		return
	}
	if l.running[s.Scope] == nil {
		l.running[s.Scope] = map[string]bool{}
	}
	l.running[s.Scope][s.ID] = true
}

func (l *live) runningIn(scope string) (ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id := range l.running[scope] {
		ids = append(ids, id)
	}
	return ids
}

func (l *live) submittedBy(by submitter) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.submitted[by]
}
