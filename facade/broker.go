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
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/contain"
	"glados-agent/internal/engine"
	"glados-agent/internal/home"
	"glados-agent/internal/inbox"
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
	artifacts *handoff.Store
	bundles   *bundle.Store
	engine    *engine.Engine
	tables

	backend  atomic.Pointer[backend]
	rules    atomic.Pointer[rules]
	refusals *refusals
	live     *live

	serverCalls, trials *policy.Window

	// mu is held while rows of tables are read, changed and put; never across a request.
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
	b.log, err = audit.Open(string(b.opts.Home), b.opts.Vault.AuditKey(), audit.Options{Generation: b.db.Generation, OnChange: b.changed, Disk: b.opts.Disk})
	if err != nil {
		return err
	}
	b.foundHead, b.refusals = b.log.Head(), newRefusals(b.log)
	b.closers = append(b.closers, b.log, b.refusals)
	b.checkIntegrity()
	return nil
}

func (b *Broker) openTables() error {
	return errors.Join(
		openTable(b.db, "agents", &b.agents), openTable(b.db, "approvals", &b.approvals),
		openTable(b.db, "journal", &b.journal), openTable(b.db, "logins", &b.logins),
		openTable(b.db, "policies", &b.policies), openTable(b.db, "submissions", &b.submissions),
		openTable(b.db, "receipts", &b.receipts), openTable(b.db, "uploads", &b.uploads),
		openTable(b.db, "epochs", &b.epochs))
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

// enter counts work that Close must wait for, unless Close has begun. End it with b.work.Done.
func (b *Broker) enter() bool {
	b.workMu.RLock()
	defer b.workMu.RUnlock()
	if b.ctx.Err() != nil {
		return false
	}
	b.work.Add(1)
	return true
}

// background runs work that outlives its caller, and reports whether it began.
func (b *Broker) background(work func()) bool {
	if !b.enter() {
		return false
	}
	go func() {
		defer b.work.Done()
		if err := contain.Run(func() error { work(); return nil }); err != nil {
			b.log.Note(audit.Record{Agent: brokerName, Action: "background_work", Result: audit.Failure, Error: string(tools.Internal), Detail: err.Error()})
		}
	}()
	return true
}

// changed tells the console that what it shows may be stale.
func (b *Broker) changed() { poke(b.changes) }

func poke(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// turn is a lock that a caller can give up waiting for.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

// take returns the function that ends the turn, which may be called more than once.
func (t turn) take(ctx context.Context) (end func(), err error) {
	select {
	case t <- struct{}{}:
		return sync.OnceFunc(func() { <-t }), nil
	case <-ctx.Done():
		return nil, errBusy
	}
}
