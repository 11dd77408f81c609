package nodes

import (
	"errors"
	"slices"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/internal/state"
)

// A link can lose the answer to a call that made something, such as a job. Its repeat must not make another, even if
// it has no request_id, comes late, or comes after a restart. So a call's key is stored here from before it is sent
// until it is answered, and an equal call is sent with that key. The node stores the key with what it made.

// unanswered is a call that may have reached a node.
type unanswered struct {
	Call  string `json:"call"` // a digest; empty if the tool makes nothing twice
	Agent string `json:"agent"`
	Key   string `json:"key"`

	isRepeat bool
}

func newUnanswered(who caller, f facade.Forwarded) unanswered {
	u := unanswered{Agent: who.Agent, Key: f.Event}
	if slices.ContainsFunc(f.Tool.Fields, func(f tools.Field) bool { return f.Name == "request_id" }) {
		u.Call = facade.Digest(who.id(), f.Tool.Name, string(tools.Encode(f.Args)))
	}
	return u
}

// maxUnanswered bounds the calls that were lost and never repeated. Past it, the oldest is forgotten.
const maxUnanswered = 1024

// repeats keeps the unanswered calls.
type repeats struct {
	db   *state.DB
	rows state.Table[unanswered]
}

// begin gives u the key of an equal call that is unanswered, or else returns the changes that store u.
func (r *repeats) begin(u *unanswered) []state.Change {
	if u.Call == "" {
		return nil
	}
	if earlier, found := r.rows.Get(u.Call); found {
		u.Key, u.isRepeat = earlier.Key, true
		return nil
	}
	changes := []state.Change{r.rows.Put(u.Call, *u)}
	if ids := r.rows.IDs(); len(ids) >= maxUnanswered {
		changes = append(changes, r.rows.Delete(ids[len(ids)-1]))
	}
	return changes
}

// end notes how a call came out. A repeat that is refused says nothing of the first call.
func (r *repeats) end(u unanswered, outcome error) {
	switch {
	case u.Call == "":
	case errors.Is(outcome, errLost):
		_ = r.db.Commit(r.rows.Put(u.Call, u)) // it is there already, unless an equal call has just been answered
	case outcome == nil || !u.isRepeat:
		_ = r.db.Commit(r.rows.Delete(u.Call)) // if it stays, one more equal call is taken for a repeat
	}
}

func (r *repeats) revoke(match func(agent string) bool) (changes []state.Change) {
	for u := range r.rows.All() {
		if match(u.Agent) {
			changes = append(changes, r.rows.Delete(u.Call))
		}
	}
	return changes
}
