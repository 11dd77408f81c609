package state

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Table is a typed set of rows, safe for concurrent use. A row's JSON is a
// stored format: tag its fields, and never change their meaning. Readers share
// the slices and maps inside a row, so treat those as read-only. A caller that
// reads, changes and puts a row needs a lock of its own around that.
type Table[T any] struct {
	name string

	mu    sync.RWMutex
	rows  map[string]T
	order []string // ids, oldest first; elements are never overwritten, so a copy of the header is a snapshot
}

// File names on Linux, which rows may hold, need not be UTF-8.
var rowOptions = jsontext.AllowInvalidUTF8(true)

// OpenTable decodes the named table. Call it once for each name.
func OpenTable[T any](db *DB, name string) (*Table[T], error) {
	db.mu.Lock()
	stored := db.unclaimed[name]
	delete(db.unclaimed, name)
	db.mu.Unlock()
	t := &Table[T]{name: name, rows: make(map[string]T, len(stored))}
	for _, s := range stored {
		var row T
		if err := json.Unmarshal(s.json, &row, rowOptions); err != nil {
			// The decoder's error would quote the row.
			return nil, fmt.Errorf("a row of the state's table %s has a form that this release does not know; upgrade glados-agent", name)
		}
		t.rows[s.id] = row
		t.order = append(t.order, s.id)
	}
	return t, nil
}

// Get returns the row with that id.
func (t *Table[T]) Get(id string) (T, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	row, ok := t.rows[id]
	return row, ok
}

// Len is the number of rows.
func (t *Table[T]) Len() int { return len(t.ids()) }

func (t *Table[T]) ids() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.order
}

// All yields the rows in the order of their first Put. The loop may commit.
func (t *Table[T]) All() iter.Seq[T] { return t.walk(slices.All(t.ids())) }

// Newest is All in reverse.
func (t *Table[T]) Newest() iter.Seq[T] { return t.walk(slices.Backward(t.ids())) }

func (t *Table[T]) walk(ids iter.Seq2[int, string]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, id := range ids {
			if row, ok := t.Get(id); ok && !yield(row) {
				return
			}
		}
	}
}

// Put is the change that stores row under id. Pass it to DB.Commit.
func (t *Table[T]) Put(id string, row T) Change {
	data, err := json.Marshal(row, rowOptions)
	return Change{key: key{t.name, id}, json: data, err: err, apply: func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if _, ok := t.rows[id]; !ok {
			t.order = append(t.order, id)
		}
		t.rows[id] = row
	}}
}

// Delete is the change that removes the row with that id. Pass it to DB.Commit.
func (t *Table[T]) Delete(id string) Change {
	return Change{key: key{t.name, id}, apply: func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.rows, id)
		if i := slices.Index(t.order, id); i >= 0 {
			t.order = slices.Concat(t.order[:i], t.order[i+1:])
		}
	}}
}
