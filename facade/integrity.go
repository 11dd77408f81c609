package facade

import (
	"errors"
	"sync/atomic"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/internal/state"
)

// A deleted pairing, or a revoked release put back, would grant something. So
// while the state is damaged every call is refused, until the operator repairs it.
type integrity struct {
	// damage is the database's own, kept here since asking it would wait for a commit's sync.
	damage atomic.Pointer[error]
	// floor is the least generation that the audit log is told.
	floor atomic.Uint64
}

func (b *Broker) damage() error {
	if err := b.integrity.damage.Load(); err != nil {
		return *err
	}
	return nil
}

func (b *Broker) damaged() bool { return b.damage() != nil }

func (b *Broker) generation() uint64 { return max(b.db.Generation(), b.integrity.floor.Load()) }

// checkIntegrity holds the state against the audit log, whose records carry its generation.
func (b *Broker) checkIntegrity() error {
	found := b.log.Found()
	b.db.Expect(found.Generation)
	if found.NoHead {
		// How far the state had got is lost. Counting on from the clock keeps every earlier copy of it behind the log.
		b.integrity.floor.Store(uint64(b.now().UnixMicro()))
		if b.db.Generation() == 0 && b.db.Damage() == nil {
			// A new home. The record tells the log the floor, and shows where a wiped home began again.
			defer b.recordOutcome(audit.Record{Agent: brokerName, Action: "create_state", Result: audit.Success})
			return b.acceptState()
		}
		b.db.Distrust(errors.New("the audit log's head is missing or forged, so the state may be an older copy"))
	}
	b.reportDamage()
	return nil
}

// acceptState commits the changes at a generation no lower than any that the log was told, and clears the damage.
func (b *Broker) acceptState(changes ...state.Change) error {
	b.db.Expect(b.generation())
	return b.db.Repair(changes...)
}

// reportDamage has every call refused from now on, if the database is damaged.
func (b *Broker) reportDamage() {
	if err := b.db.Damage(); err != nil {
		b.integrity.damage.Store(&err)
		b.recordOutcome(audit.Record{Agent: brokerName, Action: "integrity_check", Result: audit.Failure, Error: "damaged", Detail: err.Error()})
	}
}

// repair accepts the state as it is, and takes back all that tampering could have gained.
func (b *Broker) repair() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.damaged() {
		return ErrGone
	}
	err := b.artifacts.TakeBack(func(string) bool { return true }, func(revocations ...state.Change) error {
		return b.acceptState(append(b.withdrawals(), revocations...)...)
	})
	if err != nil {
		return err
	}
	b.live.endGrants()
	b.applyPolicy()
	b.integrity.damage.Store(nil)
	defer b.resume()
	return b.openBackend()
}

// withdrawals takes back the login, the policy, and every pairing, bearer and approval.
// A removed row may have been a revocation, so only agents that are paired anew get in.
func (b *Broker) withdrawals() []state.Change {
	strict, stored := policy.Default(), b.policy()
	strict.Preset, strict.Pairing = policy.Controlled, policy.PairingAlways
	for i, limit := range stored.Limits.All() {
		fallback := strict.Limits.All()[i].Value
		*fallback = min(*fallback, *limit.Value)
	}
	changes := append(b.retireLogin(), b.logins.Delete(onlyRow), b.policies.Put(onlyRow, strict), b.epochs.Put(onlyRow, state.NewID("epoch")))
	for a := range b.agents.All() {
		changes = append(changes, b.agents.Put(a.Name, agent{Name: a.Name, Revoked: true}))
	}
	for a := range b.approvals.All() {
		changes = append(changes, b.approvals.Delete(a.ID))
	}
	return changes
}
