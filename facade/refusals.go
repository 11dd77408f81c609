package facade

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"glados-agent/audit"
	"glados-agent/facade/tools"
)

const (
	refusalBurst   = 200 // recorded one by one, before a flood is summarised
	summaryPeriod  = time.Second
	maxSummaries   = 8 // per period; the rest share one record
	summaryOfFlood = "a flood, summarised"
)

// refusals records refused calls, and summarises a flood so that it cannot fill the disk.
type refusals struct {
	log    *audit.Log
	single *rate.Limiter

	mu     sync.Mutex
	counts map[flood]int
	timer  *time.Timer // runs while counts is not empty
}

type flood struct{ agent, action, code string }

func newRefusals(log *audit.Log) *refusals {
	return &refusals{log: log, single: rate.NewLimiter(1, refusalBurst), counts: map[flood]int{}}
}

func (r *refusals) note(record audit.Record) {
	// A rate limit is a flood by definition, and leaves the burst to other refusals.
	if record.Error != string(tools.RateLimited) && r.single.Allow() {
		r.log.Note(record)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := flood{record.Agent, record.Action, record.Error}
	if r.counts[key] == 0 && len(r.counts) >= maxSummaries {
		key = flood{severalNames, "several", "refused"}
	}
	r.counts[key]++
	if r.timer == nil {
		r.timer = time.AfterFunc(summaryPeriod, r.flush)
	}
}

func (r *refusals) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, count := range r.counts {
		r.log.Note(audit.Record{Agent: key.agent, Action: key.action, Result: audit.Failure, Error: key.code, Detail: summaryOfFlood, Count: count})
	}
	clear(r.counts)
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
}

// Close records what is still only counted.
func (r *refusals) Close() error {
	r.flush()
	return nil
}
