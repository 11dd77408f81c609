package state

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"
)

// Table is a typed set of rows, safe for concurrent use. A row's JSON is a
// stored format: tag its fields, and never change their meaning. Readers share
// the slices and maps inside a row, so treat those as read-only. A caller that
// reads, changes and puts a row needs a lock of its own around that.
type Table[T any] struct {
	name string

	mu    sync.RWMutex
	rows  map[string]*slot[T]
	order []*slot[T] // oldest first; elements are never overwritten, so a copy of the header is a snapshot
	ids   []string   // newest first; nil until they are next asked for
}

// slot is a row's place in the order. A deleted one stays there until half of them are.
type slot[T any] struct {
	id      string
	row     T
	deleted bool
}

// File names on Linux, which rows may hold, need not be UTF-8.
var rowOptions = jsontext.AllowInvalidUTF8(true)

// Open decodes the named table. Call it once for each name, before any other method.
func (t *Table[T]) Open(db *DB, name string) error {
	db.mu.Lock()
	stored := db.unclaimed[name]
	delete(db.unclaimed, name)
	db.mu.Unlock()
	t.name, t.rows = name, make(map[string]*slot[T], len(stored))
	var decoding errgroup.Group
	for batch := range slices.Chunk(stored, batchSize) {
		slots := make([]slot[T], len(batch))
		for i, s := range batch {
			slots[i].id = s.id
			t.rows[s.id], t.order = &slots[i], append(t.order, &slots[i])
		}
		decoding.Go(func() error {
			for i, s := range batch {
				if json.Unmarshal(s.json, &slots[i].row, rowOptions) != nil {
					// The decoder's error would quote the row.
					return fmt.Errorf("a row of the state's table %s has a form that this release does not know; upgrade glados-agent", name)
				}
			}
			return nil
		})
	}
	return decoding.Wait()
}

// Get returns the row with that id.
func (t *Table[T]) Get(id string) (row T, ok bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if s, ok := t.rows[id]; ok {
		return s.row, true
	}
	return row, false
}

// Len is the number of rows.
func (t *Table[T]) Len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.rows)
}

// IDs lists the ids, newest first. It is cheap while no row is added or deleted. Do not change the result.
func (t *Table[T]) IDs() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ids == nil {
		for _, s := range slices.Backward(t.order) {
			if !s.deleted {
				t.ids = append(t.ids, s.id)
			}
		}
	}
	return t.ids
}

func (t *Table[T]) slots() []*slot[T] {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.order
}

// All yields the rows in the order of their first Put. The loop may commit.
func (t *Table[T]) All() iter.Seq[T] { return t.walk(slices.All(t.slots())) }

// Newest is All in reverse.
func (t *Table[T]) Newest() iter.Seq[T] { return t.walk(slices.Backward(t.slots())) }

func (t *Table[T]) walk(slots iter.Seq2[int, *slot[T]]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, s := range slots {
			t.mu.RLock()
			now := *s
			t.mu.RUnlock()
			if !now.deleted && !yield(now.row) {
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
		if t.rows[id] == nil {
			t.rows[id], t.ids = &slot[T]{id: id}, nil
			t.order = append(t.order, t.rows[id])
		}
		t.rows[id].row = row
	}}
}

// Delete is the change that removes the row with that id. Pass it to DB.Commit.
func (t *Table[T]) Delete(id string) Change {
	return Change{key: key{t.name, id}, apply: func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if s, ok := t.rows[id]; ok {
			*s, t.ids = slot[T]{deleted: true}, nil
			delete(t.rows, id)
		}
		if len(t.order) > 2*len(t.rows) {
			t.order = slices.DeleteFunc(slices.Clone(t.order), func(s *slot[T]) bool { return s.deleted })
		}
	}}
}
