package facade

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"glados-agent/internal/glados"
)

// listing is a server's experiments as they were last seen, for the console.
type listing struct {
	mu     sync.Mutex
	rows   map[string]glados.Experiment
	order  []string        // the ids of rows, or nil until they are next asked for
	stale  map[string]bool // ids whose rows are known to be out of date
	hasAll bool            // rows once held the whole listing
}

func newListing() *listing {
	return &listing{rows: map[string]glados.Experiment{}, stale: map[string]bool{}}
}

// remember stores rows, in place of all others if they are complete, and reports whether that changed anything.
func (l *listing) remember(rows []glados.Experiment, complete bool) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, row := range rows {
		if was := l.rows[row.ID]; !sameRow(was, row) {
			if was.ID == "" || was.Status != row.Status || was.StartedOn != row.StartedOn {
				l.order = nil
			}
			l.rows[row.ID], changed = row, true
		}
	}
	if complete && (!l.hasAll || len(l.rows) != len(rows)) {
		l.rows, l.order, l.hasAll, changed = make(map[string]glados.Experiment, len(rows)), nil, true, true
		for _, row := range rows {
			l.rows[row.ID] = row
		}
	}
	return changed
}

func sameRow(x, y glados.Experiment) bool {
	return x.ID == y.ID && x.Name == y.Name && x.Status == y.Status && x.StartedOn == y.StartedOn &&
		x.Current == y.Current && x.Total == y.Total && slices.Equal(x.Tags, y.Tags) && slices.Equal(x.Dropped, y.Dropped)
}

func (l *listing) forget(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.rows, id)
	l.order = nil
}

func (l *listing) row(id string) glados.Experiment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rows[id]
}

// newestFirst lists the rows' ids: those not started yet, then by their start. Do not change the result.
func (l *listing) newestFirst() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.order != nil {
		return l.order
	}
	started := func(e glados.Experiment) int64 {
		if e.StartedOn == 0 && !e.Status.Ended() {
			return math.MaxInt64
		}
		return e.StartedOn
	}
	for _, row := range slices.SortedFunc(maps.Values(l.rows), func(x, y glados.Experiment) int {
		return cmp.Or(cmp.Compare(started(y), started(x)), cmp.Compare(y.ID, x.ID))
	}) {
		l.order = append(l.order, row.ID)
	}
	return l.order
}

func (l *listing) listed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hasAll
}

// markStale asks the console's follower to look at the experiment again.
func (l *listing) markStale(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hasAll {
		l.stale[id] = true
	}
}

func (l *listing) takeStale() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer clear(l.stale)
	return slices.Collect(maps.Keys(l.stale))
}
