// Package facade is the gate between agents and the operator. It knows agents,
// policy, audit, the queue, consent and artifacts. What agents can do comes from modules.
//
// To follow a tool call, start at dispatch.go.
package facade

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
	"glados-agent/handoff"
	"glados-agent/internal/durable"
	"glados-agent/internal/home"
	"glados-agent/internal/home/inbox"
	"glados-agent/internal/state"
	"glados-agent/keys"
)

// Options sets up a Gate. The caller holds the home's lock.
type Options struct {
	Home  home.Dir
	Vault *keys.Vault
	// Now is the clock, if not time.Now.
	Now func() time.Time
	// Disk stands under the audit log, if not the real one.
	Disk audit.Disk
}

// Gate owns a home while it is open. Transports get Calls and modules get a Host;
// all else is for the operator alone, and is safe for concurrent use.
//
// Methods that take no context and return no error only read memory, and are quick enough to call
// for each frame. Strings in what they return may be outside text: draw them through package visible.
type Gate struct {
	Calls     *Dispatcher
	Agents    *Agents
	Queue     *Queue
	Artifacts *Artifacts
	Rules     *Rules
	Secrets   *Secrets
	Permits   *Permits

	*core
	closers []io.Closer
}

// Catalog lists the tools of a gate that has these modules. They need not be open.
func Catalog(modules ...Module) tools.Catalog {
	var catalog tools.Catalog
	for _, h := range handlers(nil, nil, modules) {
		catalog.Tools = append(catalog.Tools, h.Tool)
	}
	for _, m := range modules {
		catalog.Instructions += m.Instructions()
	}
	return catalog
}

func handlers(r *reports, h *holder, modules []Module) []Handler {
	all := []Handler{Read(getAccess, r.access), Read(listActivity, r.activity)}
	for _, m := range modules {
		for _, handler := range m.Tools() {
			handler.module = m
			all = append(all, handler)
		}
	}
	return append(all, Read(readArtifact, h.read))
}

// Open loads the home, and then the modules. Nothing runs until Start.
func Open(opts Options, modules ...Module) (*Gate, error) {
	g := &Gate{core: &core{Options: opts, modules: modules, work: work.NewGroup(), changes: work.NewSignal()}}
	if g.Now == nil {
		g.Now = time.Now
	}
	for _, step := range []func() error{g.openState, g.openParts, g.openModules} {
		if err := step(); err != nil {
			return nil, errors.Join(err, g.Close())
		}
	}
	return g, nil
}

func (g *Gate) openState() (err error) {
	if g.db, err = state.Open(g.Home.State(), g.Vault); err != nil {
		return err
	}
	g.closers = append(g.closers, g.db)
	g.integrity = &integrity{db: g.db}
	log, err := audit.Open(string(g.Home), g.Vault.AuditKey(), audit.Options{Generation: g.integrity.generation, OnChange: g.changes.Send, Disk: g.Disk})
	if err != nil {
		return err
	}
	g.log = &recorder{log, log.Head(), audit.NewCounter(log)}
	g.closers = append(g.closers, g.log)
	return g.integrity.check(g.log, g.Now())
}

func (g *Gate) openParts() error {
	blobs, err := state.OpenBlobs(g.Home.Sealed(), "artifacts", g.Vault)
	if err != nil {
		return err
	}
	store, err := handoff.Open(g.db, blobs, g.changes.Send)
	if err != nil {
		return err
	}
	g.Rules, g.Secrets = &Rules{core: g.core}, &Secrets{core: g.core}
	g.stored = g.Secrets
	approvals := &approvals{core: g.core, rules: g.Rules}
	g.Agents = &Agents{core: g.core, rules: g.Rules, approvals: approvals, artifacts: store, lastCalls: map[string]LastCall{}, grants: map[string]policy.Grant{}}
	g.Permits = &Permits{core: g.core, agents: g.Agents}
	g.Agents.permits = g.Permits
	holder := &holder{core: g.core, store: store, agents: g.Agents, rules: g.Rules}
	g.Artifacts = &Artifacts{core: g.core, store: store, holder: holder, agents: g.Agents, approvals: approvals}
	g.Queue = &Queue{core: g.core, agents: g.Agents, approvals: approvals, artifacts: g.Artifacts, proposals: &proposals{core: g.core, agents: g.Agents}, repair: g.repair}
	g.Calls = &Dispatcher{core: g.core, agents: g.Agents, rules: g.Rules, approvals: approvals, queue: g.Queue}
	g.Queue.web = &admissions{core: g.core, agents: g.Agents}
	g.Calls.tokens, g.Calls.admissions = &tokenChecker{core: g.core}, g.Queue.web
	err = errors.Join(g.Rules.table.Open(g.db, "policies"), g.Agents.table.Open(g.db, "agents"), g.Secrets.table.Open(g.db, "secrets"),
		approvals.table.Open(g.db, "approvals"), approvals.unreviewed.Open(g.db, "unreviewed"))
	g.Rules.load()
	return err
}

