package sweeps

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/internal/engine"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
)

var (
	errNotUploaded = tools.Fail(tools.NotAvailable, "this revision of the bundle is not on the server; call upload_bundle first")
	errDayBudget   = tools.Fail(tools.OverBudget, "the sweep has more trials than trials_per_day has left; narrow it, and see get_access")
	errNoEmail     = tools.Fail(tools.Denied, "GLADOS rejects every experiment of an account with no public GitHub email; ask the operator to set one")
)

// launcher serves the two tools that go through the journal: submit and start.
type launcher struct {
	host    *facade.Host
	ledger  *ledger
	logins  *Logins
	bundles *Bundles
	settler *settler
	engine  *engine.Engine
}

type experimentPlan = facade.Plan[ExperimentRef]

func (l *launcher) submit(ctx context.Context, c *facade.Call, args *submitArgs) (p facade.Plan[Submitted], err error) {
	s := l.logins.session()
	bu, staged := l.bundles.store.Get(args.BundleID)
	c.IDs.Bundle = bu.ID
	e := newSubmitEntry(s.scope, c.Agent, args, bu)
	e.CallKey = c.Key()
	if _, err := l.ledger.earlierSubmit(e); err != nil {
		return p, err
	}
	if err := l.settler.lockFor(ctx, c, s, e); err != nil {
		return p, err
	}
	if c.IDs.Experiment, err = l.ledger.earlierSubmit(e); c.IDs.Experiment != "" || err != nil {
		earlier, _ := l.ledger.get(s.scope, c.IDs.Experiment)
		return facade.Replay(Submitted{c.IDs.Experiment, earlier.Trials, true}), err
	}
	if !staged {
		return p, errNoBundle
	}
	if err := checkKind(s, bu); err != nil {
		return p, err
	}
	w, err := l.plan(s, c.Agent, bu, args)
	if err != nil {
		return p, err
	}
	up, uploaded := l.bundles.uploaded(s, bu)
	if !uploaded {
		return p, errNotUploaded
	}
	m := w.experiment
	e.Submission.Tags, e.Submission.Trials, e.Submission.Search = m.Tags, m.Count(), w.search
	e.Submission.Columns, e.Submission.Private = m.Columns(), append([]string{}, m.PrivateColumns()...)
	if s.Traits().Remote {
		e.Submission.Sent = m.Marshal()
	}
	p.Terms = bundleTerms(s, bu, fmt.Sprintf("%s, %d trials: %s", SubmitExperiment, m.Count(), m.Name), w.needs...)
	for _, widening := range w.widenings {
		p.Facts = append(p.Facts, facade.Fact{Label: "Beyond its range", Value: widening})
	}
	p.Facts, p.Described = append(append(p.Facts, searchFacts(e.Submission)...), costFact(m.Count())), true
	if len(args.Tags) > 0 {
		p.Facts = append(p.Facts, facade.Fact{Label: "Tags", Value: strings.Join(args.Tags, ", ")})
	}
	p.Check = func() (err error) {
		if e.Before, err = checkSubmit(ctx, s, c.Agent, args.Name); err != nil {
			return err
		}
		return s.charge(c.Agent)
	}
	p.Begin = func() ([]state.Change, error) {
		if _, err := l.ledger.earlierSubmit(e); err != nil {
			return nil, err
		}
		return l.begin(c, s, &e)
	}
	p.Act = func() (Submitted, error) {
		id, err := l.send(glados.WithAgent(ctx, c.Agent), s, up.FileID, m)
		c.IDs.Experiment = id
		if err = s.observe(err); errors.Is(err, glados.ErrNotFound) { // the server has lost the program
			err = errors.Join(errNotUploaded, l.bundles.forgetUpload(s, bu))
		}
		s.seen.invalidate(id)
		return Submitted{ID: id, Trials: m.Count()}, l.ledger.closeEntry(e, id, err)
	}
	return p, nil
}

func (l *launcher) send(ctx context.Context, s *session, fileID string, m *experiment.Experiment) (id string, err error) {
	if s.Traits().Remote {
		return s.Submit(ctx, fileID, m.Marshal())
	}
	return l.engine.SubmitSearch(fileID, m.Marshal(), m.Request)
}

func costFact(trials int64) facade.Fact {
	return facade.Fact{Label: "Cost", Value: fmt.Sprintf("%d trials", trials)}
}

// begin makes the checks that a submit and a start share, and returns the change that journals e.
func (l *launcher) begin(c *facade.Call, s *session, e *entry) ([]state.Change, error) {
	if err := errors.Join(l.logins.checkCurrent(s), l.checkAllowed(e.Submission)); err != nil {
		return nil, err
	}
	l.settler.sending.Store(e.Key, true)
	c.Defer(func() {
		l.settler.sending.Delete(e.Key)
		l.host.Changed()
	})
	e.Sent = l.host.Now()
	return []state.Change{l.ledger.journal.Put(e.Key, *e)}, nil
}

// checkAllowed returns nil if the submission's revision is still the staged one, and the day's trials cover it.
func (l *launcher) checkAllowed(s Submission) error {
	if err := l.bundles.checkStaged(s.BundleID, s.Revision); err != nil {
		return err
	}
	if l.ledger.chargeExpired(s) && s.Trials > l.ledger.trialsLeft() {
		return errDayBudget
	}
	return nil
}

// checkSubmit lists the experiments that already have the name, so that a lost answer can be settled.
// That also proves the login: with a bad token stock GLADOS would store the experiment ownerless.
func checkSubmit(ctx context.Context, s *session, agent, name string) (before []string, err error) {
	if !s.Traits().Remote {
		return nil, nil
	}
	if s.account.Email == "" {
		if user, err := s.user(ctx, agent); err != nil {
			return nil, err
		} else if user.Email == "" {
			return nil, errNoEmail
		}
	}
	rows, err := s.unclaimed(ctx, agent, name)
	for _, row := range rows {
		before = append(before, row.ID)
	}
	return before, err
}
