package facade

import (
	"context"
	"slices"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/engine"
	"glados-agent/internal/glados"
	"glados-agent/internal/manifest"
	"glados-agent/internal/state"
)

// Submission is an experiment that an agent submitted through this home.
type Submission struct {
	ID         string              `json:"id"`
	Scope      string              `json:"scope"`
	Agent      string              `json:"agent"`
	BundleID   string              `json:"bundle_id"`
	BundleName string              `json:"bundle_name"`
	Revision   int                 `json:"revision"`
	Access     bundle.Access       `json:"access"`
	Name       string              `json:"name"`
	Tags       []string            `json:"tags"`
	RequestID  string              `json:"request_id"`
	Parameters []manifest.Override `json:"parameters"`
	Columns    []string            `json:"columns"`
	Trials     int64               `json:"trials"`
	// Charged is when its trials were last counted against trials_per_day.
	Charged time.Time `json:"charged"`

	Started   bool `json:"started"`
	Ended     bool `json:"ended"`     // it no longer counts as running
	Abandoned bool `json:"abandoned"` // the operator gave up on it
	Deleted   bool `json:"deleted"`   // the server no longer has it
}

func submissionKey(scope, id string) string { return scope + "/" + id }

func (s Submission) key() string { return submissionKey(s.Scope, s.ID) }

func (b *Broker) submission(scope, id string) (Submission, bool) {
	return b.submissions.Get(submissionKey(scope, id))
}

// saveSubmission commits s with any further changes. The caller holds b.mu.
func (b *Broker) saveSubmission(s Submission, further ...state.Change) error {
	before, _ := b.submissions.Get(s.key())
	if err := b.db.Commit(append(further, b.submissions.Put(s.key(), s))...); err != nil {
		return err
	}
	if !s.Charged.Equal(before.Charged) {
		b.trials.Add(s.Charged, s.Agent, s.Trials)
	}
	b.live.setRunning(s)
	if be := b.backend.Load(); be.scope == s.Scope && !s.Deleted && (before.ID == "" || be.local()) {
		be.markStale(s.ID)
	}
	poke(b.progress)
	b.changed()
	return nil
}

// editSubmission changes a submission, if it exists.
func (b *Broker) editSubmission(scope, id string, edit func(*Submission), further ...state.Change) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, ok := b.submission(scope, id)
	if !ok {
		return nil
	}
	edit(&s)
	return b.saveSubmission(s, further...)
}

// countSubmissions rebuilds the day's trial count and the running set.
func (b *Broker) countSubmissions() {
	var charged []Submission
	for s := range b.submissions.All() {
		b.live.setRunning(s)
		if b.now().Sub(s.Charged) < day {
			charged = append(charged, s)
		}
	}
	slices.SortFunc(charged, func(x, y Submission) int { return x.Charged.Compare(y.Charged) })
	for _, s := range charged {
		b.trials.Add(s.Charged, s.Agent, s.Trials)
	}
}

// trialAccess tells the engine what the operator allowed when staging the experiment's bundle.
func (b *Broker) trialAccess(experimentID string) engine.Access {
	s, _ := b.submission(localScope, experimentID)
	return engine.Access(s.Access)
}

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
		Name: m.Name, Tags: m.Tags, RequestID: c.args.RequestID, Parameters: c.args.Parameters, Columns: m.Columns(), Trials: p.trials,
	}
	p.check = func() (err error) {
		e.Before, err = b.checkSubmit(ctx, c)
		return err
	}
	p.pending = func() state.Change { return b.markPending(p, &e) }
	p.send = func() ([]byte, error) {
		id, err := c.backend.client.Submit(ctx, up.FileID, m.Marshal())
		c.record.ExperimentID = id
		return tools.Encode(tools.ExperimentRef{ID: id}), b.closeEntry(e, id, c.backend.heard(err))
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
	limits := b.policy().Limits
	p.needs, p.trials, p.subject = []policy.Capability{policy.Run}, m.Count(), revisionOf(bu)
	if p.trials > b.trials.Left(b.now(), limits.TrialsPerDay) {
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
	if p.trials > limits.TrialsPerExperiment {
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
		if err := b.spendServerCall(c.backend, c.agent.Name); err != nil {
			return nil, err
		}
		user, err := c.backend.client.User(ctx)
		if err != nil {
			return nil, c.backend.heard(err)
		}
		if user.Email == "" {
			return nil, errNoEmail
		}
	}
	rows, err := b.list(ctx, c.backend, c.agent.Name, c.args.Name)
	for _, row := range rows {
		if row.Status == glados.Created {
			before = append(before, row.ID)
		}
	}
	return before, err
}
