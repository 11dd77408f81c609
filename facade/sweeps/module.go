// Package sweeps is the module that runs parameter sweeps, on the embedded engine or on a GLADOS server.
package sweeps

import (
	"context"
	"errors"
	"slices"
	"sync"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/engine"
	"glados-agent/internal/engine/slurm"
	"glados-agent/internal/home/inbox"
	"glados-agent/internal/state"
)

// Module is the sweeps module. Pass it to facade.Open, which fills in the operator's handles.
type Module struct {
	// Local uses the embedded engine even while logged in to a server.
	Local bool

	Bundles     *Bundles
	Experiments *Experiments
	Logins      *Logins
	Runner      *Runner

	*outputs
	engine   *engine.Engine
	ledger   *ledger
	launcher *launcher
	resumed  sync.Once
}

var _ interface {
	facade.Module
	facade.Producer
	facade.FailureReporter
	facade.Queuer
	facade.Reporter
	facade.Resumer
	facade.SecretKeeper
} = (*Module)(nil)

// onlyRow is the id in a table that has at most one row.
const onlyRow = "current"

// Name implements facade.Module.
func (*Module) Name() string { return "sweeps" }

// Open implements facade.Module.
func (m *Module) Open(host *facade.Host) (err error) {
	if m.ledger, err = openLedger(host); err != nil {
		return err
	}
	if m.Bundles, err = openBundles(host); err != nil {
		return err
	}
	m.engine, err = engine.Open(engine.Config{
		Home: host.Home, Vault: host.Vault, DB: host.DB, Access: m.trialAccess, OnChange: host.Changed,
	})
	if err != nil {
		return errors.Join(err, m.Bundles.store.Close())
	}
	m.ApplyPolicy(host.Policy())
	if m.Logins, err = openLogins(host, m.ledger, m.engine, m.Local); err != nil {
		return errors.Join(err, m.Close())
	}
	m.Bundles.logins = m.Logins
	settler := &settler{host: host, ledger: m.ledger, logins: m.Logins}
	follower := &follower{host: host, ledger: m.ledger, logins: m.Logins, settler: settler}
	m.launcher = &launcher{host: host, ledger: m.ledger, logins: m.Logins, bundles: m.Bundles, settler: settler, engine: m.engine}
	m.Experiments = &Experiments{host: host, ledger: m.ledger, logins: m.Logins, engine: m.engine, follower: follower}
	m.Runner = &Runner{host: host, ledger: m.ledger, engine: m.engine, grants: m.Bundles.Grants}
	m.outputs = &outputs{m.Experiments, m.Bundles}
	return nil
}

// trialAccess tells the engine what the operator allowed when staging the experiment's bundle.
func (m *Module) trialAccess(experimentID string) (engine.Access, error) {
	s := m.ledger.getAny(localScope, experimentID)
	if s.Source == "" { // the first release did not store it
		staged, _ := m.Bundles.store.Get(s.BundleID)
		s.Source = staged.Source
	}
	return m.Bundles.Grants.TrialAccess(s.Source, s.Access)
}

// Resume implements facade.Resumer.
func (m *Module) Resume() error {
	if err := m.Bundles.publish(); err != nil {
		return err
	}
	if _, loggedIn := m.Logins.Server(); !loggedIn { // a repair logs out
		m.Logins.current.Store(m.Logins.local)
	}
	host := m.Logins.host
	m.resumed.Do(func() {
		host.Go(newHealthChecker(m.Logins).run)
		host.Go(m.Experiments.follower.run)
	})
	m.engine.Resume()
	host.Go(func(ctx context.Context) { m.launcher.settler.settleAll(ctx, m.Logins.session()) })
	return nil
}

// ApplyPolicy implements facade.Resumer.
func (m *Module) ApplyPolicy(p policy.Policy) {
	m.engine.SetWorkers(int(p.Limits.Workers))
	m.engine.SetMaxRunning(p.Limits.RunningExperiments)
	m.engine.SetSlurm(SlurmConfig(p))
}

// SlurmConfig is nil if the policy has trials run on this machine.
func SlurmConfig(p policy.Policy) *slurm.Config { return (*slurm.Config)(p.Slurm) }

// Revoke takes back nothing: an agent's experiments are the operator's, and go on.
func (*Module) Revoke(func(agent string) bool) []state.Change { return nil }

// Close implements facade.Module.
func (m *Module) Close() error { return errors.Join(m.engine.Close(), m.Bundles.store.Close()) }

// Secrets implements facade.SecretKeeper.
func (m *Module) Secrets() []string { return append(m.Logins.secrets(), m.Bundles.Grants.masks()...) }

// ForgetSecrets implements facade.SecretKeeper.
func (m *Module) ForgetSecrets() []state.Change {
	return append(m.Logins.reset(), m.Bundles.Grants.forget()...)
}

// The kinds of item that sweeps add to the queue.
const (
	BundleItem    facade.ItemKind = "bundle"
	UnsettledItem facade.ItemKind = "unsettled"
	PausedItem    facade.ItemKind = "paused"
)

// Queue implements facade.Queuer.
func (m *Module) Queue() []facade.Entry {
	return slices.Concat(m.launcher.settler.entries(), m.Experiments.pausedEntries())
}

// Propose implements facade.Queuer.
func (m *Module) Propose(p inbox.Proposal) (facade.Entry, bool) {
	if p.Stage == nil {
		return facade.Entry{}, false
	}
	return m.Bundles.proposed(*p.Stage), true
}

// Scope implements facade.Reporter.
func (m *Module) Scope() string { return m.Logins.session().scope }

// ReportAccess implements facade.Reporter.
func (m *Module) ReportAccess(ctx context.Context, c *facade.Call, access *tools.Access) {
	s := m.Logins.session()
	traits, limits := s.Traits(), s.host.Policy().Limits
	if traits.Remote {
		access.Budgets.ServerCalls = new(s.quotaLeft())
	} else {
		_ = s.refresh(ctx, c.Agent) // if it fails, the count is as it was last seen
	}
	access.LoggedIn, access.Server, access.Degraded = traits.Remote, string(kindOf(traits)), access.Degraded || traits.Degraded
	access.Budgets.TrialsPerExperiment, access.Budgets.TrialsToday = limits.TrialsPerExperiment, m.ledger.trialsLeft()
	access.Budgets.RunningExperiments = m.ledger.startsLeft(s.scope)
	if traits.Edits {
		access.Supports = append(access.Supports, "update", "cancel", "delete")
	}
	if traits.RemoteAudit {
		access.Supports = append(access.Supports, "remote_audit")
	}
}

// ReportActivity implements facade.Reporter.
func (m *Module) ReportActivity(c *facade.Call, pager *tools.Pager, reply *tools.Activity) {
	scope := m.Scope()
	tools.Fill(pager, &reply.Submissions, m.ledger.submittedBy(scope, c.Agent), func(id string) (tools.SubmissionEntry, bool) {
		s, ok := m.ledger.get(scope, id)
		return tools.SubmissionEntry{
			ExperimentID: id, BundleID: s.BundleID, Revision: s.Revision, Name: clip(s.Name), RequestID: s.RequestID,
			Parameters: s.Parameters, Started: s.Started, Abandoned: s.Abandoned,
		}, ok && !s.Deleted
	})
}
