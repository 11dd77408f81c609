package sweeps

import (
	"cmp"
	"context"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
)

var errNoChange = tools.Fail(tools.InvalidArgument, "give name, tags or both")

func (x *Experiments) planUpdate(ctx context.Context, c *facade.Call, args *updateArgs) (experimentPlan, error) {
	var change glados.Change
	if args.Name != "" {
		change.Name = &args.Name
	}
	if args.Tags != nil {
		change.Tags = &args.Tags
	}
	p, err := x.planEdit(ctx, c, UpdateExperiment, args.ExperimentID, policy.Run, func(s *session, ctx context.Context, id string) error {
		err := s.observe(s.Update(ctx, id, change))
		if err == nil {
			s.recordChange(id, func(sub *Submission) { sub.Name = cmp.Or(args.Name, sub.Name) })
		}
		return err
	})
	if err == nil && change == (glados.Change{}) {
		err = errNoChange
	}
	return p, err
}

func (x *Experiments) planCancel(ctx context.Context, c *facade.Call, args *experimentArgs) (experimentPlan, error) {
	return x.planEdit(ctx, c, CancelExperiment, args.ExperimentID, policy.Run, (*session).cancel)
}

func (x *Experiments) planDelete(ctx context.Context, c *facade.Call, args *experimentArgs) (experimentPlan, error) {
	return x.planEdit(ctx, c, DeleteExperiment, args.ExperimentID, policy.Delete, (*session).delete)
}

// planEdit plans one of the three changes that stock GLADOS lacks.
func (x *Experiments) planEdit(ctx context.Context, c *facade.Call, tool, id string, need policy.Capability,
	send func(*session, context.Context, string) error,
) (p experimentPlan, err error) {
	s := x.logins.session()
	c.IDs.Experiment = id
	e := x.inScope(s.scope, id)
	switch {
	case !s.Traits().Edits:
		return p, errNotOnStock
	case e.Submission.Agent == "" && !s.Traits().Remote || e.Submission.Deleted:
		return p, errNoRun
	}
	name := cmp.Or(e.Name, id)
	p.Terms = facade.Terms{Needs: []policy.Capability{need}, Scope: s.scope, Summary: tool + " " + name, Facts: []facade.Fact{{Label: "Experiment", Value: name}}}
	if e.Submission.Agent != c.Agent {
		p.Needs = append(p.Needs, policy.ChangeOthers)
	}
	p.Check, p.Begin = func() error { return s.charge(c.Agent) }, x.logins.stillCurrent(s)
	p.Act = func() (ExperimentRef, error) { return ExperimentRef{id}, send(s, glados.WithAgent(ctx, c.Agent), id) }
	return p, nil
}
