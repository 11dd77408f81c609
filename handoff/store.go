package handoff

import (
	"errors"
	"iter"
	"slices"
	"sync"

	"glados-agent/internal/state"
)

// Errors of a Store.
var (
	ErrGone       = errors.New("that artifact no longer exists")
	ErrIncomplete = errors.New("that artifact has not arrived whole")
	ErrDecided    = errors.New("that artifact has already been decided")
)

// Store holds the artifacts of a home.
type Store struct {
	db     *state.DB
	blobs  *state.Blobs
	rows   state.Table[Artifact]
	index  *index
	notify func()

	mu sync.Mutex // held while a row is read, changed and put
}

// Open loads the artifacts. It calls changed after each change to one.
func Open(db *state.DB, blobs *state.Blobs, changed func()) (*Store, error) {
	s := &Store{db: db, blobs: blobs, notify: changed}
	err := s.rows.Open(db, "artifacts")
	if err != nil {
		return nil, err
	}
	s.index = newIndex(s.rows.All())
	if db.Damage() == nil {
		err = s.removeOrphans()
	}
	return s, err
}

// removeOrphans deletes the files that no artifact needs, such as a draft that a crash left.
func (s *Store) removeOrphans() error {
	needed := map[string]bool{}
	for a := range s.All() {
		for _, id := range a.files() {
			needed[id] = true
		}
	}
	return s.blobs.RemoveOrphans(func(id string) bool { return needed[id] })
}

// Get returns one artifact.
func (s *Store) Get(id string) (Artifact, bool) { return s.rows.Get(id) }

// All yields the artifacts, oldest first.
func (s *Store) All() iter.Seq[Artifact] { return s.rows.All() }

// Add stores a new artifact that has no content yet.
func (s *Store) Add(a Artifact) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.save(s.db.Commit, revision{after: a})
}

// Remove deletes artifacts with their content and releases.
func (s *Store) Remove(ids ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var removals []revision
	for _, id := range ids {
		if a, ok := s.rows.Get(id); ok {
			removals = append(removals, revision{before: a})
		}
	}
	return s.save(s.db.Commit, removals...)
}

// update applies edit to the artifact, and commits that together with any further changes.
func (s *Store) update(id string, edit func(*Artifact) error, further ...state.Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	a, ok := s.rows.Get(id)
	if !ok {
		return ErrGone
	}
	r := revise(a)
	if err := edit(&r.after); err != nil {
		return err
	}
	return s.save(func(changes ...state.Change) error { return s.db.Commit(append(changes, further...)...) }, r)
}

// revision is a change to one artifact. before is zero for a new one, and after for a removed one.
type revision struct{ before, after Artifact }

// revise gives a revision whose after can be edited.
func revise(a Artifact) revision {
	r := revision{a, a}
	r.after.Releases = slices.Clone(a.Releases)
	return r
}

// save commits the revisions, and then drops the files that are no longer needed. The caller holds s.mu.
func (s *Store) save(commit func(...state.Change) error, revisions ...revision) error {
	var changes []state.Change
	for _, r := range revisions {
		if r.after.ID == "" {
			changes = append(changes, s.rows.Delete(r.before.ID))
		} else {
			changes = append(changes, s.rows.Put(r.after.ID, r.after))
		}
	}
	if err := commit(changes...); err != nil {
		return err
	}
	s.index.update(revisions)
	s.notify()
	for _, r := range revisions {
		for _, file := range r.before.files() {
			s.removeIfUnused(file, r.before)
		}
	}
	return nil
}

// removeIfUnused deletes a file that was made for a, unless an artifact of the same output needs it.
func (s *Store) removeIfUnused(file string, a Artifact) {
	for other := range s.sameOutput(a) {
		if slices.Contains(other.files(), file) {
			return
		}
	}
	s.removeFile(file)
}

// removeFile ignores a failure: the next Open removes what is left.
func (s *Store) removeFile(id string) { _ = s.blobs.Remove(id) }
