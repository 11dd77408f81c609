// Package mongostore is the server's store: GLADOS's own database, in the forms
// that its web app and runner read, and its backend for running experiments.
package mongostore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"glados-agent/internal/glados"
	"glados-agent/keys"
)

// Database is GLADOS's.
const Database = "gladosdb"

const (
	// queryTimeout bounds one database operation.
	queryTimeout = 10 * time.Second
	// selectTimeout is how long an operation waits for a primary to appear.
	selectTimeout = 2 * time.Second
	// maxConnecting lets a burst of requests open their connections side by side.
	// Two at a time, the driver's default, the last can wait so long that it counts as an outage.
	maxConnecting = 16
)

// Connect returns GLADOS's database, without waiting for it to answer.
// It reads from the primary and writes with a majority, whatever the URI asks for.
func Connect(uri keys.Secret) (*mongo.Database, error) {
	client, err := mongo.Connect(options.Client().ApplyURI(uri.Reveal()).SetAppName("glados-agent").
		SetReadPreference(readpref.Primary()).SetWriteConcern(writeconcern.Majority()).
		SetServerSelectionTimeout(selectTimeout).SetTimeout(queryTimeout).SetMaxConnecting(maxConnecting))
	if err != nil { // The driver's error may quote the password.
		return nil, errors.New("the database's address is not a usable MongoDB URI; check its scheme, host and options, and percent-encode the password")
	}
	return client.Database(Database), nil
}

// Disconnect closes Connect's connections, without waiting long for a database that is down.
func Disconnect(db *mongo.Database) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = db.Client().Disconnect(ctx) // the connections are closed either way
}

// Store keeps no state of its own, so any number of replicas can share a database.
type Store struct {
	db                           *mongo.Database
	users, accounts, experiments *mongo.Collection
	backend                      *Backend
}

// New returns the store over db.
func New(db *mongo.Database, backend *Backend) *Store {
	return &Store{db, db.Collection("users"), db.Collection("accounts"), db.Collection("experiments"), backend}
}

// readError gives a Problem to the error of an operation that changes nothing.
func readError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, mongo.ErrNoDocuments):
		return glados.ErrNotFound
	}
	return fmt.Errorf("%w: %w", glados.ErrUnavailable, err)
}

// writeError is for a write, which may have landed although it failed.
func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", glados.ErrUnknown, err)
}

// objectID parses an id. A malformed one becomes the zero id, which nothing has.
func objectID(id string) bson.ObjectID {
	parsed, _ := bson.ObjectIDFromHex(id)
	return parsed
}

// Stock GLADOS stores whatever a manifest holds, so a field can have any type.
// These read one, and give the zero value for a wrong type.

func text(doc bson.Raw, path ...string) string {
	s, _ := doc.Lookup(path...).StringValueOK()
	return s
}

func number(doc bson.Raw, path ...string) int64 {
	n, _ := doc.Lookup(path...).AsInt64OK()
	return n
}

func idOf(doc bson.Raw) bson.ObjectID {
	id, _ := doc.Lookup("_id").ObjectIDOK()
	return id
}

func findAll(ctx context.Context, c *mongo.Collection, filter bson.M, fields bson.D) (docs []bson.Raw, err error) {
	cursor, err := c.Find(ctx, filter, options.Find().SetProjection(fields))
	if err == nil {
		err = cursor.All(ctx, &docs)
	}
	return docs, readError(err)
}

// only is a projection.
func only(fields ...string) (projection bson.D) {
	for _, field := range fields {
		projection = append(projection, bson.E{Key: field, Value: 1})
	}
	return projection
}
