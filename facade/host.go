package facade

import (
	"context"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/handoff"
	"glados-agent/internal/home"
	"glados-agent/internal/state"
	"glados-agent/keys"
)

// Host is all that a module gets of the gate.
type Host struct {
	Home  home.Dir
	Vault *keys.Vault
	DB    *state.DB
	Now   func() time.Time

	gate   *Gate
	module string
}

// Policy returns the policy in force.
func (h *Host) Policy() policy.Policy { return h.gate.Rules.Policy() }

// Changed tells the console that what it shows may be stale.
func (h *Host) Changed() { h.gate.changes.Send() }

// Go calls do in the background. Its context ends when the gate closes, which waits for it.
func (h *Host) Go(do func(context.Context)) { h.gate.background(func() { do(h.gate.work.Context()) }) }

// Bind returns a context that also ends when the gate closes.
func (h *Host) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	return h.gate.work.Bind(ctx)
}

// Do has the gate record the action's intent, call do, and record the outcome.
func (h *Host) Do(a Action, do func() error) error { return h.gate.audited(a, do) }

// Change is Do for an action that changes what agents may do. No call is between its
// last check and its commit while do runs, so do must be quick and make no request.
func (h *Host) Change(a Action, do func() error) error { return h.gate.change(a, do) }

// Ask prepares a confirmation, for a request that does not come from the queue.
func (h *Host) Ask(r *Request) *Confirmation { return h.gate.ask(r) }

// DropApprovals withdraws the approvals with that Subject. Call it inside Change or a Request's Commit.
func (h *Host) DropApprovals(subject string) error {
	return h.DB.Commit(h.gate.Calls.approvals.drop(func(a approval) bool { return a.Subject == subject })...)
}

// Hold plans a call that asks for an output. The agent gets an id at once. The output is
// downloaded from the module's Producer when it is final, and then waits for the operator.
func (h *Host) Hold(c *Call, a handoff.Artifact) (Plan[tools.ArtifactRef], error) {
	a.Module = h.module
	return h.gate.Artifacts.holder.plan(c, a)
}

// Holds reports whether an artifact of that origin, of any kind, waits for the operator.
func (h *Host) Holds(scope, id string) bool {
	for a := range h.gate.Artifacts.store.Held() {
		if a.Module == h.module && a.Scope == scope && a.Origin.ID == id {
			return true
		}
	}
	return false
}

// Keep downloads an output for the operator alone, and returns its id for Artifacts.Review.
func (h *Host) Keep(ctx context.Context, a handoff.Artifact) (id string, err error) {
	a.Module = h.module
	return h.gate.Artifacts.keep(ctx, a)
}

// Track shows a transfer in the console until its End.
func (h *Host) Track(id, label string, total int64) *work.Meter {
	return h.gate.transfers.Begin(work.Transfer{ID: id, Label: label, Total: total}, h.gate.changes)
}

// AuditHeads returns the end of the audit log as it was when the gate opened, and as it is now.
func (h *Host) AuditHeads() (atOpen, now audit.Head) { return h.gate.log.headAtOpen, h.gate.log.Head() }

// Damaged reports whether the state failed its integrity check.
func (h *Host) Damaged() bool { return h.gate.integrity.damaged() }

// Distrust has every call refused until the operator repairs the state.
func (h *Host) Distrust(why error) {
	_ = h.gate.exclusively(func() error {
		h.DB.Distrust(why)
		h.gate.integrity.report(h.gate.log)
		return nil
	})
}
