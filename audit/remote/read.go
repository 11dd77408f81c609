package remote

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// Filter picks records. An empty field matches all.
type Filter struct {
	Since, Until time.Time // Until is not included
	UserIDs      []string
	Agent        string
}

// Retention is how far back the collection goes.
type Retention struct {
	Oldest     time.Time // zero if there is no record
	RolledOver bool      // older records have been overwritten
}

// RetentionOf says how far back db's collection goes.
func RetentionOf(ctx context.Context, db *mongo.Database) (Retention, error) {
	oldest, err := newSink(db).oldest(ctx)
	return Retention{oldest.Time, oldest.rolledOver()}, err
}

// Read passes on the matching records, oldest first. Outages that overlap the
// period match whatever the user and agent, since they may hide what those did.
func Read(ctx context.Context, db *mongo.Database, f Filter, each func(Record) error) error {
	order := bson.D{{Key: "timestamp", Value: 1}, {Key: "_id", Value: 1}}
	cursor, err := newSink(db).Find(ctx, f.query(), options.Find().SetSort(order).SetAllowDiskUse(true))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		var r Record
		if err := cursor.Decode(&r); err != nil {
			return err
		}
		if err := each(r); err != nil {
			return err
		}
	}
	return cursor.Err()
}

func (f Filter) query() bson.M {
	events, outages := bson.M{}, bson.M{"action_type": ActionDegraded}
	if !f.Until.IsZero() {
		events["timestamp"] = bson.M{"$lt": f.Until}
		outages["since"] = bson.M{"$lt": f.Until}
	}
	if f.UserIDs != nil {
		events["user_id"] = bson.M{"$in": f.UserIDs}
	}
	if f.Agent != "" {
		events["agent_id"] = f.Agent
	}
	return bson.M{"timestamp": bson.M{"$gte": f.Since}, "$or": []bson.M{events, outages}}
}
