package facade

import (
	"context"
	"errors"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
)

// A deleted pairing, or a revoked release put back, would grant something. So
// while the state is damaged every call is refused, until the operator repairs it.

func (b *Broker) damaged() bool { return b.db.Damage() != nil }

// checkIntegrity holds the state against the audit log, whose records carry its generation.
func (b *Broker) checkIntegrity() {
	found := b.log.Found()
	b.db.Expect(found.Generation)
	if found.NoHead && b.db.Generation() > 0 {
		b.db.Distrust(errors.New("the audit log's head is missing or forged, so the state may be an older copy"))
	}
	b.recordDamage()
}

func (b *Broker) recordDamage() {
	if err := b.db.Damage(); err != nil {
		b.log.Note(audit.Record{Agent: brokerName, Action: "integrity_check", Result: audit.Failure, Error: "damaged", Detail: err.Error()})
	}
}

// repair accepts the state as it is, and takes back all that tampering could have gained.
func (b *Broker) repair() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	strict := b.policy()
	strict.Preset, strict.Limits = policy.Controlled, policy.Default().Limits
	changes := []state.Change{b.logins.Delete(onlyRow), b.policies.Put(onlyRow, strict), b.epochs.Put(onlyRow, state.NewID("epoch"))}
	for a := range b.agents.All() {
		changes = append(changes, b.agents.Put(a.Name, agent{Name: a.Name, Revoked: true}))
	}
	for a := range b.approvals.All() {
		changes = append(changes, b.approvals.Delete(a.ID))
	}
	err := b.artifacts.TakeBack(func(string) bool { return true }, func(revocations []state.Change) error {
		return b.db.Repair(append(changes, revocations...)...)
	})
	if err != nil {
		return err
	}
	b.applyPolicy()
	defer b.resume()
	return b.openBackend()
}

const (
	healthPeriod = 5 * time.Second
	headPeriod   = time.Minute
)

// watchServer keeps a server's health current, and sends it the audit log's head.
// Stock GLADOS is asked once, in case it has been upgraded since the login.
func (b *Broker) watchServer() {
	var sent audit.Head
	var sentAt time.Time
	checked := false // the log as it was found has been held against the server's record
	for tick := (<-chan time.Time)(nil); ; {
		select {
		case <-b.relogin:
			sent, sentAt = audit.Head{}, time.Time{}
		case <-tick:
		case <-b.ctx.Done():
			if checked {
				b.sendLastHead(sent)
			}
			return
		}
		be := b.backend.Load()
		if tick = nil; be.local() {
			continue
		}
		health, err := be.client.Health(b.ctx)
		if err == nil {
			be.setHealth(health)
		}
		if err != nil || errors.Is(be.lastTrouble(), glados.ErrUnavailable) {
			_ = be.heard(err)
		}
		if !be.stock() {
			tick = time.After(healthPeriod)
		}
		if health.RemoteAudit && sent != b.log.Head() && time.Since(sentAt) > headPeriod {
			head := b.log.Head()
			if !checked {
				head = b.foundHead
			}
			if b.sendHead(b.ctx, be, head) == nil {
				sent, sentAt, checked = head, time.Now(), true
			}
		}
	}
}

// sendLastHead tells the server how far the log got, unless that would hold up the exit.
func (b *Broker) sendLastHead(sent audit.Head) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if be, head := b.backend.Load(), b.log.Head(); be.lastHealth().RemoteAudit && head != sent {
		_ = b.sendHead(ctx, be, head)
	}
}

// sendHead distrusts the home if the server has seen more of its log than it has.
func (b *Broker) sendHead(ctx context.Context, be *backend, head audit.Head) error {
	if head.Seq == 0 || b.damaged() {
		return nil
	}
	// A repair begins a new epoch, so that the same rollback is not found for ever.
	epoch, _ := b.epochs.Get(onlyRow)
	name := digest(string(tools.Encode(b.opts.Vault.Key("audit name v1"))), epoch)
	held, err := be.client.SendHead(ctx, glados.Head{Log: name, Seq: head.Seq, MAC: head.MAC})
	if err == nil && (held.Seq > head.Seq || held.Seq == head.Seq && held.MAC != head.MAC) {
		b.db.Distrust(errors.New("the server has seen a later end of the audit log: this home was replaced with an older copy"))
		b.recordDamage()
	}
	return err
}
