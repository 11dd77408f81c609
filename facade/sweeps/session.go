package sweeps

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
)

// localScope is the embedded engine's scope.
const localScope = "local"

// session is a back end under one login. It counts requests against the
// quota, and keeps the ledger and the console up to date with what they show.
type session struct {
	glados.Backend
	// scope names the server and account. Every id belongs to one.
	scope string
	// client, url and account are set only for a server.
	client  *glados.Client
	url     string
	account glados.User

	host   *facade.Host
	ledger *ledger
	quota  *policy.Window
	seen   listing
	// trouble is the last request's error, if that lay with the server or the login.
	trouble atomic.Pointer[error]
	// recording is held while a reply or a change is written to seen and to the ledger.
	recording sync.Mutex
}

var errServerBudget = tools.Fail(tools.OverBudget, "server_calls_per_hour is used up; wait, and use wait_seconds in place of polling")

// charge counts one request against the user's GitHub quota. The operator's own are never refused.
func (s *session) charge(payer string) error {
	if !s.Traits().Remote || payer == facade.OperatorName || s.quota.Take(s.host.Now(), payer, s.host.Policy().Limits.ServerCallsPerHour) {
		return nil
	}
	return errServerBudget
}

func (s *session) quotaLeft() int64 {
	return s.quota.Left(s.host.Now(), s.host.Policy().Limits.ServerCallsPerHour)
}

// onBehalfOf has a request name its agent to the server, if it is for one.
func onBehalfOf(ctx context.Context, payer string) context.Context {
	if payer == "" || payer == facade.OperatorName || payer == facade.BrokerName {
		return ctx
	}
	return glados.WithAgent(ctx, payer)
}

// observe must see the outcome of every request. It notes for the console what
// that says of the server, and adds to an error the fixed words for an agent.
func (s *session) observe(err error) error {
	problem, _ := errors.AsType[glados.Problem](err)
	if s.Traits().Remote && !errors.Is(err, context.Canceled) {
		var trouble *error // any other answer shows that the server and the login work
		if slices.Contains([]glados.Problem{glados.ErrBadToken, glados.ErrUnverified, glados.ErrRateLimited, glados.ErrUnavailable, glados.ErrUnknown}, problem) {
			trouble = &err
		}
		if s.trouble.Swap(trouble) != nil || err != nil {
			s.host.Changed()
		}
	}
	if failure := failureFor(err, s.Traits()); failure != nil {
		return failure.Wrap(err)
	}
	return err
}

func (s *session) lastTrouble() error {
	if err := s.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

// user asks the server who the operator is.
func (s *session) user(ctx context.Context, payer string) (glados.User, error) {
	if err := s.charge(payer); err != nil {
		return glados.User{}, err
	}
	user, err := s.client.User(onBehalfOf(ctx, payer))
	return user, s.observe(err)
}

// list makes one queryExp request at the payer's expense.
func (s *session) list(ctx context.Context, payer, title string) ([]glados.Experiment, error) {
	if err := s.charge(payer); err != nil {
		return nil, err
	}
	asked, running := s.seen.version(), s.ledger.runningIn(s.scope) // before the request: a later start is not missing from it
	rows, err := s.List(onBehalfOf(ctx, payer), title)
	if err = s.observe(err); err != nil {
		return nil, err
	}
	s.record(rows, asked, title == glados.AllTitles)
	for _, id := range running {
		if title == glados.AllTitles && !slices.ContainsFunc(rows, func(row glados.Experiment) bool { return row.ID == id }) {
			s.recordGone(id)
		}
	}
	return rows, nil
}

// get is list for one experiment.
func (s *session) get(ctx context.Context, payer, id string, wait time.Duration) (glados.Experiment, error) {
	if err := s.charge(payer); err != nil {
		return glados.Experiment{}, err
	}
	asked := s.seen.version()
	row, err := s.Get(onBehalfOf(ctx, payer), id, wait)
	switch err = s.observe(err); {
	case err == nil:
		s.record([]glados.Experiment{row}, asked, false)
	case errors.Is(err, glados.ErrNotFound):
		s.recordGone(id)
	}
	return row, err
}

// unclaimed lists the experiments with that name that no submission here accounts for.
func (s *session) unclaimed(ctx context.Context, payer, name string) ([]glados.Experiment, error) {
	rows, err := s.list(ctx, payer, name)
	return slices.DeleteFunc(rows, func(row glados.Experiment) bool {
		_, claimed := s.ledger.get(s.scope, row.ID)
		return claimed
	}), err
}

// refresh brings the running experiments up to date: on a server with one listing,
// and on the engine, which may hold thousands, one by one.
func (s *session) refresh(ctx context.Context, payer string) error {
	for _, id := range s.ledger.runningIn(s.scope) {
		if s.Traits().Remote {
			_, err := s.list(ctx, payer, glados.AllTitles)
			return err
		}
		if _, err := s.get(ctx, payer, id, 0); err != nil && !errors.Is(err, glados.ErrNotFound) {
			return err
		}
	}
	return nil
}

// record stores what a reply shows, except of the experiments that were changed after it was asked for.
// If storing fails, the next look at the row tries again.
func (s *session) record(rows []glados.Experiment, asked version, complete bool) {
	s.recording.Lock()
	defer s.recording.Unlock()
	rows, changed := s.seen.update(rows, asked, complete)
	if changed {
		s.host.Changed()
	}
	for _, row := range rows {
		sub, ours := s.ledger.get(s.scope, row.ID)
		ended, renamed := sub.Started && !sub.Ended && row.Status.Ended(), row.Name != "" && row.Name != sub.Name
		if ours && (ended || renamed || sub.Deleted) {
			_ = s.ledger.edit(s.scope, row.ID, func(sub *Submission) {
				if ended || sub.Deleted {
					sub.Ended, sub.Deleted = sub.Abandoned || row.Status.Ended(), false
				}
				if renamed {
					sub.Name = row.Name
				}
			})
		}
	}
}

// recordChange stores a change that has been made, so that no reply from before it can undo it.
// If storing fails, the next look at the row tries again.
func (s *session) recordChange(id string, edit func(*Submission)) {
	s.recording.Lock()
	defer s.recording.Unlock()
	s.seen.invalidate(id)
	_ = s.ledger.edit(s.scope, id, edit)
	s.ledger.changed.Send()
}

func (s *session) recordGone(id string) {
	if sub, ours := s.ledger.get(s.scope, id); ours && !sub.Deleted || s.seen.row(id).ID != "" {
		s.recordChange(id, func(sub *Submission) { sub.Ended, sub.Deleted = true, true })
		s.seen.forget(id)
		s.host.Changed()
	}
}

func (s *session) cancel(ctx context.Context, id string) error {
	err := s.observe(s.Cancel(ctx, id))
	if err == nil {
		s.recordChange(id, func(sub *Submission) { sub.Ended = true })
	}
	return err
}

func (s *session) delete(ctx context.Context, id string) error {
	err := s.observe(s.Delete(ctx, id))
	if err == nil || errors.Is(err, glados.ErrNotFound) {
		s.recordGone(id)
	}
	return err
}
