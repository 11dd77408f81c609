package facade

import (
	"context"
	"errors"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/glados"
	"glados-agent/internal/manifest"
)

var (
	errNotUploaded = tools.Fail(tools.NotAvailable, "this revision of the bundle is not on the server; call upload_bundle first")
	errDayBudget   = tools.Fail(tools.OverBudget, "the sweep has more trials than trials_per_day has left; narrow it, and see get_access")
	errNoEmail     = tools.Fail(tools.Denied, "GLADOS rejects every experiment of an account with no public GitHub email; ask the operator to set one")
)

func (b *Broker) planSubmit(ctx context.Context, c *call, p *plan) error {
	if _, err := p.hold(ctx, b.journalTurn); err != nil {
		return err
	}
	bu, staged := b.bundles.Get(c.args.BundleID)
	c.record.BundleID = bu.ID
	e := newSubmitEntry(c, bu)
	if id, err := b.earlierSubmit(ctx, c, e); id != "" || err != nil {
		c.record.ExperimentID, p.replay = id, tools.Encode(tools.ExperimentRef{ID: id})
		return err
	}
	if !staged {
		return errNoBundle
	}
	m, err := b.sweep(c, bu, p)
	if err != nil {
		return err
	}
	up, uploaded := b.uploaded(c.backend, bu)
	if !uploaded {
		return errNotUploaded
	}
	e.Submission = Submission{
		Scope: c.backend.scope, Agent: c.agent.Name, BundleID: bu.ID, BundleName: bu.Name, Revision: bu.Revision, Access: bu.Access,
		Source: bu.Source,
		Name:   m.Name, Tags: m.Tags, RequestID: c.args.RequestID, Parameters: c.args.Parameters, Columns: m.Columns(), Trials: p.trials,
	}
	p.check = func() (err error) {
		e.Before, err = b.checkSubmit(ctx, c)
		return err
	}
	p.entry = &e
	p.send = func() ([]byte, error) {
		id, err := c.backend.client.Submit(ctx, up.FileID, m.Marshal())
		c.record.ExperimentID = id
		if errors.Is(c.backend.heard(err), glados.ErrNotFound) { // the server has lost the program
			err = errors.Join(errNotUploaded, b.db.Commit(b.uploads.Delete(uploadKey(c.backend, bu))))
		}
		return tools.Encode(tools.ExperimentRef{ID: id}), b.closeEntry(e, id, err)
	}
	return nil
}

// sweep applies the call's arguments to the bundle's manifest, and puts what that needs and costs in the plan.
func (b *Broker) sweep(c *call, bu bundle.Bundle, p *plan) (*manifest.Manifest, error) {
	declared, err := manifest.Parse(bu.Manifest)
	if err != nil {
		return nil, err
	}
	m, beyond, err := declared.Apply(c.args.Parameters)
	if err != nil {
		return nil, tools.Fail(tools.InvalidArgument, err.Error()) // an OverrideError is written for the agent
	}
	m.Name = c.args.Name
	if c.args.Tags != nil {
		m.Tags = c.args.Tags
	}
	p.needs, p.trials, p.revision = []policy.Capability{policy.Run}, m.Count(), revisionOf(bu)
	if p.trials > b.trialsLeft() {
		return nil, errDayBudget
	}
	if !c.backend.local() {
		if err := m.CheckGLADOS(); err != nil {
			return nil, tools.Fail(tools.InvalidArgument, manifest.GLADOSAdvice(err))
		}
	}
	if beyond {
		p.needs = append(p.needs, policy.BeyondRange)
	}
	if p.trials > b.policy().Limits.TrialsPerExperiment {
		p.needs = append(p.needs, policy.LargeSweep)
	}
	return m, nil
}

// checkSubmit lists the experiments that already have the name, so that a lost
// answer can be settled. That also proves the login: with a bad token stock
// GLADOS would store the experiment ownerless. The engine holds only this home's submissions.
func (b *Broker) checkSubmit(ctx context.Context, c *call) (before []string, err error) {
	if c.backend.local() {
		return nil, nil
	}
	if c.backend.account.Email == "" {
		if user, err := b.askUser(ctx, c); err != nil {
			return nil, err
		} else if user.Email == "" {
			return nil, errNoEmail
		}
	}
	rows, err := b.unclaimed(ctx, c.backend, c.agent.Name, c.args.Name)
	for _, row := range rows {
		before = append(before, row.ID)
	}
	return before, err
}
