package facade

import (
	"errors"
	"io"
	"slices"
	"sync/atomic"
)

// Transfer is the progress of an upload or download.
type Transfer struct {
	ID    string // of the bundle or artifact
	Label string
	Done  int64
	Total int64 // -1 if not known
}

var errNoRoom = errors.New("held_mib has no room for it")

// transfer counts bytes as they pass.
type transfer struct {
	b        *Broker
	about    Transfer
	done     atomic.Int64
	incoming atomic.Bool
}

func (b *Broker) beginTransfer(id, label string, total int64) *transfer {
	t := &transfer{b: b, about: Transfer{ID: id, Label: label, Total: total}}
	b.live.mu.Lock()
	defer b.live.mu.Unlock()
	b.live.transfers = append(b.live.transfers, t)
	return t
}

func (t *transfer) end() {
	l := t.b.live
	l.mu.Lock()
	defer l.mu.Unlock()
	l.transfers = slices.DeleteFunc(l.transfers, func(other *transfer) bool { return other == t })
	t.b.changed()
}

// reach moves the count on, and tells the console at each MiB.
func (t *transfer) reach(done int64) {
	if before := t.done.Swap(done); before>>20 != done>>20 {
		t.b.changed()
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type readerAtFunc func([]byte, int64) (int, error)

func (f readerAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

// watch counts a download, and ends it with errNoRoom once hasRoom, if not nil, says no.
func (t *transfer) watch(r io.Reader, hasRoom func() bool) io.Reader {
	t.incoming.Store(hasRoom != nil)
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		t.reach(t.done.Load() + int64(n))
		if hasRoom != nil {
			if t.b.live.received.Add(int64(n)); !hasRoom() {
				return n, errNoRoom
			}
		}
		return n, err
	})
}

// watchAt counts an upload.
func (t *transfer) watchAt(r *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(readerAtFunc(func(p []byte, offset int64) (int, error) {
		n, err := r.ReadAt(p, offset)
		t.reach(offset + int64(n))
		return n, err
	}), 0, r.Size())
}

// room returns a check that the agents' downloads, those under way and those
// to come, have together taken no more than free bytes.
func (l *live) room(free int64) func() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	limit := l.received.Load() + free
	for _, t := range l.transfers {
		if t.incoming.Load() {
			limit -= t.done.Load()
		}
	}
	return func() bool { return l.received.Load() <= limit }
}

func (l *live) allTransfers() (all []Transfer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range l.transfers {
		progress := t.about
		progress.Done = t.done.Load()
		all = append(all, progress)
	}
	return all
}
