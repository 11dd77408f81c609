package audit

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	countPeriod = time.Minute
	// Different events are recorded at once up to this rate, and counted beyond it.
	singleBurst  = 200
	singlePeriod = 2 * time.Second
	// maxCounts bounds the counts of one period. Past it they lose their ids, and past twice that their names.
	maxCounts = 16
)

// Counter records reads, replays and refusals so that they cannot fill the disk.
// In each period an event is recorded the first time, and its repeats in one record at the end.
type Counter struct {
	log     *Log
	singles *rate.Limiter
	shared  *rate.Limiter // of records that come with an event id

	mu     sync.Mutex
	seen   map[event]bool
	counts map[Record]int
	timer  *time.Timer // runs from a period's first event
}

// NewCounter makes a Counter that writes to log. Flush it before closing that.
func NewCounter(log *Log) *Counter {
	limiter := func() *rate.Limiter { return rate.NewLimiter(rate.Every(singlePeriod), singleBurst) }
	return &Counter{log: log, singles: limiter(), shared: limiter(), seen: map[event]bool{}, counts: map[Record]int{}}
}

type event struct {
	Record
	unique string
}

// Note records or counts r. The first with a given unique, if that is not empty, is recorded even in a flood.
// One with an event id, which another machine's log has too, is counted only in a flood.
func (c *Counter) Note(r Record, unique string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer == nil {
		c.timer = time.AfterFunc(countPeriod, c.Flush)
	}
	whole := r
	r.EventID = ""
	if e := (event{r, unique}); whole.EventID != "" && c.shared.Allow() || !c.seen[e] && (unique != "" || c.singles.Allow()) {
		c.seen[e] = true
		c.log.Note(whole)
		return
	}
	if c.counts[r] == 0 && len(c.counts) >= maxCounts {
		r = Record{Agent: r.Agent, Action: r.Action, Result: r.Result, Error: r.Error}
	}
	if c.counts[r] == 0 && len(c.counts) >= 2*maxCounts {
		r = Record{Agent: "(several)", Action: "several", Result: r.Result}
	}
	c.counts[r]++
}

// Flush records the counts, and begins a new period.
func (c *Counter) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for r, count := range c.counts {
		r.Count = count
		c.log.Note(r)
	}
	clear(c.counts)
	clear(c.seen)
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}
