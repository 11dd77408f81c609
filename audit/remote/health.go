package remote

import (
	"context"
	"fmt"
	"time"
)

const rollOverPeriod = time.Hour

// NoMajority explains the outage that LacksMajority reports.
const NoMajority = "MongoDB's primary cannot get a majority for its writes: a data member is down, and an arbiter holds no data; " +
	"bring the member back, and deploy three data members with no arbiter"

// LacksMajority reports whether the last probe failed for want of data members.
func (l *Log) LacksMajority() bool { return l.noMajority.Load() }

// Fail begins an outage, because a database operation failed with cause. The
// operation started at began. Fail returns cause wrapped in ErrDegraded.
func (l *Log) Fail(began time.Time, cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.degradedSince.IsZero() && began.After(l.recoveredAt) { // else it is part of an outage on record
		l.degradedSince = began
		l.logger.Error("degraded mode: mutations are refused until the audit log can be written", "cause", cause)
	}
	return fmt.Errorf("%w: %w", ErrDegraded, cause)
}

// endOutage ends an outage by recording it. Until that succeeds, no other record is written.
func (l *Log) endOutage(ctx context.Context) error {
	if !l.Degraded() {
		return nil
	}
	// Without a majority a record would be stored but reported as failed, once for each retry.
	if err := l.sink.probe(ctx); err != nil {
		return err
	}
	if err := l.outageLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.outageLock.Release(1)
	l.mu.Lock()
	since := l.degradedSince
	l.mu.Unlock()
	if since.IsZero() {
		return nil
	}
	outage := l.stamp(degradedRecord(since, "the audit log could not be written"))
	if err := l.sink.insert(ctx, outage); err != nil {
		return err
	}
	l.mu.Lock()
	l.degradedSince, l.recoveredAt = time.Time{}, outage.Time
	l.mu.Unlock()
	l.logger.Info("degraded mode has ended", "since", since)
	return nil
}

func degradedRecord(since time.Time, detail string) Record {
	return Record{Action: ActionDegraded, Result: Failure, Since: since, Detail: detail}
}

// inspect probes the sink, and writes the periodic records that are due.
func (l *Log) inspect(ctx context.Context, oldest Record) error {
	if err := l.sink.probe(ctx); err != nil {
		return err
	}
	if err := l.noteRollOver(ctx, oldest); err != nil {
		return err
	}
	return l.checkLiveness(ctx)
}

// noteRollOver says that records are being overwritten: each hour, and whenever the last notice has itself been overwritten.
func (l *Log) noteRollOver(ctx context.Context, oldest Record) error {
	noticeHeld := time.Since(l.rollOverNoted) < rollOverPeriod && !oldest.Time.After(l.rollOverNoted)
	if !oldest.rolledOver() || noticeHeld {
		return nil
	}
	notice := l.stamp(Record{Action: ActionRollOver, Result: Success, Since: oldest.Time, Detail: "the collection is full; records before this period were overwritten"})
	if err := l.sink.insert(ctx, notice); err != nil {
		return err
	}
	l.rollOverNoted = notice.Time
	l.logger.Warn("the audit collection is full, and its oldest records are being overwritten", "reaches_back_to", oldest.Time)
	return nil
}

// rolledOver tells from the oldest record whether there were older ones.
func (r Record) rolledOver() bool { return !r.ID.IsZero() && r.Action != ActionCreated }
