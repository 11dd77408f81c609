package audit

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Options connect a log to the rest of the program. Each may be nil.
type Options struct {
	// Generation gives the state database's generation, for every record.
	Generation func() uint64
	// OnChange is called after appends and changes of health, with no lock held. It must not block.
	OnChange func()
	// Disk replaces the real writes and syncs.
	Disk Disk
}

// Found is what Open learned about earlier runs.
type Found struct {
	Generation uint64 // the highest in the last good record or the head
	New        bool   // there was neither a record nor a head
	Tampered   error  // damage that no earlier run has recorded
	// NoHead says that no authentic head vouched for the log's end, so Generation may be too low.
	NoHead bool
}

// Open starts writing the log in dir, whose lock the caller holds. It checks
// only the log's end, so its cost does not grow with the log. It removes a torn
// last line and records the gap after an unclean exit. A missing, truncated or
// replaced log does not fail Open: that is recorded, and reported by Found. If
// the disk takes no writes, the log starts degraded.
func Open(dir string, key []byte, o Options) (*Log, error) {
	if o.Disk == nil {
		o.Disk = realDisk{}
	}
	l := &Log{options: o, signer: newSigner(key), files: &files{dir: dir, disk: o.Disk, signer: newSigner(key)}}
	l.flushed.L = &l.mu
	l.generation = l.readGeneration()
	if err := l.resume(newChecker(dir, key)); err != nil {
		_ = l.files.log.Close()
		return nil, fmt.Errorf("opening the audit log: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.needsRecovery = true
	l.flush()
	return l, nil
}

// resume finds where the chain goes on, and queues the records that the last run's end calls for.
func (l *Log) resume(c *checker) error {
	f := l.files
	err := f.openLog()
	if errors.Is(err, errNotRegular) {
		err = l.startNewLog(c, err.Error())
	}
	if err != nil {
		return err
	}
	size := f.info.Size()
	end, err := l.checkEnd(c, size)
	if err != nil {
		return err
	}
	if c.finish(size); c.unreported != "" && c.Records == 0 && size > 0 {
		if err := l.startNewLog(c, c.unreported); err != nil {
			return err
		}
	}

	last := l.recent.last()
	l.found = Found{Generation: max(last.Generation, c.head.Generation), New: c.unused(size), NoHead: c.headErr != nil}
	l.generation = max(l.generation, l.found.Generation)
	if l.last = c.head.link(); c.Records > 0 && c.good.seq > l.last.seq {
		l.last = c.good
	}
	l.durable = l.last.head()
	f.head = headState{Head: l.durable, Size: end, Generation: l.found.Generation}

	if c.unreported != "" {
		// The files stay as they were found until the report is durable.
		f.head.Size = f.info.Size()
		l.found.Tampered = errors.New(c.unreported)
		l.reportTampering(l.found.Tampered)
	} else {
		f.markOpen = true
	}
	if unclean := c.headErr == nil && !c.head.Closed; unclean || end < size && f.markOpen {
		l.reportGap(last.Time, end < size)
	}
	return nil
}

// startNewLog renames a file that has no authentic record, and starts a new log.
func (l *Log) startNewLog(c *checker, why string) error {
	name, err := quarantine(l.files.path())
	if err != nil {
		return err
	}
	c.unreported = why + "; the file is kept as " + name
	return l.files.openLog()
}

// checkEnd checks the log from a little before the head, remembers the
// authentic records, and returns where the last whole line ends.
func (l *Log) checkEnd(c *checker, size int64) (int64, error) {
	from, lines := size, 0
	if c.headErr == nil {
		from = min(size, c.head.Size)
	}
	start, err := scanBackward(context.Background(), l.files.log, from, func(offset int64, text []byte) bool {
		anchor, ok := splitLine(text)
		if lines++; lines <= maxRecent || !ok || offset == 0 {
			return true
		}
		// The next record's MAC vouches for this one's.
		c.good, c.claimed = anchor.link, anchor.link
		return false
	})
	if err != nil {
		return 0, err
	}
	return scanForward(context.Background(), l.files.log, start, size, func(offset int64, text []byte) bool {
		if isAnchor := offset == start && start > 0; !isAnchor && c.check(offset, text) {
			r, _ := decodeRecord(text)
			l.recent.add(r)
		}
		return true
	})
}

// reportGap records that the last run ended without Close, at some time after since.
func (l *Log) reportGap(since time.Time, torn bool) {
	r := Record{Action: ActionDegraded, Result: Failure, Error: "unclean exit", Since: since,
		Detail: "the last run did not close the log; its last reads may be unrecorded"}
	if torn {
		r.Detail += "; its last line was torn"
	}
	l.add(r)
}

// Found returns what Open learned about earlier runs.
func (l *Log) Found() Found { return l.found }
