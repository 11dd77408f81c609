package facade

import (
	"sync"
	"sync/atomic"
	"time"

	"glados-agent/facade/policy"
)

// live is what the broker knows only in memory, and loses with the process.
type live struct {
	received atomic.Int64 // bytes of artifacts downloaded so far

	mu        sync.Mutex
	lastCalls map[string]LastCall
	grants    map[string]policy.Grant
	claims    map[string]bool            // approvals and journal entries that a call is working on
	running   map[string]map[string]bool // by scope, then id
	transfers []*transfer
	proposals []proposal
}

// LastCall is an agent's most recent call.
type LastCall struct {
	Tool string
	At   time.Time
}

const maxNamesSeen = 256

func newLive() *live {
	return &live{
		lastCalls: map[string]LastCall{}, grants: map[string]policy.Grant{},
		claims: map[string]bool{}, running: map[string]map[string]bool{},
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

func (l *live) setRunning(s Submission) {
	l.mu.Lock()
	defer l.mu.Unlock()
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
