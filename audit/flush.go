package audit

import (
	"cmp"
	"fmt"
	"time"
)

const (
	// retryDelay is how often a degraded log tries the disk by itself.
	retryDelay = time.Second
	// maxIdleBuffers bounds the bytes that are kept for reuse once a burst is over.
	maxIdleBuffers = 256 << 10
)

// outage is a period in which the log could not be written.
type outage struct {
	since   time.Time
	cause   error // the first failure
	err     error // the latest, wrapped in ErrDegraded
	dropped int   // Notes dropped because the queue was full
}

// waitForFlush returns when no flush is running.
func (l *Log) waitForFlush() {
	for l.flushing {
		l.flushed.Wait()
	}
}

// flushAfter schedules a flush, unless one is scheduled. With nothing queued, no timer runs.
func (l *Log) flushAfter(delay time.Duration) {
	if l.timer != nil || l.closed {
		return
	}
	l.timer = time.AfterFunc(delay, func() {
		l.mu.Lock()
		defer l.unlockAndNotify()
		l.waitForFlush()
		if l.timer = nil; !l.closed {
			l.flush()
		}
	})
}

func (l *Log) stopTimer() {
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
}

// flush writes the queue, and ends an outage if it can. The caller holds the
// lock, which is released during disk writes, and no other flush is running.
func (l *Log) flush() {
	l.flushing = true
	var err error
	if len(l.queue) > 0 || l.needsRecovery {
		err = l.writeQueue()
	}
	if ended := l.outage; err == nil && ended != nil {
		l.outage = nil
		l.stopTimer() // the next Note must not wait for a retry
		l.reportOutage(ended)
		err = l.writeQueue()
	}
	if err != nil {
		l.flushAfter(retryDelay)
	}
	l.flushing = false
	l.flushed.Broadcast()
}

// writeQueue makes one attempt at the disk, and answers the Commits that waited for it.
func (l *Log) writeQueue() error {
	recovering := l.needsRecovery
	if recovering {
		l.mu.Unlock()
		tampered, err := l.files.recoverTail()
		l.mu.Lock()
		if tampered != nil {
			l.reportTampering(tampered)
		}
		if err != nil {
			return l.degrade(err)
		}
	}

	lines, commits := l.queue, l.waiting
	l.queue, l.spare, l.waiting = l.spare, nil, nil
	next := headState{Head: l.last.head(), Generation: l.files.head.Generation}
	if len(lines) > 0 {
		next.Generation = l.generation
	}
	l.mu.Unlock()
	err := l.files.append(lines, next, recovering)
	l.mu.Lock()
	if err != nil {
		l.queue, l.waiting = append(lines, l.queue...), append(commits, l.waiting...)
		return l.degrade(err)
	}

	l.durable, l.needsRecovery = next.Head, false
	for _, c := range commits {
		c.done = true
	}
	if l.spare = lines[:0]; len(l.queue) == 0 && cap(l.queue)+cap(l.spare) > maxIdleBuffers {
		l.queue, l.spare = nil, nil
	}
	return nil
}

// degrade begins or prolongs an outage, and refuses every waiting Commit. Their
// records are in the chain already, so each is followed by its refusal.
func (l *Log) degrade(cause error) error {
	l.outage = cmp.Or(l.outage, &outage{since: now(), cause: cause})
	l.outage.err = fmt.Errorf("%w: %w", ErrDegraded, cause)
	l.needsRecovery = true
	for _, c := range l.waiting {
		c.done, c.err = true, l.outage.err
		r := c.record
		r.Result, r.Error, r.Detail = Failure, ActionDegraded, "its record was not durable in time"
		l.add(r)
	}
	l.waiting = nil
	return l.outage.err
}

func (l *Log) reportOutage(o *outage) {
	r := Record{Action: ActionDegraded, Result: Failure, Error: o.cause.Error(), Since: o.since, Count: o.dropped,
		Detail: fmt.Sprintf("the log could not be written for %v", now().Sub(o.since))}
	if o.dropped > 0 {
		r.Detail += fmt.Sprintf("; %d records were not kept", o.dropped)
	}
	l.add(r)
}

func (l *Log) reportTampering(how error) {
	l.add(Record{Action: ActionTampered, Result: Failure, Error: how.Error(), Follows: string(l.last.mac[:])})
}
