package facade

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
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
	Before     []string   `json:"before"`     // unstarted experiments that had a submit's name already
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

const (
	// replayWindow is how long the same arguments, with no request_id, mean the same submit.
	replayWindow = 10 * time.Minute
	// inFlight is how long a lost request may still land: stock GLADOS can hang for a minute.
	inFlight = 90 * time.Second
)

var (
	errReusedID  = tools.Fail(tools.InvalidArgument, "this request_id was used with other arguments; use a new one")
	errUnsettled = tools.Fail(tools.OutcomeUnknown,
		"an earlier request got no answer, and the server's listing does not settle it yet; repeat this call in a minute, which is safe, or ask the operator to settle it")
)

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

// markPending claims the entry while its request is under way, which keeps it out of the operator's queue.
func (b *Broker) markPending(p *plan, e *entry) state.Change {
	e.Sent = b.now()
	b.live.claim(e.Key)
	p.cleanup = append(p.cleanup, func() { b.live.unclaim(e.Key) })
	return b.journal.Put(e.Key, *e)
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
			s.Started = true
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

// settleIfPending returns nil once the key has no PENDING entry. The caller has the journal's turn.
func (b *Broker) settleIfPending(ctx context.Context, be *backend, payer, key string) error {
	e, pending := b.journal.Get(key)
	if !pending {
		return nil
	}
	find := b.findSubmit
	if e.Tool == tools.StartExperiment {
		find = b.findStart
	}
	id, settled, err := find(ctx, be, payer, e)
	if err != nil || !settled {
		return errUnsettled
	}
	return b.act(audit.Record{Agent: brokerName}, verdict(e, id), func() error { return b.settle(e, id) })
}

// settle closes an entry as having made the experiment id, or as never having happened if id is empty.
func (b *Broker) settle(e entry, id string) error {
	if id == "" {
		return b.db.Commit(b.journal.Delete(e.Key))
	}
	return b.markDone(e, id)
}

func verdict(e entry, id string) deed {
	d := deed{action: "settle", detail: e.Tool + " of " + e.Submission.Agent + " happened", experimentID: id, bundleID: e.Submission.BundleID}
	if id == "" {
		d.detail, d.experimentID = e.Tool+" of "+e.Submission.Agent+" never happened", e.Submission.ID
	}
	return d
}

// findSubmit looks for the one unstarted experiment, new since the entry was made, with its name and tags.
func (b *Broker) findSubmit(ctx context.Context, be *backend, payer string, e entry) (id string, settled bool, err error) {
	rows, err := b.list(ctx, be, payer, e.Submission.Name)
	rows = slices.DeleteFunc(rows, func(row glados.Experiment) bool {
		_, claimed := b.submission(be.scope, row.ID)
		return claimed || row.Status != glados.Created || slices.Contains(e.Before, row.ID) || !slices.Equal(row.Tags, e.Submission.Tags)
	})
	if len(rows) == 1 {
		return rows[0].ID, true, err
	}
	return "", len(rows) == 0 && (be.local() || b.now().Sub(e.Sent) > inFlight), err
}

// findStart looks at the experiment's status. On stock GLADOS CREATED settles
// nothing, since the job may be queued. Our handler starts at most once, so there a repeat is safe.
func (b *Broker) findStart(ctx context.Context, be *backend, payer string, e entry) (id string, settled bool, err error) {
	row, err := b.get(ctx, be, payer, e.Submission.ID, 0)
	switch {
	case errors.Is(err, glados.ErrNotFound):
		return "", true, nil
	case row.Status == glados.Created || row.Status == "":
		return "", !be.stock(), err
	}
	return row.ID, true, err
}

// settleAll tries to settle every PENDING entry of the back end.
func (b *Broker) settleAll(ctx context.Context, be *backend) {
	for e := range b.journal.All() {
		if e.Submission.Scope != be.scope {
			continue
		}
		end, err := b.journalTurn.take(ctx)
		if err != nil {
			return
		}
		func() {
			defer end()
			_ = b.settleIfPending(ctx, be, brokerName, e.Key) // what stays unsettled stays in the queue
		}()
	}
}
