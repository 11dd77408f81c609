package facade

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"sync"

	"glados-agent/internal/glados"
	"glados-agent/internal/server"
)

// ServerKind is one of the three back ends.
type ServerKind string

// The back ends.
const (
	Embedded ServerKind = "embedded"
	Stock    ServerKind = "stock"
	Extended ServerKind = "glados-agent"
)

// localScope is the embedded engine's scope.
const localScope = "local"

// backend is the server in use, and what was last heard from it.
type backend struct {
	client *glados.Client
	// scope names the server and account. Every id belongs to one.
	scope      string
	url        string
	account    glados.User
	uploadTurn turn
	changed    func()

	mu      sync.Mutex
	health  glados.Health
	trouble error // of the last request, if it lay with the server or the login
	rows    map[string]glados.Experiment
	order   []string // the ids of rows, or nil until they are next asked for
	stale   []string // ids whose rows are known to be out of date
	hasAll  bool     // rows once held the whole listing
}

func (b *Broker) newBackend(client *glados.Client, scope string, health glados.Health) *backend {
	return &backend{client: client, scope: scope, health: health, uploadTurn: newTurn(), changed: b.changed, rows: map[string]glados.Experiment{}}
}

func (b *Broker) localBackend() *backend {
	return b.newBackend(glados.InMemory(server.Local(b.engine)), localScope, glados.Health{Protocol: 1})
}

func (be *backend) local() bool { return be.scope == localScope }

func (be *backend) stock() bool { return be.lastHealth().Stock() }

func (be *backend) kind() ServerKind {
	switch {
	case be.local():
		return Embedded
	case be.stock():
		return Stock
	}
	return Extended
}

func (be *backend) lastHealth() glados.Health {
	be.mu.Lock()
	defer be.mu.Unlock()
	return be.health
}

func (be *backend) setHealth(health glados.Health) {
	be.mu.Lock()
	defer be.mu.Unlock()
	if be.health != health {
		be.health = health
		be.changed()
	}
}

// heard notes for the console what a request's error says of the server, and returns that error.
func (be *backend) heard(err error) error {
	if be.local() || errors.Is(err, context.Canceled) {
		return err
	}
	be.mu.Lock()
	defer be.mu.Unlock()
	was := be.trouble
	switch problem, _ := errors.AsType[glados.Problem](err); problem {
	case glados.ErrDegraded:
		be.health.Degraded = true
		be.changed()
	case glados.ErrBadToken, glados.ErrUnverified, glados.ErrRateLimited, glados.ErrUnavailable, glados.ErrUnknown:
		be.trouble = err
	case "":
		be.trouble = nil
	}
	if was != nil || be.trouble != nil {
		be.changed()
	}
	return err
}

func (be *backend) lastTrouble() error {
	be.mu.Lock()
	defer be.mu.Unlock()
	return be.trouble
}

// remember stores rows, in place of all others if they are complete, and reports whether that changed anything.
func (be *backend) remember(rows []glados.Experiment, complete bool) (changed bool) {
	be.mu.Lock()
	defer be.mu.Unlock()
	old := be.rows
	if complete {
		changed = !be.hasAll || len(old) != len(rows)
		be.rows, be.order, be.hasAll = make(map[string]glados.Experiment, len(rows)), nil, true
	}
	for _, row := range rows {
		changed = changed || !reflect.DeepEqual(old[row.ID], row)
		if was := old[row.ID]; was.ID == "" || was.Status != row.Status || was.StartedOn != row.StartedOn {
			be.order = nil
		}
		be.rows[row.ID] = row
	}
	return changed
}

func (be *backend) forget(id string) {
	be.mu.Lock()
	defer be.mu.Unlock()
	delete(be.rows, id)
	be.order = nil
}

func (be *backend) row(id string) glados.Experiment {
	be.mu.Lock()
	defer be.mu.Unlock()
	return be.rows[id]
}

// newestFirst lists the rows' ids: those not started yet, then by their start. Do not change the result.
func (be *backend) newestFirst() []string {
	be.mu.Lock()
	defer be.mu.Unlock()
	if be.order != nil {
		return be.order
	}
	started := func(e glados.Experiment) int64 {
		if e.Status == glados.Created {
			return math.MaxInt64
		}
		return e.StartedOn
	}
	for _, row := range slices.SortedFunc(maps.Values(be.rows), func(x, y glados.Experiment) int {
		return cmp.Or(cmp.Compare(started(y), started(x)), cmp.Compare(y.ID, x.ID))
	}) {
		be.order = append(be.order, row.ID)
	}
	return be.order
}

func (be *backend) listed() bool {
	be.mu.Lock()
	defer be.mu.Unlock()
	return be.hasAll
}

// markStale asks the console's follower to look at the experiment again.
func (be *backend) markStale(id string) {
	be.mu.Lock()
	defer be.mu.Unlock()
	if be.hasAll && !slices.Contains(be.stale, id) {
		be.stale = append(be.stale, id)
	}
}

func (be *backend) takeStale() (ids []string) {
	be.mu.Lock()
	defer be.mu.Unlock()
	ids, be.stale = be.stale, nil
	return ids
}
