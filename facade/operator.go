package facade

import (
	"context"
	"errors"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/keys"
)

// Operator is the console's handle. Nothing that an agent can reach holds one.
//
// Its methods are safe for concurrent use. Those that take no context and
// return no error only read memory, and are quick enough to call for each frame.
// Strings in what it returns may be outside text: draw them through package visible.
type Operator struct{ b *Broker }

// Operator returns the console's handle.
func (b *Broker) Operator() Operator { return Operator{b} }

// ErrGone means that what the operator chose has meanwhile been decided, withdrawn or removed.
var ErrGone = errors.New("that no longer waits for you")

// Watch starts following running experiments, and returns a channel that
// receives whenever something that the console shows may have changed. Call it once.
func (o Operator) Watch() <-chan struct{} {
	o.b.background(o.b.follow)
	return o.b.changes
}

// Status is what the console always shows.
type Status struct {
	Server ServerKind
	// URL and User are empty on the embedded engine.
	URL, User string
	// Trouble is why the last request to the server failed, or nil.
	Trouble error
	// RemoteAudit says that the server keeps its own log, and RemoteDegraded that it cannot write it now.
	RemoteAudit, RemoteDegraded bool
	// Audit is why the local log cannot be written, or nil.
	Audit error
	// Tampered is what was wrong with the log when it was opened, or nil.
	Tampered error
	Records  uint64
	// Damage is how the state was tampered with, or nil. The queue then has a Repair.
	Damage    error
	Preset    policy.Preset
	Transfers []Transfer
	// Running counts the embedded engine's runs, which quitting pauses.
	Running int
	Sandbox sandbox.Report
}

// Status returns the state of the server, the login and the log.
func (o Operator) Status() Status {
	b, be := o.b, o.b.backend.Load()
	health := be.lastHealth()
	return Status{
		Server: be.kind(), URL: be.url, User: be.account.Name, Trouble: Explain(be.lastTrouble()),
		RemoteAudit: health.RemoteAudit, RemoteDegraded: health.Degraded,
		Audit: b.log.Health(), Tampered: b.log.Found().Tampered, Records: b.log.Head().Seq, Damage: b.damage(),
		Preset: b.policy().Preset, Transfers: b.live.allTransfers(), Running: b.engine.Running(), Sandbox: sandbox.Describe(),
	}
}

// Recent returns the audit log's last n records, oldest first.
func (o Operator) Recent(n int) []audit.Record { return o.b.log.Recent(n) }

// VerifyLog checks the audit log's whole chain.
func (o Operator) VerifyLog(ctx context.Context) (audit.Report, error) {
	return audit.Verify(ctx, string(o.b.opts.Home), o.b.opts.Vault.AuditKey())
}

// Policy returns the policy in force.
func (o Operator) Policy() policy.Policy { return o.b.policy() }

// SetPolicy stores a policy and puts it in force.
func (o Operator) SetPolicy(p policy.Policy) error {
	if err := p.Check(); err != nil {
		return err
	}
	if p == o.b.policy() {
		return nil
	}
	return o.act(deed{action: "set_policy", detail: p.String()}, func() error {
		o.b.mu.Lock()
		defer o.b.mu.Unlock()
		defer o.b.applyPolicy()
		return o.b.db.Commit(o.b.policies.Put(onlyRow, p))
	})
}

// ChangePassphrase saves the vault under a new passphrase, at the given scrypt cost.
func (o Operator) ChangePassphrase(passphrase keys.Secret, cost int) error {
	if err := keys.CheckNewPassphrase(passphrase); err != nil {
		return err
	}
	return o.act(deed{action: "change_passphrase"}, func() error { return o.b.opts.Vault.Save(o.b.opts.Home.Vault(), passphrase, cost) })
}
