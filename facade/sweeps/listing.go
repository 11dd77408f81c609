package sweeps

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"glados-agent/internal/glados"
)

// version counts the changes that this home has made to a back end's experiments.
type version uint64

// listing is a back end's experiments as they were last seen. The zero value is empty.
type listing struct {
	mu        sync.Mutex
	rows      map[string]glados.Experiment
	order     []string // the ids of rows, or nil until they are next asked for
	latest    version
	changedAt map[string]version
	complete  bool    // rows once held the whole listing
	listedAt  version // when that was last asked for
}

func (l *listing) version() version {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest
}

// invalidate notes that the experiment has just been changed.
func (l *listing) invalidate(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changedAt == nil {
		l.changedAt = map[string]version{}
	}
	l.latest++
	l.changedAt[id] = l.latest
}

// update stores the rows of a reply that was asked for at that version, in place of all others if they are complete.
// It returns the rows that have not been changed since, and whether they held any news.
func (l *listing) update(rows []glados.Experiment, asked version, complete bool) (fresh []glados.Experiment, changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rows == nil {
		l.rows = map[string]glados.Experiment{}
	}
	if fresh = rows; asked != l.latest {
		fresh = slices.DeleteFunc(slices.Clone(rows), func(row glados.Experiment) bool { return l.changedAt[row.ID] > asked })
	}
	for _, row := range fresh {
		if was := l.rows[row.ID]; !sameRow(was, row) {
			if was.ID == "" || was.Status != row.Status || was.StartedOn != row.StartedOn {
				l.order = nil
			}
			l.rows[row.ID], changed = row, true
		}
	}
	if complete && (!l.complete || len(l.rows) != len(fresh)) {
		listed := make(map[string]bool, len(fresh))
		for _, row := range fresh {
			listed[row.ID] = true
		}
		maps.DeleteFunc(l.rows, func(id string, _ glados.Experiment) bool { return !listed[id] && l.changedAt[id] <= asked })
		l.order, changed = nil, true
	}
	if complete {
		l.complete, l.listedAt = true, max(l.listedAt, asked)
	}
	return fresh, changed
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

// stale reports whether the whole listing has not been seen since the last change.
func (l *listing) stale() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.complete || l.listedAt < l.latest
}

// newestFirst lists the rows' ids: those not started yet, then by their start. Do not change the result.
func (l *listing) newestFirst() (ids []string, complete bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.order != nil {
		return l.order, l.complete
	}
	for _, row := range slices.SortedFunc(maps.Values(l.rows), newerFirst) {
		l.order = append(l.order, row.ID)
	}
	return l.order, l.complete
}

func newerFirst(x, y glados.Experiment) int {
	started := func(e glados.Experiment) int64 {
		if e.StartedOn == 0 && !e.Status.Ended() {
			return math.MaxInt64
		}
		return e.StartedOn
	}
	return cmp.Or(cmp.Compare(started(y), started(x)), cmp.Compare(y.ID, x.ID))
}
