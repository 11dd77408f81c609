package audit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var testKey = bytes.Repeat([]byte{7}, 32)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func sample(i int) Record {
	return Record{Agent: fmt.Sprint("agent", i%3), Action: "get_experiment", Result: Success, ExperimentID: fmt.Sprintf("Exp-%07d", i)}
}

// site is the folder of a log.
type site struct {
	testing.TB
	dir, log, head string
}

// newSite makes a closed log of n records, numbered as their Seq.
func newSite(tb testing.TB, n int) site {
	dir := tb.TempDir()
	s := site{tb, dir, filepath.Join(dir, FileName), filepath.Join(dir, HeadFileName)}
	l := s.open(Options{})
	for i := range n {
		l.Note(sample(i + 1))
	}
	must(tb, l.Close())
	return s
}

func (s site) open(o Options) *Log {
	s.Helper()
	l, err := Open(s.dir, testKey, o)
	must(s, err)
	s.Cleanup(func() { _ = l.Close() })
	return l
}

func (s site) read(path string) []byte {
	s.Helper()
	data, err := os.ReadFile(path)
	must(s, err)
	return data
}

func (s site) write(path string, data []byte) { must(s, os.WriteFile(path, data, 0o600)) }

func (s site) appendText(text string) { s.write(s.log, append(s.read(s.log), text...)) }

func (s site) editLines(edit func([]string) []string) {
	s.write(s.log, []byte(strings.Join(edit(slices.Collect(strings.Lines(string(s.read(s.log))))), "")))
}

func (s site) records(f Filter) []Entry {
	s.Helper()
	r, err := OpenReader(s.dir)
	must(s, err)
	page, err := r.After(s.Context(), 0, 1<<30, f)
	must(s, err)
	return page.Entries
}

func (s site) wantWhole() Report {
	s.Helper()
	report, err := Verify(s.Context(), s.dir, testKey)
	must(s, err)
	return report
}

func (s site) wantFault(line int64, words string) Report {
	s.Helper()
	report, err := Verify(s.Context(), s.dir, testKey)
	if fault, ok := errors.AsType[*Fault](err); !ok || fault.Line != line || !strings.Contains(fault.Reason, words) {
		s.Fatalf("Verify: %v; want line %d: %s", err, line, words)
	}
	return report
}

func (s site) wantOutage(words string) Entry {
	s.Helper()
	outages := s.records(Filter{Action: ActionDegraded, Text: words})
	if len(outages) != 1 {
		s.Fatalf("%d degraded-mode records say %q, want 1:\n%s", len(outages), words, s.read(s.log))
	}
	return outages[0]
}

func wantDegraded(tb testing.TB, l *Log) {
	tb.Helper()
	if err := l.Commit(Record{Action: "refused"}); !errors.Is(err, ErrDegraded) || !errors.Is(l.Health(), ErrDegraded) {
		tb.Fatalf("Commit: %v, Health: %v; want both degraded", err, l.Health())
	}
}

// crash stops a log as the death of its process would.
func crash(l *Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.waitForFlush()
	_ = l.files.log.Close()
}

func eventually(tb testing.TB, what string, cond func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !cond(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("timed out waiting for", what)
		}
	}
}

// mishap is what becomes of a write or sync.
type mishap int

const (
	fine   mishap = iota
	lost          // it fails, and its data is gone
	landed        // it fails, but its data is there
	torn          // it fails halfway, as on a full disk
)

var errDisk = errors.New("no space left on device")

// faultyDisk asks its plan about each operation. It keeps track of what is
// synced in place of syncing, and a lost sync zeroes what it should have saved.
type faultyDisk struct {
	mu       sync.Mutex
	plan     func() mishap
	logSyncs int
	from, to int64 // the log's last write, if it is not synced
}

func (d *faultyDisk) setPlan(plan func() mishap) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.plan = plan
}

func (d *faultyDisk) next() mishap {
	if d.plan == nil {
		return fine
	}
	return d.plan()
}

func (d *faultyDisk) WriteAt(f *os.File, data []byte, offset int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	m, isLog := d.next(), filepath.Base(f.Name()) == FileName
	if m == lost || m == torn && !isLog { // the head is one sector, which cannot tear
		return errDisk
	} else if m == torn {
		data = data[:len(data)/2]
	}
	if isLog {
		d.from, d.to = offset, offset+int64(len(data))
	}
	if _, err := f.WriteAt(data, offset); err != nil || m == fine {
		return err
	}
	return errDisk
}

func (d *faultyDisk) Sync(f *os.File) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	m := d.next()
	if filepath.Base(f.Name()) == FileName {
		if d.logSyncs++; m == lost {
			_, _ = f.WriteAt(make([]byte, d.to-d.from), d.from)
		}
		d.from = d.to
	}
	if m != fine {
		return errDisk
	}
	return nil
}