func (g *Gate) openModules() error {
	for _, m := range g.modules {
		if err := m.Open(&Host{Home: g.Home, Vault: g.Vault, DB: g.db, Now: g.Now, gate: g, module: m.Name()}); err != nil {
			return err
		}
		g.closers = append(g.closers, m)
	}
	g.Calls.handlers = map[string]*Handler{}
	for _, h := range handlers(&reports{g.core, g.Agents, g.Rules, g.Calls.approvals, g.Artifacts.store}, g.Artifacts.holder, g.modules) {
		g.Calls.handlers[h.Name] = &h
	}
	return nil
}

// WatchInbox adds the inbox's proposals to the queue, for a gate that will not be started.
func (g *Gate) WatchInbox() error {
	watch, err := inbox.Watch(g.Home, g.Queue.proposals.add)
	if err == nil {
		g.closers = append(g.closers, watch)
	}
	return err
}

// Start takes up what the last run left, and begins to watch the inbox.
func (g *Gate) Start() error {
	if err := g.WatchInbox(); err != nil {
		return err
	}
	if g.integrity.damaged() {
		return nil
	}
	return g.resume()
}

func (g *Gate) resume() (err error) {
	for m := range implementing[Resumer](g.modules) {
		err = errors.Join(err, m.Resume())
	}
	g.Artifacts.holder.resume()
	return err
}

// Close stops all work, leaving it to be resumed, and releases the home's files.
func (g *Gate) Close() (err error) {
	g.work.Close()
	for _, c := range slices.Backward(g.closers) {
		err = errors.Join(err, c.Close())
	}
	g.closers = nil
	return err
}

// Changes receives whenever something that the console shows may have changed.
func (g *Gate) Changes() <-chan struct{} { return g.changes }

// Status is what the console always shows of the gate.
type Status struct {
	// Audit is why the local log cannot be written, or nil.
	Audit error
	// Tampered is what was wrong with the log when it was opened, or nil.
	Tampered error
	Records  uint64
	// Damage is how the state was tampered with, or nil. The queue then has a repair.
	Damage    error
	Preset    policy.Preset
	Transfers []work.Transfer
}

// Status returns the health of the log and the state.
func (g *Gate) Status() Status {
	return Status{
		Audit: g.log.Health(), Tampered: g.log.Found().Tampered, Records: g.log.Head().Seq, Damage: g.integrity.damage(),
		Preset: g.Rules.Policy().Preset, Transfers: g.transfers.List(),
	}
}

// Recent returns the audit log's last n records, oldest first.
func (g *Gate) Recent(n int) []audit.Record { return g.log.Recent(n) }

// VerifyLog checks the audit log's whole chain.
func (g *Gate) VerifyLog(ctx context.Context) (audit.Report, error) {
	return audit.Verify(ctx, string(g.Home), g.Vault.AuditKey())
}

// ChangePassphrase replaces the vault's file with what Vault.Seal made of it under a new passphrase.
func (g *Gate) ChangePassphrase(sealed []byte) error {
	return g.audited(Action{Name: "change_passphrase"}, func() error { return durable.WriteFile(g.Home.Vault(), sealed) })
}
