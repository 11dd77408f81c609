package bundle

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settle lets an editor finish saving before a source is read.
	settle = 100 * time.Millisecond
	// restFactor keeps a busy source from taking more than about a tenth of a core.
	restFactor = 10
	// pollEvery is for a source whose folders the system refuses to watch.
	pollEvery = 10 * time.Second
)

// watcher compares each bundle with its source: at the start, and after any event in the source's folders.
type watcher struct {
	store  *Store
	events *fsnotify.Watcher
	wake   chan struct{}
	done   chan struct{} // closed when events is
	poll   *time.Timer
	wg     sync.WaitGroup

	mu      sync.Mutex
	due     map[string]bool            // bundle ids
	folders map[string]map[string]bool // by bundle id, the paths whose own or whose entries' events concern it
}

func startWatcher(s *Store) (*watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	w := &watcher{
		store: s, events: events, wake: make(chan struct{}, 1), done: make(chan struct{}),
		due: map[string]bool{}, folders: map[string]map[string]bool{},
	}
	w.recheckAll() // for what changed while no console ran
	w.poll = time.AfterFunc(pollEvery, w.recheckAll)
	w.poll.Stop()
	w.wg.Go(w.listen)
	w.wg.Go(w.work)
	return w, nil
}

func (w *watcher) close() error {
	defer w.poll.Stop()
	defer w.wg.Wait()
	return w.events.Close()
}

func (w *watcher) recheck(id string) {
	w.mu.Lock()
	w.due[id] = true
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *watcher) recheckAll() {
	for _, b := range w.store.List() {
		w.recheck(b.ID)
	}
}

func (w *watcher) listen() {
	defer close(w.done)
	for {
		select {
		case event, open := <-w.events.Events:
			if !open {
				return
			}
			for _, id := range w.concerned(event.Name) {
				w.recheck(id)
			}
		case <-w.events.Errors: // events were lost
			w.recheckAll()
		}
	}
}

func (w *watcher) concerned(path string) (ids []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, folders := range w.folders {
		if folders[path] || folders[filepath.Dir(path)] {
			ids = append(ids, id)
		}
	}
	return ids
}

func (w *watcher) work() {
	for rest := time.Duration(0); await(w, w.wake) && await(w, time.After(rest)); {
		start := time.Now()
		w.mu.Lock()
		due := slices.Collect(maps.Keys(w.due))
		clear(w.due)
		w.mu.Unlock()
		for _, id := range due {
			w.check(id)
		}
		w.prune()
		rest = max(settle, restFactor*time.Since(start))
	}
}

// await reports whether c delivered before the watcher was closed.
func await[T any](w *watcher, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-w.done:
		return false
	}
}

func (w *watcher) check(id string) {
	b, staged := w.store.Get(id)
	if !staged {
		w.mu.Lock()
		delete(w.folders, id)
		w.mu.Unlock()
		return
	}
	source := &Source{}
	defer source.close()
	same := source.open(b.Source) == nil && slices.Equal(source.Files, b.Files)
	top := b.Source // if it is gone, its return shows in the folder above
	if source.root != nil {
		top = source.root.Name()
	}
	w.follow(id, top, source.folders)
	if same {
		fingerprint, err := source.fingerprint()
		same = err == nil && fingerprint == b.Fingerprint
	}
	w.store.setDiverged(b, !same)
}

// follow watches a source's folders, and the one above them, where it would be replaced.
func (w *watcher) follow(id, top string, below []string) {
	folders := setOf(append(below, top))
	w.mu.Lock()
	w.folders[id] = folders
	w.mu.Unlock()
	watched := setOf(w.events.WatchList())
	poll := false
	for _, folder := range append(below, top, filepath.Dir(top)) {
		if watched[folder] {
			continue
		}
		if err := w.events.Add(folder); err == nil {
			w.recheck(id) // it may have changed between the listing and now
		} else if folder != top || !errors.Is(err, fs.ErrNotExist) {
			poll = true
		}
	}
	if poll {
		w.poll.Reset(pollEvery)
	}
}

// prune drops the watches that no bundle needs.
func (w *watcher) prune() {
	wanted := map[string]bool{}
	w.mu.Lock()
	for _, folders := range w.folders {
		for folder := range folders {
			wanted[folder], wanted[filepath.Dir(folder)] = true, true
		}
	}
	w.mu.Unlock()
	for _, folder := range w.events.WatchList() {
		if !wanted[folder] {
			_ = w.events.Remove(folder) // it may be gone already
		}
	}
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
