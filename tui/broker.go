package tui

import (
	"context"
	"time"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine"
	"glados-agent/keys"
)

// Broker is all that the console shows and does. Each part is an interface, so that a
// screen's test replaces only what that screen uses. Packages facade and sweeps document the methods.
type Broker struct {
	Gate interface {
		Changes() <-chan struct{}
		Status() facade.Status
		Recent(n int) []audit.Record
		VerifyLog(context.Context) (audit.Report, error)
	}
	Queue interface {
		Items() []facade.Item
		Open(id string) (*facade.Confirmation, error)
		Deny(ids []string, note string) error
		Pair(name string) (*facade.Confirmation, error)
	}
	Artifacts Artifacts
	Agents    Agents
	Rules     interface {
		Policy() policy.Policy
		SetPolicy(policy.Policy) error
	}
	Bundles interface {
		List() []sweeps.StagedBundle
		Open(path string, access bundle.Access) (*facade.Confirmation, error)
		Unstage(id string) error
	}
	Experiments Experiments
	Logins      Logins
	Nodes       Nodes      // may be nil
	Resources   *Resources // nil without that module
}

// NewBroker gives the console a real gate and its modules.
func NewBroker(g *facade.Gate, s *sweeps.Module) Broker {
	return Broker{Gate: g, Queue: g.Queue, Artifacts: g.Artifacts, Agents: g.Agents, Rules: g.Rules, Bundles: s.Bundles, Experiments: s.Experiments, Logins: s.Logins}
}

// Artifacts is what the console needs of facade.Artifacts.
type Artifacts interface {
	Review(ctx context.Context, id string) (*facade.Review, error)
	Release(ctx context.Context, id string, spec *view.Spec) (*facade.Confirmation, error)
	Given(agent string, limit int) []facade.Given
	Revoke(artifactID, releaseID string) error
	ExportName(id string) string
	Export(id, path string, overwrite bool) error
	OlderThan(cutoff time.Time) (ids []string, bytes int64)
	Prune(cutoff time.Time, shown []string) error
}

// Agents is what the console needs of facade.Agents.
type Agents interface {
	List() []facade.AgentInfo
	IssueBearer(name string) (keys.Secret, error)
	Revoke(name string) error
	Readmit(name string) error
	Grant(name string, capabilities []policy.Capability, lasts time.Duration, passphrase keys.Secret) error
	EndGrant(name string) error
}

// Experiments is what the console needs of sweeps.Experiments.
type Experiments interface {
	Watch()
	IDs() (ids []string, loaded bool)
	Running() []sweeps.Experiment
	Get(id string) sweeps.Experiment
	LogTail(id string, lines int) []string
	Refresh(context.Context) error
	Fetch(ctx context.Context, id string, kind view.Kind) (artifactID string, err error)
	Cancel(ctx context.Context, id string) error
	Abandon(id string) error
	Trials(ids ...string) func() ([]*engine.Trial, error)
	Inspect(t *engine.Trial, metric string) (engine.TrialDetail, error)
	OfSameBundle(id string) []string
	Rerun(ctx context.Context, id string, trial *int64) (rerunID string, err error)
	StopTrial(id string, trial int64) error
	Export(ctx context.Context, id, dir string, trial *int64) (notes []string, err error)
	OlderThan(cutoff time.Time) []string
	Prune(ctx context.Context, cutoff time.Time, shown []string) error
}

// Logins is what the console needs of sweeps.Logins.
type Logins interface {
	Status() sweeps.Status
	Server() (sweeps.Server, bool)
	Begin(context.Context, sweeps.Server) (*sweeps.DeviceLogin, error)
	WithToken(context.Context, sweeps.Server, keys.Secret) (sweeps.Account, error)
	Logout() error
}
