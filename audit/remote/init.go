package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// Init creates the collection, capped at size bytes, with its validator and
// indexes. An existing one keeps its records and its size. It needs an administrator.
func Init(ctx context.Context, db *mongo.Database, size int64) error {
	s := newSink(db)
	oldest, err := s.oldest(ctx)
	if errors.Is(err, ErrMissing) {
		err = db.CreateCollection(ctx, Collection, options.CreateCollection().SetCapped(true).SetSizeInBytes(size).SetValidator(validator()))
	} else if err == nil {
		err = db.RunCommand(ctx, bson.D{{Key: "collMod", Value: Collection}, {Key: "validator", Value: validator()}}).Err()
	}
	if err != nil {
		return err
	}
	hasHead := bson.M{"head.log": bson.M{"$exists": true}}
	_, err = s.Indexes().CreateMany(ctx, []mongo.IndexModel{
		{Keys: bson.D{{Key: "timestamp", Value: 1}}},
		{Keys: bson.D{{Key: "user_id", Value: 1}, {Key: "timestamp", Value: 1}}},
		{Keys: byReplica},
		{Keys: byAction, Options: options.Index().SetPartialFilterExpression(bson.M{"action_type": ActionStart})},
		{Keys: bson.D{{Key: "head.log", Value: 1}, {Key: "head.seq", Value: -1}}, Options: options.Index().SetPartialFilterExpression(hasHead)},
	})
	if err != nil || !oldest.ID.IsZero() {
		return err
	}
	// While this record is the oldest, nothing has been overwritten.
	return s.insert(ctx, Record{Action: ActionCreated, Result: Success}.stamped(""))
}

// validator admits only Record's fields, none long enough to push the others out.
func validator() bson.M {
	text := bson.M{"bsonType": "string", "maxLength": 200}
	number := bson.M{"bsonType": "number"}
	date := bson.M{"bsonType": "date"}
	object := func(properties bson.M, required ...string) bson.M {
		return bson.M{"bsonType": "object", "additionalProperties": false, "properties": properties, "required": required}
	}
	return bson.M{"$jsonSchema": object(bson.M{
		"_id": bson.M{"bsonType": "objectId"}, "v": number, "count": number, "timestamp": date, "since": date,
		"event_id": text, "user_id": text, "action_type": text, "agent_id": text, "error": text,
		"experiment_id": text, "file_id": text, "github_id": text, "detail": text, "replica": text,
		"action_result": bson.M{"enum": []Result{Pending, Success, Failure}},
		"head":          object(bson.M{"log": text, "seq": number, "mac": text}, "log", "seq", "mac"),
	}, "event_id", "user_id", "timestamp", "action_type", "action_result", "agent_id")}
}

// CanRewrite reports whether db's login could change or remove records, which a server's should not.
func CanRewrite(ctx context.Context, db *mongo.Database) (bool, error) {
	var status struct {
		AuthInfo struct {
			Users      []bson.Raw `bson:"authenticatedUsers"`
			Privileges []struct {
				Resource struct {
					DB, Collection *string
					Any            bool `bson:"anyResource"`
				}
				Actions []string
			} `bson:"authenticatedUserPrivileges"`
		} `bson:"authInfo"`
	}
	err := db.RunCommand(ctx, bson.D{{Key: "connectionStatus", Value: 1}, {Key: "showPrivileges", Value: true}}).Decode(&status)
	if err != nil {
		return false, fmt.Errorf("reading the login's privileges: %w", err)
	}
	covers := func(pattern *string, name string) bool { return pattern != nil && (*pattern == "" || *pattern == name) }
	rewrites := func(action string) bool {
		return slices.Contains([]string{"update", "remove", "dropCollection", "dropDatabase", "collMod", "anyAction"}, action)
	}
	for _, p := range status.AuthInfo.Privileges {
		reaches := p.Resource.Any || covers(p.Resource.DB, db.Name()) && covers(p.Resource.Collection, Collection)
		if reaches && slices.ContainsFunc(p.Actions, rewrites) {
			return true, nil
		}
	}
	return len(status.AuthInfo.Users) == 0, nil // with authentication off, anyone can
}
