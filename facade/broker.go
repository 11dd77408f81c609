// Package facade is the broker between agents and the operator. It hands out
// two handles: Agents, for the transports, and Operator, for the console alone.
//
// To follow a tool call, start at call.go.
package facade

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/handoff"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/engine"
	"glados-agent/internal/home"
	"glados-agent/internal/home/inbox"
	"glados-agent/internal/state"
	"glados-agent/keys"
)

// Options sets up a Broker. The caller holds the home's lock.
type Options struct {
	Home  home.Dir
	Vault *keys.Vault
	// Local uses the embedded engine even while logged in to a server.
	Local bool
	// Now is the clock, if not time.Now.
	Now func() time.Time
	// Disk stands under the audit log, if not the real one.
	Disk audit.Disk
}

// Broker owns a home while it is open.
type Broker struct {
	opts Options
	now  func() time.Time

	log       *audit.Log
	foundHead audit.Head // the log's end when it was opened
	db        *state.DB
	integrity integrity
	artifacts *handoff.Store
	bundles   *bundle.Store
	engine    *engine.Engine
	tables

	backend  atomic.Pointer[backend]
	rules    atomic.Pointer[rules]
	refusals *refusals
	live     *live

	serverCalls, trials *policy.Window

	// mu is held while rows of tables are read, changed and put; never across a
	// request. Take it after a turn, and before the locks of the stores and of live.
	mu sync.Mutex
	// journalTurn admits one submit, start or settlement at a time.
	journalTurn turn
	// artifactTurn admits one new artifact at a time, until its transfer has begun.
	artifactTurn turn

	changes  chan struct{} // for the console
	progress chan struct{} // for follow
	relogin  chan struct{} // for watchServer

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	workMu  sync.RWMutex
	work    sync.WaitGroup
	closers []io.Closer
}

// tables is the broker's own part of the state.
type tables struct {
	agents      *state.Table[agent]
	approvals   *state.Table[approval]
	epochs      *state.Table[string]
	journal     *state.Table[entry]
	logins      *state.Table[login]
	policies    *state.Table[policy.Policy]
	receipts    *state.Table[receipt]
	retired     *state.Table[[]string]
	submissions *state.Table[Submission]
	uploads     *state.Table[upload]
}

// onlyRow is the id in a table that has at most one row.
const onlyRow = "current"

// Open loads the home. Nothing runs until Start.
func Open(opts Options) (*Broker, error) {
	b := &Broker{
		opts: opts, now: opts.Now, live: newLive(),
		serverCalls: policy.NewWindow(time.Hour), trials: policy.NewWindow(day),
		journalTurn: newTurn(), artifactTurn: newTurn(),
		changes: make(chan struct{}, 1), progress: make(chan struct{}, 1), relogin: make(chan struct{}, 1),
	}
	if b.now == nil {
		b.now = time.Now
	}
	b.ctx, b.stop = context.WithCancel(context.Background())
	for _, step := range []func() error{b.openState, b.openTables, b.openStores, b.openBackend} {
		if err := step(); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	b.applyPolicy()
	b.countSubmissions()
	return b, nil
}

func (b *Broker) openState() (err error) {
	if b.db, err = state.Open(b.opts.Home.State(), b.opts.Vault); err != nil {
		return err
	}
	b.closers = append(b.closers, b.db)
	b.log, err = audit.Open(string(b.opts.Home), b.opts.Vault.AuditKey(), audit.Options{Generation: b.generation, OnChange: b.changed, Disk: b.opts.Disk})
	if err != nil {
		return err
	}
	b.foundHead, b.refusals = b.log.Head(), newRefusals(b.log)
	b.closers = append(b.closers, b.log, b.refusals)
	return b.checkIntegrity()
}

func (b *Broker) openTables() error {
	return errors.Join(
		openTable(b.db, "agents", &b.agents), openTable(b.db, "approvals", &b.approvals),
		openTable(b.db, "journal", &b.journal), openTable(b.db, "logins", &b.logins),
		openTable(b.db, "policies", &b.policies), openTable(b.db, "submissions", &b.submissions),
		openTable(b.db, "receipts", &b.receipts), openTable(b.db, "uploads", &b.uploads),
		openTable(b.db, "epochs", &b.epochs), openTable(b.db, "retired", &b.retired))
}

func openTable[T any](db *state.DB, name string, table **state.Table[T]) (err error) {
	*table, err = state.OpenTable[T](db, name)
	return err
}

func (b *Broker) openStores() error {
	blobs, err := state.OpenBlobs(b.opts.Home.Sealed(), "artifacts", b.opts.Vault)
	if err != nil {
		return err
	}
	if b.artifacts, err = handoff.Open(b.db, blobs, b.changed); err != nil {
		return err
	}
	if blobs, err = state.OpenBlobs(b.opts.Home.Sealed(), "bundles", b.opts.Vault); err != nil {
		return err
	}
	if b.bundles, err = bundle.Open(b.db, blobs, b.changed); err != nil {
		return err
	}
	b.closers = append(b.closers, b.bundles)
	b.engine, err = engine.Open(engine.Config{
		Home: b.opts.Home, Vault: b.opts.Vault, DB: b.db, Access: b.trialAccess, OnChange: func() { poke(b.progress) },
	})
	if err != nil {
		return err
	}
	b.closers = append(b.closers, b.engine)
	return nil
}

// Start takes up what the last run left, and begins to watch the inbox and the server.
func (b *Broker) Start() error {
	if err := b.publishSources(); err != nil {
		return err
	}
	watch, err := inbox.Watch(b.opts.Home, b.propose)
	if err != nil {
		return err
	}
	b.closers = append(b.closers, watch)
	b.background(b.watchServer)
	b.resume()
	return nil
}

func (b *Broker) resume() {
	if b.damaged() {
		return
	}
	b.engine.Resume()
	b.background(b.inspectPending)
	b.background(func() { b.settleAll(b.ctx, b.backend.Load()) })
}

// Close stops all work, leaving it to be resumed, and releases the home's files.
func (b *Broker) Close() error {
	b.workMu.Lock()
	b.stop()
	b.workMu.Unlock()
	b.work.Wait()
	var err error
	for _, c := range slices.Backward(b.closers) {
		err = errors.Join(err, c.Close())
	}
	b.closers = nil
	return err
}
