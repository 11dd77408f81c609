package remote

import (
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// The ways in which the collection can be unfit for use.
var (
	ErrMissing   = errors.New("the audit collection " + Collection + " does not exist")
	ErrNotCapped = errors.New("the audit collection " + Collection + " is not capped")
)

// MongoDB's error codes.
const (
	codeBadValue        = 2
	codeOtherCollection = 361
	codeDuplicateKey    = 11000
)

// sink is the collection, written with a journaled majority whatever the URI asks for.
type sink struct{ *mongo.Collection }

func newSink(db *mongo.Database) sink {
	journal := true
	durable := &writeconcern.WriteConcern{W: "majority", Journal: &journal}
	return sink{db.Collection(Collection, options.Collection().SetWriteConcern(durable).SetReadPreference(readpref.Primary()))}
}

// oldest returns the first record still held, or none, and checks that the
// collection exists and is capped. Role may not read a collection's options,
// but MongoDB refuses a tailable cursor on an uncapped one.
func (s sink) oldest(ctx context.Context) (r Record, err error) {
	cursor, err := s.Find(ctx, bson.D{}, options.Find().SetCursorType(options.Tailable).SetLimit(1))
	if server, ok := errors.AsType[mongo.ServerError](err); ok && server.HasErrorCode(codeBadValue) {
		return r, ErrNotCapped
	}
	if err != nil {
		return r, err
	}
	defer cursor.Close(ctx)
	if cursor.TryNext(ctx) {
		return r, cursor.Decode(&r)
	}
	names, err := s.Database().ListCollectionNames(ctx, bson.M{"name": Collection}, options.ListCollections().SetAuthorizedCollections(true))
	if err == nil && len(names) == 0 {
		err = ErrMissing
	}
	return r, err
}

// insert stores records, of which some may have landed before. Call oldest
// first: an insert into a missing collection creates an uncapped one.
func (s sink) insert(ctx context.Context, records ...Record) error {
	_, err := s.InsertMany(ctx, records, options.InsertMany().SetOrdered(false))
	bulk, ok := errors.AsType[mongo.BulkWriteException](err)
	fresh := func(e mongo.BulkWriteError) bool { return e.Code != codeDuplicateKey }
	if ok && bulk.WriteConcernError == nil && !slices.ContainsFunc(bulk.WriteErrors, fresh) {
		return nil
	}
	return err
}

// probe makes an insert that needs what a record needs (the privilege, the write
// lock, a majority), and then cannot land: it is meant for a collection of another UUID.
func (s sink) probe(ctx context.Context) error {
	err := s.Database().RunCommand(ctx, bson.D{
		{Key: "insert", Value: Collection},
		{Key: "documents", Value: []bson.D{{}}},
		{Key: "collectionUUID", Value: bson.Binary{Subtype: bson.TypeBinaryUUID, Data: make([]byte, 16)}},
		{Key: "writeConcern", Value: bson.M{"w": "majority", "j": true}},
	}).Err()
	if refusal, ok := errors.AsType[mongo.WriteException](err); ok && refusal.WriteConcernError == nil && refusal.HasErrorCode(codeOtherCollection) {
		return nil
	}
	return err
}

// lacksMajority recognises a primary that an arbiter keeps in office while no majority has its last write.
func (s sink) lacksMajority() bool {
	ctx, cancel := context.WithTimeout(context.Background(), probePeriod)
	defer cancel()
	hello, err := s.Database().RunCommand(ctx, bson.D{{Key: "hello", Value: 1}}).Raw()
	return err == nil && !hello.Lookup("arbiters").IsZero() && !hello.Lookup("lastWrite", "opTime").Equal(hello.Lookup("lastWrite", "majorityOpTime"))
}
