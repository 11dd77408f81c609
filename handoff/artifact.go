// Package handoff keeps artifacts sealed, and hands an agent only the views
// that the operator has confirmed.
package handoff

import (
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"glados-agent/handoff/view"
	"glados-agent/internal/state"
)

// State is the operator's decision on an artifact.
type State string

// The states. An artifact whose releases were all revoked is Denied.
const (
	Held     State = "held"
	Released State = "released"
	Denied   State = "denied"
	// Kept is an artifact that the operator fetched for themselves.
	Kept State = "kept"
)

// Artifact is one output of an experiment, fetched for one agent.
type Artifact struct {
	ID           string    `json:"id"`
	Agent        string    `json:"agent"` // empty for the operator's own
	Scope        string    `json:"scope"` // the server and account
	ExperimentID string    `json:"experiment_id"`
	BundleID     string    `json:"bundle_id"` // empty if the experiment was not submitted here
	Kind         view.Kind `json:"kind"`
	Reason       string    `json:"reason"` // the agent's words
	Requested    time.Time `json:"requested"`
	Columns      []string  `json:"columns"` // the results' parameter columns, if known
	Trials       int64     `json:"trials"`  // 0 if not known

	// Content is the sealed file's id. It is empty until the whole artifact has arrived.
	Content   string     `json:"content"`
	Facts     view.Facts `json:"facts"`
	Inspected bool       `json:"inspected"` // until then Facts holds only the size

	State    State     `json:"state"`
	Note     string    `json:"note"`
	Releases []Release `json:"releases"` // oldest first; never removed, so cursors stay good
}

// Release is one view of an artifact, sealed apart as the exact bytes that the operator confirmed.
type Release struct {
	ID      string    `json:"id"` // also the sealed file's
	Spec    view.Spec `json:"spec"`
	View    string    `json:"view"` // what the agent is told of Spec
	Bytes   int64     `json:"bytes"`
	Time    time.Time `json:"time"`
	Revoked bool      `json:"revoked"`
}

// LiveBefore returns the index of the newest unrevoked release below end, or -1.
func (a Artifact) LiveBefore(end int) int {
	for end--; end >= 0 && a.Releases[end].Revoked; {
		end--
	}
	return end
}

// Latest is the newest unrevoked release.
func (a Artifact) Latest() (Release, bool) {
	if i := a.LiveBefore(len(a.Releases)); i >= 0 {
		return a.Releases[i], true
	}
	return Release{}, false
}

// files lists the sealed files that the artifact needs.
func (a Artifact) files() []string {
	var ids []string
	if a.Content != "" {
		ids = append(ids, a.Content)
	}
	for _, r := range a.Releases {
		if !r.Revoked {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// Errors of a Store.
var (
	ErrGone       = errors.New("that artifact no longer exists")
	ErrIncomplete = errors.New("that artifact has not arrived whole")
	ErrDecided    = errors.New("that artifact has already been decided")
)

// Store holds the artifacts of a home.
type Store struct {
	db    *state.DB
	blobs *state.Blobs
	rows  *state.Table[Artifact]

	mu sync.Mutex // held while a row is read, changed and put

	changeMu sync.Mutex
	change   chan struct{} // closed, and replaced, at each change
	held     []string      // every held artifact, and some that no longer are
	notify   func()
}

// Open loads the artifacts. It calls changed after each change to one.
func Open(db *state.DB, blobs *state.Blobs, changed func()) (*Store, error) {
	rows, err := state.OpenTable[Artifact](db, "artifacts")
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, blobs: blobs, rows: rows, change: make(chan struct{}), notify: changed}
	needed := map[string]bool{}
	for a := range rows.All() {
		if a.State == Held {
			s.held = append(s.held, a.ID)
		}
		for _, id := range a.files() {
			needed[id] = true
		}
	}
	if db.Damage() != nil {
		return s, nil
	}
	return s, blobs.Sweep(func(id string) bool { return needed[id] })
}

// Get returns one artifact.
func (s *Store) Get(id string) (Artifact, bool) { return s.rows.Get(id) }

// All yields the artifacts, oldest first.
func (s *Store) All() iter.Seq[Artifact] { return s.rows.All() }

// Newest yields the artifacts, newest first.
func (s *Store) Newest() iter.Seq[Artifact] { return s.rows.Newest() }

// Held yields the artifacts that wait for the operator, oldest first, at a cost that owes nothing to the others.
func (s *Store) Held() iter.Seq[Artifact] {
	s.changeMu.Lock()
	defer s.changeMu.Unlock()
	s.held = slices.DeleteFunc(s.held, func(id string) bool {
		a, _ := s.rows.Get(id)
		return a.State != Held
	})
	ids := slices.Clone(s.held)
	return func(yield func(Artifact) bool) {
		for _, id := range ids {
			if a, _ := s.rows.Get(id); a.State == Held && !yield(a) {
				return
			}
		}
	}
}

// Changed returns a channel that is closed at the next change to any artifact.
func (s *Store) Changed() <-chan struct{} {
	s.changeMu.Lock()
	defer s.changeMu.Unlock()
	return s.change
}

// Add stores a new artifact that has no content yet.
func (s *Store) Add(a Artifact) error {
	if err := s.db.Commit(s.rows.Put(a.ID, a)); err != nil {
		return err
	}
	s.changeMu.Lock()
	s.held = append(s.held, a.ID)
	s.changeMu.Unlock()
	s.announce()
	return nil
}

// Remove deletes artifacts with their content and releases.
func (s *Store) Remove(ids ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var changes []state.Change
	var files []string
	for _, id := range ids {
		a, _ := s.rows.Get(id)
		changes, files = append(changes, s.rows.Delete(id)), append(files, a.files()...)
	}
	if err := s.commit(changes...); err != nil {
		return err
	}
	s.removeFiles(files)
	return nil
}

// update applies edit to the artifact, and drops the files that it then no longer needs.
func (s *Store) update(id string, edit func(*Artifact) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	a, ok := s.rows.Get(id)
	if !ok {
		return ErrGone
	}
	before := a.files()
	a.Releases = slices.Clone(a.Releases)
	if err := edit(&a); err != nil {
		return err
	}
	if err := s.commit(s.rows.Put(id, a)); err != nil {
		return err
	}
	after := a.files()
	s.removeFiles(slices.DeleteFunc(before, func(id string) bool { return slices.Contains(after, id) }))
	return nil
}

// removeFiles ignores failures: the next Open sweeps what is left.
func (s *Store) removeFiles(ids []string) {
	for _, id := range ids {
		_ = s.blobs.Remove(id)
	}
}

func (s *Store) commit(changes ...state.Change) error {
	if err := s.db.Commit(changes...); err != nil {
		return err
	}
	s.announce()
	return nil
}

func (s *Store) announce() {
	s.changeMu.Lock()
	close(s.change)
	s.change = make(chan struct{})
	s.changeMu.Unlock()
	s.notify()
}
