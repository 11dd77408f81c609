package facade

import (
	"sync/atomic"

	"glados-agent/facade/policy"
	"glados-agent/internal/state"
)

// Rules keeps the policy in force.
type Rules struct {
	*core
	table   state.Table[policy.Policy]
	current atomic.Pointer[enforced]
}

// enforced is a policy with the rate limit that it sets.
type enforced struct {
	policy.Policy
	throttle *policy.Throttle
}

// Policy returns the policy in force.
func (r *Rules) Policy() policy.Policy { return r.current.Load().Policy }

// SetPolicy stores a policy and puts it in force.
func (r *Rules) SetPolicy(p policy.Policy) error {
	if err := p.Check(); err != nil || p.Equal(r.Policy()) {
		return err
	}
	return r.change(Action{Name: "set_policy", Detail: p.String()}, func() error {
		defer r.apply()
		return r.db.Commit(r.table.Put(onlyRow, p))
	})
}

func (r *Rules) load() {
	p, stored := r.table.Get(onlyRow)
	if !stored {
		p = policy.Default()
	}
	r.current.Store(&enforced{p, policy.NewThrottle(p.Limits.CallsPerSecond)})
}

// apply puts the stored policy in force, in the modules too.
func (r *Rules) apply() {
	r.load()
	for m := range implementing[Resumer](r.modules) {
		m.ApplyPolicy(r.Policy())
	}
}

func (r *Rules) allowCall(c *Call) bool {
	return r.current.Load().throttle.Allow(r.Now(), c.Agent, c.proven)
}

// tighten returns the change that stores the strictest preset, with no limit above its default.
func (r *Rules) tighten() state.Change {
	strict, stored := policy.Default(), r.Policy()
	strict.Preset, strict.Pairing = policy.Controlled, policy.PairingAlways
	strict.Slurm = stored.Slurm // or else trials would move to a login node
	for i, limit := range stored.Limits.All() {
		fallback := strict.Limits.All()[i].Value
		*fallback = min(*fallback, *limit.Value)
	}
	return r.table.Put(onlyRow, strict)
}
