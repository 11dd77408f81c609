package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/sync/semaphore"
)

// ErrDegraded is wrapped by every failure to write.
var ErrDegraded = errors.New("the remote audit log cannot be written")

const (
	// WriteTimeout is how long a write may take before the sink counts as down.
	WriteTimeout = 2500 * time.Millisecond

	flushPeriod = 100 * time.Millisecond
	probePeriod = time.Second
)

// Log is one replica's handle on the collection.
type Log struct {
	sink       sink
	replica    string
	logger     *slog.Logger
	outageLock *semaphore.Weighted // one degraded-mode record at a time
	stop       context.CancelFunc
	stopped    chan struct{}

	// Only checkHealth uses these.
	probed, rollOverNoted time.Time
	liveness              liveness

	noMajority atomic.Bool

	mu            sync.Mutex
	degradedSince time.Time // when the outage began; zero while healthy
	recoveredAt   time.Time // when the last outage was recorded
	waiting       backlog
}

// Open refuses a missing or uncapped collection. If the database cannot say,
// the log begins degraded, and checks again before every write.
func Open(ctx context.Context, db *mongo.Database, logger *slog.Logger) (*Log, error) {
	l := &Log{sink: newSink(db), replica: rand.Text()[:12], logger: logger, outageLock: semaphore.NewWeighted(1), stopped: make(chan struct{})}
	began := time.Now()
	checking, cancel := context.WithTimeout(ctx, WriteTimeout)
	defer cancel()
	if _, err := l.sink.oldest(checking); errors.Is(err, ErrMissing) || errors.Is(err, ErrNotCapped) {
		return nil, err
	} else if err != nil {
		_ = l.Fail(began, err)
	} else {
		l.checkHealth()
	}
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.run(ctx)
	return l, nil
}

// Commit returns once a majority has journaled r. It gives up at ctx's
// deadline or after WriteTimeout; r may then have landed all the same.
func (l *Log) Commit(ctx context.Context, r Record) error { return l.write(ctx, l.stamp(r)) }

// CommitOrQueue is Commit for what has already happened: if r cannot be written now, it is written later.
func (l *Log) CommitOrQueue(r Record) {
	if r = l.stamp(r); l.write(context.Background(), r) != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.add(r)
	}
}

// Note queues r, and never blocks. A flood of one user's failures is summarised.
func (l *Log) Note(r Record) {
	r = l.stamp(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting.note(r)
}

// Degraded reports whether the last write or probe failed.
func (l *Log) Degraded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.degradedSince.IsZero()
}

// Close writes the backlog and a stop record. If it cannot,
// the next replica to run records the period.
func (l *Log) Close() error {
	l.stop()
	<-l.stopped
	if err := l.flush(true); err != nil {
		return err
	}
	return l.Commit(context.Background(), Record{Action: ActionStop, Result: Success, Time: after(time.Now())})
}

func (l *Log) stamp(r Record) Record { return r.stamped(l.replica) }

func (l *Log) run(ctx context.Context) {
	defer close(l.stopped)
	for ticks := time.Tick(flushPeriod); ctx.Err() == nil; {
		_ = l.flush(false) // A failure has marked the log degraded, and the records still wait.
		if time.Since(l.probed) >= probePeriod {
			l.checkHealth()
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// checkHealth keeps the log's health current while no one writes.
func (l *Log) checkHealth() {
	l.probed = time.Now()
	noMajority := l.attempt(context.Background(), l.inspect) != nil && l.sink.lacksMajority()
	if !l.noMajority.Swap(noMajority) && noMajority {
		l.logger.Error(NoMajority)
	}
}

// flush writes the backlog. While the sink is down it writes nothing, and checkHealth does the retrying.
func (l *Log) flush(final bool) error {
	if !final && l.Degraded() {
		return nil
	}
	l.mu.Lock()
	records := l.waiting.peek(final, l.stamp)
	l.mu.Unlock()
	for batch := range slices.Chunk(records, maxBatch) {
		if err := l.write(context.Background(), batch...); err != nil {
			return err
		}
		l.mu.Lock()
		l.waiting.discard(len(batch))
		l.mu.Unlock()
	}
	return nil
}

func (l *Log) write(ctx context.Context, records ...Record) error {
	return l.attempt(ctx, func(ctx context.Context, _ Record) error { return l.sink.insert(ctx, records...) })
}

// attempt runs every operation on the sink: it checks the collection, records an
// outage that has ended, does the work, and keeps the log's health.
func (l *Log) attempt(ctx context.Context, work func(ctx context.Context, oldest Record) error) error {
	began := time.Now()
	deadline := began.Add(WriteTimeout)
	if earlier, ok := ctx.Deadline(); ok && earlier.Before(deadline) {
		deadline = earlier
	}
	// A cancelled request must not count as an outage.
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()
	oldest, err := l.sink.oldest(ctx)
	if err == nil {
		err = l.endOutage(ctx)
	}
	if err == nil {
		err = work(ctx, oldest)
	}
	if err != nil {
		return l.Fail(began, err)
	}
	return nil
}
