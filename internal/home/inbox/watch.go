package inbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"glados-agent/internal/home"
)

// rest follows each look at the inbox, so that a flood of files cannot keep the console busy.
const rest = 20 * time.Millisecond

type watcher struct {
	dir    home.Dir
	take   func(id string, p Proposal)
	events *fsnotify.Watcher
	taken  map[string]bool // until take's caller removes them
	done   chan struct{}
}

// Watch calls take once for each proposal: before it returns for those that
// wait already, and later from one goroutine. Past a fixed number, the rest are
// held back until some are removed. Close waits for a running call of take.
func Watch(dir home.Dir, take func(id string, p Proposal)) (io.Closer, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watching the inbox: %w", err)
	}
	w := &watcher{dir, take, events, map[string]bool{}, make(chan struct{})}
	if err := errors.Join(os.MkdirAll(string(dir), 0o700), w.scan()); err != nil {
		_ = events.Close()
		return nil, fmt.Errorf("watching the inbox: %w", err)
	}
	go w.run()
	return w, nil
}

func (w *watcher) run() {
	defer close(w.done)
	var due <-chan time.Time
	for {
		select {
		case _, open := <-w.events.Events:
			if !open {
				return
			}
		case <-w.events.Errors: // events were lost
		case <-due:
			due = nil
			_ = w.scan() // Put reports an inbox that cannot be used
			continue
		}
		if due == nil {
			due = time.After(rest)
		}
	}
}

// scan hands over the new proposals. It also restores the inbox, if that was deleted.
func (w *watcher) scan() error {
	if err := os.Mkdir(w.dir.Inbox(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := w.events.Add(w.dir.Inbox()); err != nil {
		return err
	}
	ids, err := list(w.dir)
	if err != nil {
		return err
	}
	maps.DeleteFunc(w.taken, func(id string, _ bool) bool { return !slices.Contains(ids, id) })
	for _, id := range ids {
		if !w.taken[id] && len(w.taken) < maxWaiting {
			w.taken[id] = true
			w.take(id, read(w.dir, id))
		}
	}
	return nil
}

func (w *watcher) Close() error {
	err := w.events.Close()
	<-w.done
	return err
}
