package bundle

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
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
)

// pollEvery is for a source whose folders cannot all be watched.
var pollEvery = 10 * time.Second

// maxOpen bounds the descriptors that watching takes, of the 256 that macOS may allow a process.
const maxOpen = 128

// watchOpensFiles is true of kqueue, which needs a descriptor for each entry of a watched folder.
var watchOpensFiles = runtime.GOOS != "linux"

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
	poll, room := false, maxOpen-descriptors(w.events.WatchList()...)
	for _, folder := range append(below, top, filepath.Dir(top)) {
		if watched[folder] {
			continue
		}
		if needs := descriptors(folder); needs > room {
			poll = true
		} else if err := w.events.Add(folder); err == nil {
			room -= needs
			w.recheck(id) // it may have changed between the listing and now
		} else if folder != top || !errors.Is(err, fs.ErrNotExist) {
			poll = true
		}
	}
	if poll {
		w.poll.Reset(pollEvery)
	}
}

// descriptors is how many it takes to watch the folders. It stops counting above maxOpen.
func descriptors(folders ...string) (n int) {
	if !watchOpensFiles {
		return 0
	}
	for _, folder := range folders {
		if f, err := os.Open(folder); err == nil {
			names, _ := f.Readdirnames(maxOpen)
			n += 1 + len(names)
			_ = f.Close()
		}
	}
	return n
}

// prune drops the watches that no bundle needs, and those of folders that have grown past maxOpen.
func (w *watcher) prune() {
	wanted := map[string]bool{}
	w.mu.Lock()
	for _, folders := range w.folders {
		for folder := range folders {
			wanted[folder], wanted[filepath.Dir(folder)] = true, true
		}
	}
	w.mu.Unlock()
	room := maxOpen
	for _, folder := range w.events.WatchList() {
		if needs := descriptors(folder); wanted[folder] && needs <= room {
			room -= needs
			continue
		}
		_ = w.events.Remove(folder) // it may be gone already
		if wanted[folder] {
			w.poll.Reset(pollEvery)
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
