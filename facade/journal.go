package facade

import (
	"context"
	"errors"
	"strconv"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/glados"
)

// The journal makes a submit or a start happen at most once. Its entry is
// durable (PENDING) before the request is sent, and is replaced with the effect
// (DONE) in one commit. An entry that remains is a request of unknown fate: it
// is settled from the server's listing, or by the operator, and never sent again blindly.
//
// The other mutations need no entry, since repeating one changes nothing more.

// entry is a PENDING request.
type entry struct {
	Key        string     `json:"key"`
	Tool       string     `json:"tool"`
	Call       string     `json:"call"`       // digest of a submit's arguments
	Submission Submission `json:"submission"` // for a submit, it has no ID yet
	Before     []string   `json:"before"`     // others' experiments that had a submit's name already
	Sent       time.Time  `json:"sent"`
}

// receipt is a submit that is DONE, under its entry's key.
type receipt struct {
	Key          string    `json:"key"`
	Call         string    `json:"call"`
	Scope        string    `json:"scope"`
	ExperimentID string    `json:"experiment_id"`
	At           time.Time `json:"at"`
}

// replayWindow is how long the same arguments, with no request_id, mean the same submit.
const replayWindow = 10 * time.Minute

var errReusedID = tools.Fail(tools.InvalidArgument, "this request_id was used with other arguments; use a new one")

func revisionOf(bu bundle.Bundle) string { return strconv.Itoa(bu.Revision) + "/" + bu.Digest }

func newSubmitEntry(c *call, bu bundle.Bundle) entry {
	e := entry{Tool: tools.SubmitExperiment, Call: digest(string(tools.Encode(c.args)))}
	if c.args.RequestID != "" {
		e.Key = digest(c.backend.scope, c.agent.Name, "request", c.args.RequestID)
	} else {
		// After a restaging the same arguments are a new experiment.
		e.Key = digest(c.backend.scope, c.agent.Name, "arguments", e.Call, revisionOf(bu))
	}
	return e
}

func newStartEntry(s Submission) entry {
	return entry{Key: digest(s.key(), "start"), Tool: tools.StartExperiment, Submission: s}
}

// earlierSubmit returns the experiment that the same submit already made, if any.
func (b *Broker) earlierSubmit(ctx context.Context, c *call, e entry) (id string, err error) {
	for earlier := range b.journal.All() {
		if earlier.Key == e.Key && earlier.Call != e.Call {
			return "", errReusedID
		}
		// Two unsettled submits of one name could not be told apart in the listing.
		s := earlier.Submission
		if earlier.Tool == e.Tool && s.Scope == c.backend.scope && s.Name == c.args.Name {
			if err := b.settleIfPending(ctx, c.backend, c.agent.Name, earlier.Key); err != nil {
				return "", err
			}
		}
	}
	r, done := b.receipts.Get(e.Key)
	switch s, _ := b.submission(r.Scope, r.ExperimentID); {
	case !done:
		return "", nil
	case r.Call != e.Call:
		return "", errReusedID
	case c.args.RequestID == "" && (s.Deleted || b.now().Sub(r.At) > replayWindow):
		return "", nil
	}
	return r.ExperimentID, nil
}

// closeEntry stores what came of a request, and returns the error to report.
// After an unknown outcome, or if storing fails, the entry stays PENDING.
func (b *Broker) closeEntry(e entry, id string, outcome error) error {
	switch {
	case errors.Is(outcome, glados.ErrUnknown):
		poke(b.progress)
		return outcome
	case outcome != nil:
		// A definite failure is not replayed. If this commit fails, settling finds the same.
		_ = b.db.Commit(b.journal.Delete(e.Key))
		return outcome
	case b.markDone(e, id) != nil:
		return glados.ErrUnknown
	}
	return nil
}

func (b *Broker) markDone(e entry, id string) error {
	now, s := b.now(), e.Submission
	if e.Tool == tools.StartExperiment {
		return b.editSubmission(s.Scope, id, func(s *Submission) {
			s.Started, s.StartedAt = true, now
			if now.Sub(s.Charged) >= day {
				s.Charged = now
			}
		}, b.journal.Delete(e.Key))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	s.ID, s.Charged = id, now
	return b.saveSubmission(s, b.journal.Delete(e.Key), b.receipts.Put(e.Key, receipt{e.Key, e.Call, s.Scope, id, now}))
}
