package nodes

import (
	"context"

	"glados-agent/facade/work"
	"glados-agent/internal/state"
)

// caller notes that an agent may hold something on a node.
type caller struct {
	Place   string `json:"place"`
	Agent   string `json:"agent"`
	Revoked bool   `json:"revoked,omitzero"` // and the node has not been told yet
}

func (c caller) id() string { return c.Agent + " " + c.Place }

// callers carries an agent's revocation to the nodes that it has used: as soon as a link is up, and before any call under its name.
type callers struct {
	db      *state.DB
	rows    state.Table[caller]
	telling work.KeyedMutex // by caller
}

func (s *callers) note(who caller) []state.Change {
	if _, known := s.rows.Get(who.id()); known {
		return nil
	}
	return []state.Change{s.rows.Put(who.id(), who)}
}

func (s *callers) revoke(match func(agent string) bool) (changes []state.Change) {
	for c := range s.rows.All() {
		if c.Revoked = true; match(c.Agent) {
			changes = append(changes, s.rows.Put(c.id(), c))
		}
	}
	return changes
}

// passOnRevocations tells one node of all that it has not heard. It leaves out the agents for which that has failed, and adds to them.
func (s *callers) passOnRevocations(ctx context.Context, conn *connection, place string, failed map[string]bool) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	for c := range s.rows.All() {
		if c.Place == place && !failed[c.Agent] && s.passOnRevocation(ctx, conn, c) != nil {
			failed[c.Agent] = true
		}
	}
}

// passOnRevocation has the node end and take back what the agent had there, if it has been revoked since.
func (s *callers) passOnRevocation(ctx context.Context, conn *connection, who caller) error {
	if stored, _ := s.rows.Get(who.id()); !stored.Revoked {
		return nil
	}
	unlock, err := s.telling.Lock(ctx, who.id())
	if err != nil {
		return errNoLink
	}
	defer unlock()
	if stored, _ := s.rows.Get(who.id()); !stored.Revoked {
		return nil
	}
	if err := conn.Forget(ctx, who.Agent); err != nil {
		return failureFor(err, true)
	}
	who.Revoked = false
	return s.db.Commit(s.rows.Put(who.id(), who))
}
