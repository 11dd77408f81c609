package remote

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

var byReplica = bson.D{{Key: "replica", Value: 1}, {Key: "timestamp", Value: -1}}

// stopRecord ends a run. It sorts after the run's other records, whose times are whole milliseconds.
func stopRecord(after time.Time, result Result) Record {
	return Record{Action: ActionStop, Result: result, Time: after.Add(time.Millisecond)}
}

// recordLostReplicas writes a degraded-mode record for each run that is no longer
// connected and never recorded its stop: it crashed, or was stopped during an
// outage, and took what it knew with it. This needs no state but the collection.
func (l *Log) recordLostReplicas(ctx context.Context) error {
	// A replica connects before its first record and writes its last before it
	// disconnects, so one that comes or goes meanwhile is in one of the two lists.
	before, err := l.connected(ctx)
	if err != nil {
		return err
	}
	open, err := aggregate[Record](ctx, l.sink.Collection, []bson.M{
		{"$sort": byReplica},
		{"$group": bson.M{"_id": "$replica", "last": bson.M{"$first": "$$ROOT"}}},
		{"$replaceWith": "$last"},
		{"$match": bson.M{"action_type": bson.M{"$ne": ActionStop}, "replica": bson.M{"$nin": append(before, l.replica), "$exists": true}}},
	})
	if err != nil || len(open) == 0 {
		return err
	}
	after, err := l.connected(ctx)
	if err != nil {
		return err
	}
	for _, last := range open {
		if !slices.Contains(after, last.Replica) {
			if err := l.sink.insert(ctx, lostRecords(last)...); err != nil {
				return err
			}
			l.logger.Warn("a replica ended without recording its stop", "replica", last.Replica, "last_record", last.Time)
		}
	}
	return nil
}

// lostRecords have ids derived from last's, so that of all who notice, one writes them.
func lostRecords(last Record) []Record {
	outage := degradedRecord(last.Time, "a replica crashed, or stopped while the audit log could not be written; the period begins at its last record").stamped(last.Replica)
	latest := slices.MaxFunc([]time.Time{outage.Time, last.Time}, time.Time.Compare)
	stop := stopRecord(latest, Failure).stamped(last.Replica)
	ids := sha256.Sum256(last.ID[:])
	outage.ID, stop.ID = bson.ObjectID(ids[:12]), bson.ObjectID(ids[12:24])
	return []Record{outage, stop}
}

// connected lists the application names of this database user's connections, which needs no privilege.
func (l *Log) connected(ctx context.Context) ([]string, error) {
	clients, err := aggregate[struct {
		Name string `bson:"_id"`
	}](ctx, l.sink.Database().Client().Database("admin"), []bson.M{
		{"$currentOp": bson.M{"idleConnections": true}},
		{"$group": bson.M{"_id": "$appName"}},
	})
	var names []string
	for _, client := range clients {
		names = append(names, client.Name)
	}
	return names, err
}

type aggregator interface {
	Aggregate(context.Context, any, ...options.Lister[options.AggregateOptions]) (*mongo.Cursor, error)
}

func aggregate[T any](ctx context.Context, on aggregator, pipeline []bson.M) (all []T, err error) {
	cursor, err := on.Aggregate(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	err = cursor.All(ctx, &all)
	return all, err
}
