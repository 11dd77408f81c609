package facade

import (
	"context"
	"errors"

	"glados-agent/facade/tools"
)

// Verdict is the operator's word on a request of unknown fate.
type Verdict int

// The verdicts.
const (
	AskServer     Verdict = iota // look at the server's listing again
	NeverHappened                // let the agent send it again
	Happened                     // only for a start: count it as started
)

// Settle closes a request that got no answer.
func (o Operator) Settle(ctx context.Context, id string, v Verdict) error {
	b := o.b
	end, err := b.journalTurn.take(ctx)
	if err != nil {
		return ctx.Err()
	}
	defer end()
	e, pending := b.journal.Get(id)
	be, made := b.backend.Load(), ""
	switch {
	case !pending:
		return ErrGone
	case v == AskServer && e.Submission.Scope != be.scope:
		return errors.New("it was sent to another server or account; log in there to ask")
	case v == AskServer && b.settleIfPending(ctx, be, operatorName, id) != nil:
		return errors.New("the server's listing does not settle it yet; look in the GLADOS web app")
	case v == AskServer:
		return nil
	case v == Happened && e.Tool != tools.StartExperiment:
		return errors.New("only the server's listing can tell which experiment a submit made")
	case v == Happened:
		made = e.Submission.ID
	}
	return o.act(verdict(e, made), func() error { return b.settle(e, made) })
}

// Abandon gives up on a run that the server will never finish, which frees its
// place among running_experiments. It tells the server nothing.
func (o Operator) Abandon(id string) error {
	b, be := o.b, o.b.backend.Load()
	s, ours := b.submission(be.scope, id)
	switch {
	case !ours || s.Ended:
		return errors.New("only an unfinished run that an agent submitted can be abandoned")
	case be.local():
		return errors.New("the embedded engine finishes every run; cancel it instead")
	}
	return o.act(deed{action: "abandon", experimentID: id, agent: s.Agent}, func() error {
		return b.editSubmission(be.scope, id, func(s *Submission) { s.Ended, s.Abandoned = true, true }, b.journal.Delete(newStartEntry(s).Key))
	})
}
