package remote

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// A replica has no disk, so its queued records are lost if it crashes or is stopped
// during an outage. To detect that, every running replica writes an "alive" record
// when it sees another one start. A replica that has written neither that nor a stop
// record gets a degraded-mode record, covering the time since its last record.

const (
	// answerTime is how long a running replica may need to see a start and answer it.
	answerTime = probePeriod + WriteTimeout + 5*flushPeriod
	// errorLost marks the degraded-mode record that ends the run of a lost replica.
	errorLost = "replica_lost"
)

var (
	byReplica = bson.D{{Key: "replica", Value: 1}, {Key: "timestamp", Value: -1}}
	byAction  = bson.D{{Key: "action_type", Value: 1}, {Key: "timestamp", Value: -1}}
)

// liveness is this replica's state in the search for lost replicas.
type liveness struct {
	started  time.Time     // when its own start was recorded
	checked  bool          // it has searched for lost replicas since then
	answered bson.ObjectID // the latest start that it has seen
}

// after is now, or if that would not sort after t, just after t. Stored times are whole milliseconds.
func after(t time.Time) time.Time {
	return slices.MaxFunc([]time.Time{time.Now(), t.Add(time.Millisecond)}, time.Time.Compare)
}

func (l *Log) checkLiveness(ctx context.Context) error {
	if l.liveness.started.IsZero() {
		start := l.stamp(Record{Action: ActionStart, Result: Success})
		if err := l.sink.insert(ctx, start); err != nil {
			return err
		}
		l.liveness.started, l.liveness.answered = start.Time, start.ID
		return nil
	}
	if err := l.reportAlive(ctx); err != nil {
		return err
	}
	l.mu.Lock()
	recoveredAt := l.recoveredAt // The others may have been waiting for the database too.
	l.mu.Unlock()
	if !l.liveness.checked && min(time.Since(l.liveness.started), time.Since(recoveredAt)) > answerTime {
		err := l.recordLostReplicas(ctx)
		if l.liveness.checked = err == nil; err != nil { // no outage: records can still be written
			l.logger.Error("cannot look for replicas that ended without a record", "cause", err)
		}
	}
	return nil
}

func (l *Log) reportAlive(ctx context.Context) error {
	var latest Record
	err := l.sink.FindOne(ctx, bson.M{"action_type": ActionStart}, options.FindOne().SetSort(bson.M{"timestamp": -1})).Decode(&latest)
	if errors.Is(err, mongo.ErrNoDocuments) || err == nil && latest.ID == l.liveness.answered {
		return nil
	}
	if err == nil {
		err = l.sink.insert(ctx, l.stamp(Record{Action: ActionAlive, Result: Success, Time: after(latest.Time)}))
	}
	if err == nil {
		l.liveness.answered = latest.ID
	}
	return err
}

func (l *Log) recordLostReplicas(ctx context.Context) error {
	cursor, err := l.sink.Aggregate(ctx, []bson.M{
		{"$sort": byReplica},
		{"$group": bson.M{"_id": "$replica", "last": bson.M{"$first": "$$ROOT"}}},
		{"$replaceWith": "$last"},
		{"$match": bson.M{"replica": bson.M{"$exists": true, "$ne": l.replica}, "timestamp": bson.M{"$lt": l.liveness.started}}},
		{"$match": bson.M{"action_type": bson.M{"$ne": ActionStop}, "error": bson.M{"$ne": errorLost}}},
	})
	if err != nil {
		return err
	}
	var silent []Record
	if err := cursor.All(ctx, &silent); err != nil {
		return err
	}
	for _, last := range silent {
		if err := l.sink.insert(ctx, lostRecord(last)); err != nil {
			return err
		}
		l.logger.Warn("a replica ended without recording its stop", "replica", last.Replica, "last_record", last.Time)
	}
	return nil
}

// lostRecord has an id derived from last's, so that it is stored once however many replicas write it.
func lostRecord(last Record) Record {
	r := degradedRecord(last.Time, "a replica crashed, or stopped while the audit log could not be written; the period begins at its last record").stamped(last.Replica)
	digest := sha256.Sum256(last.ID[:])
	r.ID, r.Time, r.Error = bson.ObjectID(digest[:len(r.ID)]), after(last.Time), errorLost
	return r
}
