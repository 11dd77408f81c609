package facade

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/keys"
)

// recorder writes the audit log.
type recorder struct {
	*audit.Log
	headAtOpen audit.Head
	repeats    repeatCounter
}

func newRecorder(log *audit.Log) *recorder {
	return &recorder{log, log.Head(), repeatCounter{
		log: log, singles: rate.NewLimiter(rate.Every(singlePeriod), singleBurst), seen: map[event]bool{}, counts: map[audit.Record]int{},
	}}
}

// intent returns once the record is durable as pending (S-8). Only then
// does it give r the event id that the outcome will share.
func (l *recorder) intent(r *audit.Record) error {
	intent := *r
	intent.EventID, intent.Result = audit.NewEventID(), audit.Pending
	if err := l.Commit(intent); err != nil {
		return err
	}
	r.EventID = intent.EventID
	return nil
}

// outcome cannot refuse, since the effect has happened. If the log is down, Note keeps r until it is back.
func (l *recorder) outcome(r audit.Record) {
	if l.Commit(r) != nil {
		l.Note(r)
	}
}

func (l *recorder) refuse(name, reason string) {
	l.repeats.note(audit.Record{Agent: recordedName(name), Action: "connect", Result: audit.Failure, Error: string(tools.Denied), Detail: reason}, "")
}

func recordedName(claimed string) string {
	if keys.CheckAgentName(claimed) != nil {
		return unknownName
	}
	return claimed
}

// Close first records what is still only counted.
func (l *recorder) Close() error {
	l.repeats.flush()
	return l.Log.Close()
}

const (
	countPeriod = time.Minute
	// Different events are recorded at once up to this rate, and counted beyond it.
	singleBurst  = 200
	singlePeriod = 2 * time.Second
	// maxCounts bounds the counts of one period. Past it they lose their ids, and past twice that their names.
	maxCounts = 16
)

// repeatCounter records reads, replays and refusals so that they cannot fill the disk.
// In each period an event is recorded the first time, and its repeats in one record at the end.
type repeatCounter struct {
	log     *audit.Log
	singles *rate.Limiter

	mu     sync.Mutex
	seen   map[event]bool
	counts map[audit.Record]int
	timer  *time.Timer // runs from a period's first event
}

type event struct {
	audit.Record
	unique string
}

// note records or counts r. The first with a given unique, if that is not empty, is recorded even in a flood.
func (c *repeatCounter) note(r audit.Record, unique string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer == nil {
		c.timer = time.AfterFunc(countPeriod, c.flush)
	}
	if e := (event{r, unique}); !c.seen[e] && (unique != "" || c.singles.Allow()) {
		c.seen[e] = true
		c.log.Note(r)
		return
	}
	if c.counts[r] == 0 && len(c.counts) >= maxCounts {
		r = audit.Record{Agent: r.Agent, Action: r.Action, Result: r.Result, Error: r.Error}
	}
	if c.counts[r] == 0 && len(c.counts) >= 2*maxCounts {
		r = audit.Record{Agent: severalNames, Action: "several", Result: r.Result}
	}
	c.counts[r]++
}

func (c *repeatCounter) flush() {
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
