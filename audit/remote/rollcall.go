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

// A replica that crashes, or is stopped during an outage, takes what it knew with
// it, and has no disk to leave it on. So each start is a roll call: every running
// replica answers with a record, and a run that has neither answered nor recorded
// its stop gets a degraded-mode record, from its last record until now.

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

// rollCall is this replica's part in them.
type rollCall struct {
	started  time.Time     // when its own start was recorded
	counted  bool          // it has looked at the answers to that
	answered bson.ObjectID // the latest start that it has seen
}

// after is now, or if that would not sort after t, just after t. Stored times are whole milliseconds.
func after(t time.Time) time.Time {
	return slices.MaxFunc([]time.Time{time.Now(), t.Add(time.Millisecond)}, time.Time.Compare)
}

func (l *Log) takePart(ctx context.Context) error {
	if l.roll.started.IsZero() {
		start := l.stamp(Record{Action: ActionStart, Result: Success})
		if err := l.sink.insert(ctx, start); err != nil {
			return err
		}
		l.roll.started, l.roll.answered = start.Time, start.ID
		return nil
	}
	if err := l.answer(ctx); err != nil {
		return err
	}
	l.mu.Lock()
	healed := l.healed // The others may have been waiting for the database too.
	l.mu.Unlock()
	if !l.roll.counted && min(time.Since(l.roll.started), time.Since(healed)) > answerTime {
		err := l.recordLostReplicas(ctx)
		if l.roll.counted = err == nil; err != nil { // no outage: records can still be written
			l.logger.Error("cannot look for replicas that ended without a record", "cause", err)
		}
	}
	return nil
}

func (l *Log) answer(ctx context.Context) error {
	var latest Record
	err := l.sink.FindOne(ctx, bson.M{"action_type": ActionStart}, options.FindOne().SetSort(bson.M{"timestamp": -1})).Decode(&latest)
	if errors.Is(err, mongo.ErrNoDocuments) || err == nil && latest.ID == l.roll.answered {
		return nil
	}
	if err == nil {
		err = l.sink.insert(ctx, l.stamp(Record{Action: ActionAlive, Result: Success, Time: after(latest.Time)}))
	}
	if err == nil {
		l.roll.answered = latest.ID
	}
	return err
}

func (l *Log) recordLostReplicas(ctx context.Context) error {
	cursor, err := l.sink.Aggregate(ctx, []bson.M{
		{"$sort": byReplica},
		{"$group": bson.M{"_id": "$replica", "last": bson.M{"$first": "$$ROOT"}}},
		{"$replaceWith": "$last"},
		{"$match": bson.M{"replica": bson.M{"$exists": true, "$ne": l.replica}, "timestamp": bson.M{"$lt": l.roll.started}}},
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

// lostRecord has an id derived from last's, so that of all who notice, one writes it.
func lostRecord(last Record) Record {
	r := degradedRecord(last.Time, "a replica crashed, or stopped while the audit log could not be written; the period begins at its last record").stamped(last.Replica)
	digest := sha256.Sum256(last.ID[:])
	r.ID, r.Time, r.Error = bson.ObjectID(digest[:len(r.ID)]), after(last.Time), errorLost
	return r
}
