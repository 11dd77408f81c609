package work

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// Transfer is the progress of an upload or download.
type Transfer struct {
	ID    string // of what is being sent
	Label string
	Done  int64
	Total int64 // -1 if not known
}

// Transfers lists the uploads and downloads under way. The zero value is ready to use.
type Transfers struct {
	mu     sync.Mutex
	active []*Meter
}

// Meter counts the bytes of one transfer.
type Meter struct {
	about   Transfer
	done    atomic.Int64
	all     *Transfers
	changed Signal
}

// Begin lists a transfer until its End. It sends changed as that goes on.
func (t *Transfers) Begin(about Transfer, changed Signal) *Meter {
	m := &Meter{about: about, all: t, changed: changed}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active = append(t.active, m)
	return m
}

// List returns how far each has got.
func (t *Transfers) List() (all []Transfer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.active {
		progress := m.about
		progress.Done = m.done.Load()
		all = append(all, progress)
	}
	return all
}

// End takes the transfer off the console.
func (m *Meter) End() {
	m.all.mu.Lock()
	defer m.all.mu.Unlock()
	m.all.active = slices.DeleteFunc(m.all.active, func(other *Meter) bool { return other == m })
	m.changed.Send()
}

// set stores the count. At each new MiB it tells the console, and reports true.
func (m *Meter) set(done int64) (newMiB bool) {
	if newMiB = m.done.Swap(done)>>20 != done>>20; newMiB {
		m.changed.Send()
	}
	return newMiB
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type readerAtFunc func([]byte, int64) (int, error)

func (f readerAtFunc) ReadAt(p []byte, offset int64) (int, error) { return f(p, offset) }

// Reader counts a download. If limit is not nil, an error from it ends the download.
func (m *Meter) Reader(r io.Reader, limit func(id string, bytes int64) error) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		done := m.done.Load() + int64(n)
		if due := m.set(done) || errors.Is(err, io.EOF); due && limit != nil {
			if over := limit(m.about.ID, done); over != nil {
				return n, over
			}
		}
		return n, err
	})
}

// Section counts an upload.
func (m *Meter) Section(r *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(readerAtFunc(func(p []byte, offset int64) (int, error) {
		n, err := r.ReadAt(p, offset)
		m.set(offset + int64(n))
		return n, err
	}), 0, r.Size())
}
