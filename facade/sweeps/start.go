package sweeps

import (
	"context"
	"errors"
	"fmt"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
)

var (
	errNotSubmitted = tools.Fail(tools.NotFound, "you submitted no experiment with this experiment_id; see list_activity")
	errNotListed    = tools.Fail(tools.NotFound, "the server does not list this experiment as the operator's; submit it again, with a new request_id if you gave one")
	errNotCreated   = tools.Fail(tools.NotAvailable, "the experiment was started, cancelled or given up by other means; see get_experiment")
	errManyRunning  = tools.Fail(tools.OverBudget, "running_experiments are already running; wait for one to end with get_experiment")
)

func (l *launcher) start(ctx context.Context, c *facade.Call, args *experimentArgs) (p experimentPlan, err error) {
	s, id := l.logins.session(), args.ExperimentID
	c.IDs.Experiment = id
	sub, ok := l.ledger.get(s.scope, id)
	if !ok || sub.Agent != c.Agent || sub.Deleted {
		return p, errNotSubmitted
	}
	c.IDs.Bundle = sub.BundleID
	if err := l.settler.lockFor(ctx, c, s, newStartEntry(sub)); err != nil {
		return p, err
	}
	switch sub, _ = l.ledger.get(s.scope, id); {
	case sub.Started:
		return facade.Replay(ExperimentRef{id}), nil
	case sub.Ended:
		return p, errNotCreated
	}
	if err := l.checkAllowed(sub); err != nil {
		return p, err
	}
	e := newStartEntry(sub)
	p.Terms = facade.Terms{
		Needs: []policy.Capability{policy.Run}, Starts: true, Scope: s.scope, Subject: sub.BundleID,
		Summary: fmt.Sprintf("%s, %d trials: %s", StartExperiment, sub.Trials, sub.Name),
		Facts:   append(submissionFacts(sub), facade.Fact{Label: "Experiment", Value: sub.Name}, costFact(sub.Trials)),
	}
	p.Check = func() error { return l.checkStart(ctx, s, c.Agent, id) }
	p.Begin = func() ([]state.Change, error) {
		if !l.ledger.mayStart(s.scope) {
			return nil, errManyRunning
		}
		return l.begin(c, s, &e)
	}
	p.Act = func() (ExperimentRef, error) {
		return ExperimentRef{id}, l.ledger.closeEntry(e, id, s.observe(s.Start(glados.WithAgent(ctx, c.Agent), id)))
	}
	return p, nil
}

func (l *launcher) checkStart(ctx context.Context, s *session, agent, id string) error {
	if !l.ledger.mayStart(s.scope) {
		if err := s.refresh(ctx, agent); err != nil {
			return err
		}
		if !l.ledger.mayStart(s.scope) {
			return errManyRunning
		}
	}
	if !s.Traits().Strict { // it would answer 200 for any id, and run an experiment again if told to
		switch row, err := s.get(ctx, agent, id, 0); {
		case errors.Is(err, glados.ErrNotFound):
			return errNotListed
		case err != nil:
			return err
		case row.Status != glados.Created:
			return errNotCreated
		}
	}
	return s.charge(agent)
}
