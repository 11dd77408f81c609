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
	codeBadValue     = 2
	codeValidation   = 121
	codeDuplicateKey = 11000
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
	return ignoring(err, codeDuplicateKey)
}

// probe makes a write that needs all that a record needs (the privilege, the
// write lock, a majority) and stores nothing: it is both invalid and a duplicate.
func (s sink) probe(ctx context.Context, held Record) error {
	_, err := s.InsertMany(ctx, []bson.M{{"_id": held.ID}})
	return ignoring(err, codeValidation, codeDuplicateKey)
}

// ignoring drops an error that says only that documents were turned down with these codes.
func ignoring(err error, codes ...int) error {
	bulk, ok := errors.AsType[mongo.BulkWriteException](err)
	other := func(e mongo.BulkWriteError) bool { return !slices.Contains(codes, e.Code) }
	if ok && bulk.WriteConcernError == nil && !slices.ContainsFunc(bulk.WriteErrors, other) {
		return nil
	}
	return err
}
