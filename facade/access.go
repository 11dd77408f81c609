package facade

import (
	"context"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
)

// rules is the policy in force, with the rate limit that it sets.
type rules struct {
	policy.Policy
	throttle *policy.Throttle
}

func (b *Broker) policy() policy.Policy { return b.rules.Load().Policy }

// applyPolicy puts the stored policy in force.
func (b *Broker) applyPolicy() {
	p, stored := b.policies.Get(onlyRow)
	if !stored {
		p = policy.Default()
	}
	b.rules.Store(&rules{p, policy.NewThrottle(p.Limits.CallsPerSecond)})
	b.engine.SetWorkers(int(p.Limits.Workers))
}

var errServerBudget = tools.Fail(tools.OverBudget, "server_calls_per_hour is used up; wait, and use wait_seconds in place of polling")

// spendServerCall counts one request against the user's GitHub quota. The operator's own are never refused.
func (b *Broker) spendServerCall(be *backend, agent string) error {
	if be.local() || agent == operatorName || b.serverCalls.Take(b.now(), agent, b.policy().Limits.ServerCallsPerHour) {
		return nil
	}
	return errServerBudget
}

// trialsLeft is what remains of trials_per_day. A submit of unknown fate counts as made.
func (b *Broker) trialsLeft() int64 {
	left := b.trials.Left(b.now(), b.policy().Limits.TrialsPerDay)
	for e := range b.journal.All() {
		if e.Tool == tools.SubmitExperiment && b.now().Sub(e.Sent) < day {
			left -= e.Submission.Trials
		}
	}
	return max(left, 0)
}

func (b *Broker) getAccess(_ context.Context, c *call) ([]byte, error) {
	p, now, health := b.policy(), b.now(), c.backend.lastHealth()
	held, _ := b.heldArtifacts(c.agent.Name)
	access := tools.Access{
		Agent: c.agent.Name, Paired: c.agent.paired(), LoggedIn: !c.backend.local(), Server: string(c.backend.kind()),
		Degraded: health.Degraded || b.log.Health() != nil || b.damaged(),
		Preset:   string(p.Preset), Pairing: string(p.Pairing),
		Budgets: tools.Budgets{
			CallsPerSecond: p.Limits.CallsPerSecond, TrialsPerExperiment: p.Limits.TrialsPerExperiment,
			TrialsToday:        b.trialsLeft(),
			RunningExperiments: max(p.Limits.RunningExperiments-int64(len(b.running(c.backend))), 0),
			HeldArtifacts:      max(p.Limits.HeldArtifacts-held, 0),
		},
	}
	if !health.Stock() {
		access.Supports = []string{"update", "cancel", "delete"}
	}
	if health.RemoteAudit {
		access.Supports = append(access.Supports, "remote_audit")
	}
	for _, capability := range b.live.grant(c.agent.Name).Held(now) {
		access.Granted = append(access.Granted, string(capability))
	}
	if !c.backend.local() {
		access.Budgets.ServerCalls = new(b.serverCalls.Left(now, p.Limits.ServerCallsPerHour))
	}
	return tools.Encode(access), nil
}
