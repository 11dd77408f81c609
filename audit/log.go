package audit

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// noteDelay is how long a Note waits for others to share its sync.
	noteDelay = 25 * time.Millisecond
	// maxQueued bounds the bytes that wait for the disk.
	maxQueued = 8 << 20
)

// ErrDegraded means that the log cannot be written, so nothing may be changed or released.
var ErrDegraded = errors.New("the audit log cannot be written")

var errClosed = fmt.Errorf("%w: it is closed", ErrDegraded)

// Log is the writer of an audit log. It is safe for concurrent use.
//
// A record takes its place in the chain as it is queued, and keeps it whatever
// the disk does. There is no writing goroutine: a caller that needs its record
// on disk writes the whole queue, while those who come later fill the next one.
type Log struct {
	options Options
	found   Found
	files   *files // used only by the goroutine that has set flushing

	mu            sync.Mutex
	flushed       sync.Cond
	signer        *signer
	last          link // the last record queued
	durable       Head
	generation    uint64
	recent        ring
	queue         []byte    // lines that are not durable, but for those being flushed
	spare         []byte    // the last queue, for reuse
	waiting       []*commit // the Commits among them
	timer         *time.Timer
	flushing      bool
	needsRecovery bool
	closed        bool
	outage        *outage // nil while healthy
}

// commit is a Commit that waits for its sync.
type commit struct {
	record Record
	done   bool
	err    error
}

// Commit returns once r is durable. Concurrent calls share a sync. Every error
// wraps ErrDegraded, and means that the caller must not act; if r reaches the
// log all the same, a failure with its EventID follows it.
func (l *Log) Commit(r Record) error {
	l.lockFor(&r)
	defer l.unlockAndNotify()
	if l.outage != nil {
		l.waitForFlush()
		if l.outage != nil && !l.closed {
			l.flush() // the disk may be writable again
		}
	}
	if err := l.health(); err != nil {
		return err
	}
	c := &commit{record: r}
	l.add(r)
	l.waiting = append(l.waiting, c)
	for !c.done {
		if l.flushing {
			l.flushed.Wait()
		} else {
			l.flush()
		}
	}
	return c.err
}

// Note queues r, to be durable within 100 ms. It waits for the disk only if
// megabytes of records are ahead of it. During an outage that many are kept for
// its end, and any more are counted.
func (l *Log) Note(r Record) {
	l.lockFor(&r)
	defer l.unlockAndNotify()
	for len(l.queue) >= maxQueued && l.health() == nil {
		l.flushed.Wait()
	}
	switch {
	case l.closed:
	case len(l.queue) >= maxQueued:
		l.outage.dropped++
	default:
		l.add(r)
		l.flushAfter(noteDelay)
	}
}

// Health returns nil if the last write succeeded, or else an error that wraps ErrDegraded.
func (l *Log) Health() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health()
}

func (l *Log) health() error {
	switch {
	case l.closed:
		return errClosed
	case l.outage != nil:
		return l.outage.err
	}
	return nil
}

// Head names the last durable record.
func (l *Log) Head() Head {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.durable
}

// Close makes every record durable and marks the exit as clean. If it cannot,
// the next Open records the gap, and a log that was overwritten by another file
// is kept aside. A second Close does nothing.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	l.stopTimer()
	l.waitForFlush()
	l.flush()
	if l.outage != nil {
		_, err := l.files.copyUnlinked(quarantinePath(l.files.path()))
		return errors.Join(l.outage.err, err, l.files.log.Close())
	}
	head := l.files.head
	head.Closed = true
	return errors.Join(l.files.writeHead(head, true), l.files.log.Close())
}

// lockFor prepares a caller's record, and then takes the lock.
func (l *Log) lockFor(r *Record) {
	r.Follows = "" // only the log itself reports tampering
	if r.EventID == "" {
		r.EventID = NewEventID()
	}
	generation := l.readGeneration()
	l.mu.Lock()
	l.generation = max(l.generation, generation)
}

// unlockAndNotify releases the lock, and then calls OnChange.
func (l *Log) unlockAndNotify() {
	l.mu.Unlock()
	if l.options.OnChange != nil {
		l.options.OnChange()
	}
}

func (l *Log) readGeneration() uint64 {
	if l.options.Generation == nil {
		return 0
	}
	return l.options.Generation()
}

// add gives a record the next place in the chain, and queues its line.
func (l *Log) add(record Record) {
	r := l.recent.add(record)
	if r.EventID == "" {
		r.EventID = NewEventID()
	}
	r.clip()
	l.last.seq++
	r.Seq, r.Time, r.Generation, r.MAC = l.last.seq, now(), l.generation, ""
	l.queue, l.last.mac = l.signer.appendLine(l.queue, l.last.mac, r)
	r.MAC = string(l.last.mac[:])
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
