package sweeps

import (
	"errors"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/glados"
)

// The journal makes a submit or a start happen at most once. Its entry is durable before
// the request is sent, and is replaced with the effect in one commit. An entry that remains is a
// request with no answer: it is settled from the server's listing, or by the operator, and never sent again blindly.
//
// The other mutations need no entry, since repeating one changes nothing more.

// entry is a request that has had no answer.
type entry struct {
	Key        string     `json:"key"`
	Tool       string     `json:"tool"`
	Call       string     `json:"call"`       // digest of a submit's arguments
	Submission Submission `json:"submission"` // for a submit, it has no ID yet
	Before     []string   `json:"before"`     // others' experiments that had a submit's name already
	Sent       time.Time  `json:"sent"`
	CallKey    string     `json:"call_key,omitzero"` // see facade.Call.Key
}

// receipt is a submit that succeeded, under its entry's key.
type receipt struct {
	Key          string    `json:"key"`
	Call         string    `json:"call"`
	Scope        string    `json:"scope"`
	ExperimentID string    `json:"experiment_id"`
	At           time.Time `json:"at"`
	CallKey      string    `json:"call_key,omitzero"`
}

func (e entry) isStart() bool { return e.Tool == StartExperiment }

// lockName is shared by the requests that must not overlap: the starts of one
// experiment, and the submits of one name, which a listing could not tell apart.
func (e entry) lockName() string {
	if e.isStart() {
		return e.Key
	}
	return e.Submission.Scope + "/" + e.Submission.Name
}

func newSubmitEntry(scope, agent string, args *submitArgs, bu bundle.Bundle) entry {
	e := entry{Tool: SubmitExperiment, Call: facade.Digest(string(tools.Encode(args))), Submission: Submission{
		Scope: scope, Agent: agent, BundleID: bu.ID, BundleName: bu.Name, Revision: bu.Revision, Access: bu.Access, Source: bu.Source,
		Name: args.Name, RequestID: args.RequestID, Parameters: args.Parameters,
	}}
	if args.RequestID != "" {
		e.Key = facade.Digest(scope, agent, "request", args.RequestID)
	} else {
		// After a restaging the same arguments are a new experiment.
		e.Key = facade.Digest(scope, agent, "arguments", e.Call, revisionOf(bu))
	}
	return e
}

func newStartEntry(s Submission) entry {
	return entry{Key: facade.Digest(s.key(), "start"), Tool: StartExperiment, Submission: s}
}

// replayWindow is how long the same arguments, with no request_id, mean the same submit.
const replayWindow = 10 * time.Minute

var errReusedID = tools.Fail(tools.InvalidArgument, "this request_id was used with other arguments; use a new one")

// earlierSubmit returns the experiment that the same submit already made, if any.
func (l *ledger) earlierSubmit(e entry) (id string, err error) {
	l.mu.Lock() // so that an entry is not missed as it becomes a receipt
	defer l.mu.Unlock()
	pending, isPending := l.journal.Get(e.Key)
	r, done := l.receipts.Get(e.Key)
	repeats := e.CallKey != "" && e.CallKey == r.CallKey
	switch s, _ := l.get(r.Scope, r.ExperimentID); {
	case isPending && pending.Call != e.Call, done && r.Call != e.Call:
		return "", errReusedID
	case e.Submission.RequestID == "" && (s.Deleted || !repeats && l.host.Now().Sub(r.At) > replayWindow):
		return "", nil
	}
	return r.ExperimentID, nil
}

// closeEntry stores what came of a request, and returns the error to report.
// After an unknown outcome, or if storing fails, the entry stays.
func (l *ledger) closeEntry(e entry, id string, outcome error) error {
	switch {
	case errors.Is(outcome, glados.ErrUnknown):
		l.changed.Send()
		return outcome
	case outcome != nil:
		// A definite failure is not replayed. If this commit fails, settling finds the same.
		_ = l.settle(e, "")
		return outcome
	case l.settle(e, id) != nil:
		return problems[glados.ErrUnknown]
	}
	return nil
}

// settle closes an entry as having made or started the experiment id, or as never having happened if id is empty.
func (l *ledger) settle(e entry, id string) error {
	now, s, closing := l.host.Now(), e.Submission, l.journal.Delete(e.Key)
	switch {
	case id == "":
		return l.host.DB.Commit(closing)
	case e.isStart():
		return l.edit(s.Scope, id, func(s *Submission) {
			if s.Started, s.StartedAt = true, now; l.chargeExpired(*s) {
				s.Charged = now
			}
		}, closing)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.ID, s.Charged = id, now
	return l.save(s, closing, l.receipts.Put(e.Key, receipt{e.Key, e.Call, s.Scope, id, now, e.CallKey}))
}
