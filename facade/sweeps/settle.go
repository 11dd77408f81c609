package sweeps

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/internal/glados"
)

// maxFlight is how long a lost request may still land: stock GLADOS can hang for a minute.
const maxFlight = 90 * time.Second

var errUnsettled = tools.Fail(tools.OutcomeUnknown,
	"an earlier request got no answer, and the server's listing does not settle it yet; repeat this call in a minute, which is safe, or ask the operator to settle it")

// settler finds out what became of the requests in the journal.
type settler struct {
	host    *facade.Host
	ledger  *ledger
	logins  *Logins
	locks   work.KeyedMutex // by entry.lockName
	sending sync.Map        // the keys of the entries whose request is under way
}

// lockFor takes e's lock for the rest of the call, and settles the earlier entries that share it.
func (t *settler) lockFor(ctx context.Context, c *facade.Call, s *session, e entry) error {
	if err := lockForCall(ctx, c, &t.locks, e.lockName()); err != nil {
		return err
	}
	for earlier := range t.ledger.journal.All() {
		if earlier.lockName() == e.lockName() {
			if err := t.settleFromListing(ctx, s, c.Agent, earlier); err != nil {
				return err
			}
		}
	}
	return nil
}

// withEntry calls do with the entry's lock held, unless it has been settled by then.
func (t *settler) withEntry(ctx context.Context, e entry, do func(entry) error) error {
	unlock, err := t.locks.Lock(ctx, e.lockName())
	if err != nil {
		return err
	}
	defer unlock()
	e, pending := t.ledger.journal.Get(e.Key)
	if !pending {
		return facade.ErrGone
	}
	return do(e)
}

// settleFromListing returns nil once the entry is closed. The caller holds its lock.
func (t *settler) settleFromListing(ctx context.Context, s *session, payer string, e entry) error {
	find := t.findSubmit
	if e.isStart() {
		find = findStart
	}
	id, settled, err := find(ctx, s, payer, e)
	if err != nil || !settled {
		return errUnsettled
	}
	return t.settle(facade.BrokerName, e, id)
}

func (t *settler) settle(by string, e entry, id string) error {
	verdict := " happened"
	if id == "" {
		verdict = " never happened"
	}
	return t.host.Do(facade.Action{
		Name: "settle", Agent: by, Detail: e.Tool + " of " + e.Submission.Agent + verdict,
		IDs: facade.IDs{Experiment: cmp.Or(id, e.Submission.ID), Bundle: e.Submission.BundleID},
	}, func() error { return t.ledger.settle(e, id) })
}

// findSubmit looks at the experiments with the entry's name that are new since it was made, whatever
// their status. None means that it never happened; one, unless its tags are others, is the one.
func (t *settler) findSubmit(ctx context.Context, s *session, payer string, e entry) (id string, settled bool, err error) {
	tooLateToLand := !s.Traits().Remote || t.host.Now().Sub(e.Sent) > maxFlight // as of before the listing, which may be slow too
	rows, err := s.unclaimed(ctx, payer, e.Submission.Name)
	rows = slices.DeleteFunc(rows, func(row glados.Experiment) bool { return slices.Contains(e.Before, row.ID) })
	if len(rows) == 1 && (slices.Contains(rows[0].Dropped, "tags") || slices.Equal(rows[0].Tags, e.Submission.Tags)) {
		return rows[0].ID, true, err
	}
	return "", len(rows) == 0 && tooLateToLand, err
}

// findStart looks at the experiment's status. CREATED means that a repeat is safe
// only if the back end starts at most once: on stock GLADOS the job may be queued.
func findStart(ctx context.Context, s *session, payer string, e entry) (id string, settled bool, err error) {
	row, err := s.get(ctx, payer, e.Submission.ID, 0)
	switch {
	case errors.Is(err, glados.ErrNotFound):
		return "", true, nil
	case row.Status == glados.Created || row.Status == "":
		return "", s.Traits().Strict, err
	}
	return row.ID, true, err
}

// settleAll tries every entry of the session. What stays unsettled stays in the queue.
func (t *settler) settleAll(ctx context.Context, s *session) {
	for e := range t.ledger.journal.All() {
		if _, sending := t.sending.Load(e.Key); !sending && e.Submission.Scope == s.scope {
			_ = t.withEntry(ctx, e, func(e entry) error { return t.settleFromListing(ctx, s, facade.BrokerName, e) })
		}
	}
}

// entries asks the operator about each request that got no answer.
func (t *settler) entries() (entries []facade.Entry) {
	for e := range t.ledger.journal.All() {
		if _, sending := t.sending.Load(e.Key); sending {
			continue
		}
		choice := func(key, label string, do func(context.Context, entry) error) facade.Choice {
			return facade.Choice{Key: key, Label: label, Done: "settled", Do: func(ctx context.Context) error {
				return t.withEntry(ctx, e, func(e entry) error { return do(ctx, e) })
			}}
		}
		choices := []facade.Choice{
			choice("a", "ask the server", t.askServer),
			choice("n", "it never happened", func(_ context.Context, e entry) error { return t.settle("", e, "") }),
		}
		if e.isStart() { // only the listing can tell which experiment a submit made
			choices = append(choices, choice("s", "it started", func(_ context.Context, e entry) error { return t.settle("", e, e.Submission.ID) }))
		}
		risk := ""
		if s := t.logins.sessionFor(e.Submission.Scope); e.isStart() && (s == nil || kindOf(s.Traits()) == Stock) {
			risk = "; on stock GLADOS a second start runs the experiment twice"
		}
		entries = append(entries, facade.Entry{Item: facade.Item{
			ID: e.Key, Kind: UnsettledItem, Agent: e.Submission.Agent, At: e.Sent, Title: "no answer to " + e.Tool + " of " + e.Submission.Name,
			Question: "It was sent, but no answer came, so it is not sent again. If you say that it never happened, " +
				"the agent may repeat it" + risk + ".",
			Choices: choices,
		}})
	}
	return entries
}

func (t *settler) askServer(ctx context.Context, e entry) error {
	s := t.logins.sessionFor(e.Submission.Scope)
	if s == nil {
		return errors.New("it was sent to another server or account; log in there to ask")
	}
	if t.settleFromListing(ctx, s, facade.OperatorName, e) != nil {
		return errors.New("the server's listing does not settle it yet; look in the GLADOS web app")
	}
	return nil
}
