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
	b     *Broker
	about Transfer
	done  atomic.Int64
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

// reach moves the count on. At each MiB it tells the console, and reports true.
func (t *transfer) reach(done int64) (milestone bool) {
	if milestone = t.done.Swap(done)>>20 != done>>20; milestone {
		t.b.changed()
	}
	return milestone
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type readerAtFunc func([]byte, int64) (int, error)

func (f readerAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

// watch counts a download, and ends it with errNoRoom once hasRoom, if not nil, says no.
func (t *transfer) watch(r io.Reader, hasRoom func(id string, bytes int64) bool) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		done := t.done.Load() + int64(n)
		if due := t.reach(done) || errors.Is(err, io.EOF); due && hasRoom != nil && !hasRoom(t.about.ID, done) {
			return n, errNoRoom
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

func findTransfer(all []Transfer, id string) *Transfer {
	if i := slices.IndexFunc(all, func(t Transfer) bool { return t.ID == id }); i >= 0 {
		return &all[i]
	}
	return nil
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
