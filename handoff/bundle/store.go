package bundle

import (
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"glados-agent/internal/state"
)

// Store holds the staged bundles. It is safe for concurrent use.
type Store struct {
	db      *state.DB
	table   state.Table[Bundle]
	blobs   *state.Blobs
	changed func()
	watch   *watcher

	mu       sync.Mutex // serialises changes; readers take no lock
	list     atomic.Pointer[[]Bundle]
	diverged sync.Map // the ids whose source no longer matches
}

// Open loads the bundles and starts to watch their sources. The blobs are the
// store's alone. changed is called, from any goroutine, whenever List or SourceChanged has a new answer.
func Open(db *state.DB, blobs *state.Blobs, changed func()) (*Store, error) {
	s := &Store{db: db, blobs: blobs, changed: changed}
	err := s.table.Open(db, "bundles")
	if err != nil {
		return nil, err
	}
	s.publish("")
	if db.Damage() == nil {
		if err := blobs.RemoveOrphans(func(id string) bool {
			return slices.ContainsFunc(s.List(), func(b Bundle) bool { return b.Blob == id })
		}); err != nil {
			return nil, fmt.Errorf("clearing unused bundles: %w", err)
		}
	}
	if s.watch, err = startWatcher(s); err != nil {
		return nil, fmt.Errorf("watching the bundles' sources: %w", err)
	}
	return s, nil
}

// publish shows readers the table, after a change to the bundle with that id.
func (s *Store) publish(id string) {
	s.list.Store(new(slices.Clip(slices.Collect(s.table.All()))))
	s.diverged.Delete(id)
}

// List returns the bundles, oldest first. The slice is shared: do not change it.
func (s *Store) List() []Bundle { return *s.list.Load() }

// Get returns the bundle with that id.
func (s *Store) Get(id string) (Bundle, bool) { return s.table.Get(id) }

// SourceChanged reports whether staging the source again would give another bundle, or fail.
func (s *Store) SourceChanged(id string) bool {
	_, changed := s.diverged.Load(id)
	return changed
}

// setDiverged records the outcome of a check of b, unless b was replaced during it.
func (s *Store) setDiverged(b Bundle, diverged bool) {
	s.mu.Lock()
	current, _ := s.Get(b.ID)
	news := current.Blob == b.Blob && diverged != s.SourceChanged(b.ID)
	if news && diverged {
		s.diverged.Store(b.ID, true)
	} else if news {
		s.diverged.Delete(b.ID)
	}
	s.mu.Unlock()
	if news {
		s.changed()
	}
}

// Zip opens the sealed zip of a bundle or a draft.
func (s *Store) Zip(b Bundle) (*state.Blob, error) { return s.blobs.Open(b.Blob) }

// Remove deletes a bundle and its zip. An unknown id is fs.ErrNotExist.
func (s *Store) Remove(id string) error {
	if err := s.remove(id); err != nil {
		return fmt.Errorf("removing the bundle: %w", err)
	}
	s.watch.recheck(id)
	s.changed()
	return nil
}

func (s *Store) remove(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, ok := s.Get(id)
	if !ok {
		return fs.ErrNotExist
	}
	if err := s.db.Commit(s.table.Delete(id)); err != nil {
		return err
	}
	s.publish(id)
	s.dropBlob(b)
	return nil
}

// Close stops the watch.
func (s *Store) Close() error { return s.watch.close() }
