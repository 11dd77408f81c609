package remote

import (
	"slices"
	"time"
)

const (
	maxBacklog = 50_000
	maxBatch   = 1000
	// Anyone can cause a refusal, so only so many for one user in one period
	// get a record each. Otherwise a flood would push the history out.
	floodLimit  = 100
	floodPeriod = time.Minute
)

// backlog holds the records that wait to be written, and counts those that it cannot hold.
type backlog struct {
	records     []Record
	dropped     int64
	failures    map[string]int64 // by user, since periodStart
	periodStart time.Time
}

func (b *backlog) note(r Record) {
	if r.Result == Failure {
		if b.failures == nil {
			b.failures, b.periodStart = map[string]int64{}, r.Time
		}
		if b.failures[r.UserID]++; b.failures[r.UserID] > floodLimit {
			return
		}
	}
	if len(b.records) >= maxBacklog {
		b.dropped++
		return
	}
	b.add(r)
}

// add is for records that must not be dropped, and are few.
func (b *backlog) add(r Record) { b.records = append(b.records, r) }

// peek returns the queued records, with the summaries that are due. The records stay until discard.
func (b *backlog) peek(final bool, stamp func(Record) Record) []Record {
	if final || time.Since(b.periodStart) >= floodPeriod {
		for user, n := range b.failures {
			if n > floodLimit {
				b.add(stamp(Record{Action: ActionFlood, Result: Failure, UserID: user, Count: n - floodLimit, Since: b.periodStart}))
			}
		}
		b.failures = nil
	}
	if b.dropped > 0 {
		b.add(stamp(Record{Action: ActionDropped, Result: Failure, Count: b.dropped, Detail: "reads and refusals that did not fit in memory"}))
		b.dropped = 0
	}
	return slices.Clip(b.records)
}

func (b *backlog) discard(n int) {
	if b.records = b.records[n:]; len(b.records) == 0 {
		b.records = nil
	}
}
