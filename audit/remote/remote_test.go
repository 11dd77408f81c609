package remote_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"glados-agent/audit/remote"
	"glados-agent/internal/server/mongostore"
	"glados-agent/internal/test/mongotest"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

type fixture struct {
	*mongotest.Server
	t      *testing.T
	uri    string
	stderr testkit.Output
}

func setUp(t *testing.T, size int64) *fixture {
	f := &fixture{Server: mongotest.Take(t), t: t}
	f.must(mongostore.Init(t.Context(), f.DB, size))
	f.uri = f.AddUser("writer", remote.Role)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) tryOpen() (*remote.Log, *mongo.Database, error) {
	db, err := mongostore.Connect(keys.NewSecret(f.uri))
	f.must(err)
	f.t.Cleanup(func() { mongostore.Disconnect(db) })
	log, err := remote.Open(f.t.Context(), db, slog.New(slog.NewTextHandler(&f.stderr, nil)))
	if err == nil {
		f.t.Cleanup(func() { _ = log.Close() })
	}
	return log, db, err
}

func (f *fixture) open() (*remote.Log, *mongo.Database) {
	log, db, err := f.tryOpen()
	f.must(err)
	return log, db
}

func (f *fixture) records(action string) (found []remote.Record) {
	f.must(remote.Read(f.t.Context(), f.DB, remote.Filter{}, func(r remote.Record) error {
		if r.Action == action {
			found = append(found, r)
		}
		return nil
	}))
	return found
}

var read = remote.Record{Action: "status", Result: remote.Success, UserID: "u"}

func TestTheRoleOnlyAppendsValidRecords(t *testing.T) {
	f, ctx := setUp(t, 1<<20), t.Context()
	f.must(mongostore.Init(ctx, f.DB, 1<<20))
	if created := f.records(remote.ActionCreated); len(created) != 1 {
		t.Errorf("after a second init: %+v", created)
	}
	log, db := f.open()
	f.must(log.Commit(ctx, read))
	c := db.Collection(remote.Collection)
	_, update := c.UpdateMany(ctx, bson.M{}, bson.M{"$set": bson.M{"user_id": "v"}})
	_, remove := c.DeleteMany(ctx, bson.M{})
	_, partial := c.InsertOne(ctx, bson.M{"event_id": "e"})
	_, huge := c.InsertOne(ctx, remote.Record{ID: bson.NewObjectID(), Result: remote.Success, Detail: strings.Repeat("x", 2<<20)})
	if i := slices.Index([]error{update, remove, partial, huge, c.Drop(ctx)}, nil); i >= 0 || len(f.records("status")) != 1 {
		t.Errorf("change %d was allowed", i)
	}
	writer, err := remote.CanRewrite(ctx, db)
	f.must(err)
	if root, _ := remote.CanRewrite(ctx, f.DB); writer || !root {
		t.Errorf("can rewrite: the writer %v, root %v", writer, root)
	}
}

func TestAMissingCollectionIsNeverCreated(t *testing.T) {
	f, ctx := setUp(t, 1<<20), t.Context()
	log, _ := f.open()
	f.Run("drop", remote.Collection)
	if err := log.Commit(ctx, read); !errors.Is(err, remote.ErrDegraded) {
		t.Errorf("commit: %v", err)
	}
	if _, _, err := f.tryOpen(); !errors.Is(err, remote.ErrMissing) {
		t.Errorf("open: %v", err)
	}
	f.Run("create", remote.Collection)
	_, _, err := f.tryOpen()
	for _, err := range []error{err, log.Commit(ctx, read), remote.Init(ctx, f.DB, 1<<20)} {
		if !errors.Is(err, remote.ErrNotCapped) {
			t.Errorf("uncapped: %v", err)
		}
	}
	f.Run("drop", remote.Collection)
	f.must(remote.Init(ctx, f.DB, 1<<20))
	f.must(log.Commit(ctx, read))
	if outages := f.records(remote.ActionDegraded); len(outages) != 1 {
		t.Errorf("outages: %+v", outages)
	}
}

func TestRollOverIsNeverSilent(t *testing.T) {
	f := setUp(t, 16<<10)
	log, db := f.open()
	if retention, err := remote.RetentionOf(t.Context(), db); err != nil || retention.RolledOver || retention.Oldest.IsZero() {
		t.Fatalf("at first: %+v, %v", retention, err)
	}
	for range 2 { // The second round overwrites the first notice.
		began := time.Now().Truncate(time.Millisecond)
		for range 200 {
			log.Note(read)
		}
		testkit.Eventually(t, "a notice", func() bool {
			return slices.ContainsFunc(f.records(remote.ActionRollOver), func(r remote.Record) bool { return !r.Since.Before(began) })
		})
		time.Sleep(2 * time.Millisecond)
	}
	if retention, _ := remote.RetentionOf(t.Context(), db); !retention.RolledOver || !strings.Contains(f.stderr.String(), "being overwritten") {
		t.Errorf("retention %+v, stderr %s", retention, &f.stderr)
	}
}

func TestAFloodOfRefusalsIsSummarised(t *testing.T) {
	f := setUp(t, 1<<20)
	log, _ := f.open()
	for range 20_000 {
		log.Note(remote.Record{Action: "start", Result: remote.Failure})
	}
	log.Note(remote.Record{Action: "delete", Result: remote.Failure, UserID: "u"})
	f.must(log.Close())
	full, summary := f.records("start"), f.records(remote.ActionFlood)
	if len(summary) != 1 || int(summary[0].Count)+len(full) != 20_000 || len(f.records("delete")) != 1 || len(f.records(remote.ActionCreated)) != 1 {
		t.Errorf("%d in full, and %+v", len(full), summary)
	}
}

func TestOnlyALostReplicaIsRecordedAndOnce(t *testing.T) {
	f := setUp(t, 1<<20)
	stopped, stoppedDB := f.open()
	f.must(stopped.Close())
	mongostore.Disconnect(stoppedDB)
	f.open() // lives on
	_, lostDB := f.open()
	mongostore.Disconnect(lostDB)
	lost := f.records(remote.ActionStart)[2]
	first, _ := f.open()
	second, _ := f.open()
	testkit.Eventually(t, "the record", func() bool { return f.records(remote.ActionDegraded) != nil })
	time.Sleep(2 * time.Second) // for the second to count too
	f.must(errors.Join(first.Close(), second.Close()))
	if outages := f.records(remote.ActionDegraded); len(outages) != 1 || outages[0].Replica != lost.Replica || !outages[0].Since.Equal(lost.Time) {
		t.Errorf("lost %+v, outages %+v", lost, outages)
	}
}
