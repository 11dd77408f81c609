// Package engine runs experiments on this machine or on Slurm, as GLADOS would: it is the
// glados.Backend in use when the operator is not logged in.
//
// An experimentRow is a row of the state database. What its trials produce is
// sealed into a spool as each one ends, and the results, log and archive are
// put together from that spool when they are asked for.
package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"glados-agent/internal/durable"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/glados"
	"glados-agent/internal/home"
	"glados-agent/internal/state"
	"glados-agent/keys"
)

// Config is what an Engine needs. The engine holds no lock when it calls the functions.
type Config struct {
	Home     home.Dir
	Vault    *keys.Vault
	DB       *state.DB
	Workers  int                                       // trials at a time; 0 is one for each core
	Limits   sandbox.Limits                            // of each trial; zero is sandbox.DefaultLimits
	Access   func(experimentID string) (Access, error) // asked when a run starts or resumes; an error pauses it; may be nil
	OnChange func()                                    // called after every change and trial; must not block; may be nil
}

// Engine keeps programs and experiments, and runs them. As a glados.Backend it gives
// what an agent may see; Progress, Wait and Follow give the operator's live view.
type Engine struct {
	config       Config
	experiments  state.Table[experimentRow]
	files        state.Table[file]
	programs     *state.Blobs
	spools       spools
	pool         *pool
	cluster      *cluster
	interpreters interpreters
	ctx          context.Context // done at Close
	stop         context.CancelFunc
	active       sync.WaitGroup

	maxRunning atomic.Int64 // see SetMaxRunning

	write     sync.Mutex // held to read, change and commit a row, and to launch a run
	lastStart int64      // no two runs start in the same millisecond, so that they have an order

	mu    sync.Mutex // guards what follows; never held during I/O
	runs  map[string]*run
	ended chan struct{} // closed and replaced whenever an experiment ends or goes
	tail  endedTail
}

// Open loads the experiments, and clears away what none of them needs. It runs nothing: see Resume.
func Open(c Config) (*Engine, error) {
	if c.Limits == (sandbox.Limits{}) {
		c.Limits = sandbox.DefaultLimits()
	}
	e := &Engine{
		config: c,
		spools: spools{filepath.Join(c.Home.Sealed(), "outputs"), c.Vault.Box("engine spool v1")},
		pool:   newPool(c.Workers, string(c.Home)),
		runs:   map[string]*run{},
		ended:  make(chan struct{}),
	}
	if err := e.load(); err != nil {
		return nil, fmt.Errorf("opening the engine: %w", err)
	}
	e.ctx, e.stop = context.WithCancel(context.Background())
	return e, nil
}

func (e *Engine) load() (err error) {
	c := e.config
	if err := errors.Join(e.experiments.Open(c.DB, "engine_experiments"), e.files.Open(c.DB, "engine_files")); err != nil {
		return err
	}
	if e.programs, err = state.OpenBlobs(c.Home.Sealed(), "programs", c.Vault); err != nil {
		return err
	}
	if e.cluster, err = openCluster(slurmFolder(c.Home), c.Vault, e.changed); err != nil {
		return err
	}
	err = errors.Join(wipeWork(c.Home), os.MkdirAll(e.spools.dir, 0o700), durable.SyncDir(c.Home.Sealed()))
	if err == nil && c.DB.Damage() == nil {
		e.removeUnused()
	}
	return err
}

// Resume goes on with the runs that a quit or a crash interrupted. It does
// nothing while the state is damaged, so call it again after a repair.
func (e *Engine) Resume() {
	if e.config.DB.Damage() != nil {
		return
	}
	e.write.Lock()
	defer e.write.Unlock()
	if e.ctx.Err() == nil {
		e.serveCluster()
	}
	for row := range e.experiments.All() {
		if row.Status == glados.Running && e.live(row.ID) == nil && e.ctx.Err() == nil {
			e.resume(row)
		}
	}
}

// SetWorkers changes how many trials run at a time; 0 is one for each core.
// Trials that have begun are left to finish.
func (e *Engine) SetWorkers(n int) { e.pool.resize(n) }

// Traits is the same for every Engine.
func (*Engine) Traits() glados.Traits { return glados.Traits{Edits: true, Waits: true, Strict: true} }

// Close stops every trial on this machine and wipes the work folders. Batch jobs go on. The next Resume goes on from there.
func (e *Engine) Close() error {
	e.write.Lock()
	e.stop()
	e.write.Unlock()
	e.active.Wait()
	return wipeWork(e.config.Home)
}

func (e *Engine) live(id string) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.runs[id]
}

func (e *Engine) changed() {
	if e.config.OnChange != nil {
		e.config.OnChange()
	}
}

// nextEnd returns a channel that is closed when any experiment next ends, is cancelled or goes.
func (e *Engine) nextEnd() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.ended
}

func (e *Engine) announceEnd() {
	e.mu.Lock()
	defer e.mu.Unlock()
	close(e.ended)
	e.ended = make(chan struct{})
}

// mutate runs change under the write lock, unless nothing could be saved.
func (e *Engine) mutate(change func() error) error {
	defer e.changed()
	e.write.Lock()
	defer e.write.Unlock()
	if e.ctx.Err() != nil {
		return fmt.Errorf("%w: the engine is closed", glados.ErrUnavailable)
	}
	if e.config.DB.Damage() != nil {
		return fmt.Errorf("%w: %w", glados.ErrUnavailable, state.ErrDamaged)
	}
	return change()
}

func (e *Engine) commit(change state.Change) error {
	return unavailable(e.config.DB.Commit(change))
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", glados.ErrUnavailable, err)
}
