package servertest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"glados-agent/internal/glados"
	"glados-agent/internal/test/stocktest"
)

// notManifest are the keys that GLADOS and the server add to a manifest.
var notManifest = []string{"_id", "file", "status", "creator", "creatorEmail", "creatorRole", "created", "finished",
	"estimatedTotalTimeMinutes", "totalExperimentRuns", "sharedUsers", "agentStart", "agentCancelledAtEpochMillis"}

// run reads and writes the database in the order, and with the types, that GLADOS's runner does.
func (b *Backend) run(ctx context.Context, id string) error {
	key, err := bson.ObjectIDFromHex(id)
	if err != nil {
		return err
	}
	set := func(fields bson.M) error {
		_, err := b.db.Collection("experiments").UpdateByID(ctx, key, bson.M{"$set": fields})
		return err
	}
	manifest, program, err := b.fetch(ctx, key)
	if err != nil {
		return err
	}
	if err := set(bson.M{"status": glados.Running, "startedAtEpochMillis": time.Now().UnixMilli()}); err != nil {
		return err
	}
	ended, failed, err := b.runTrials(ctx, manifest, program)
	if err != nil {
		return err
	}
	final := bson.M{"status": glados.Completed, "finished": true, "finishedAtEpochMilliseconds": time.Now().UnixMilli(),
		"totalExperimentRuns": int32(ended.Total), "passes": int32(ended.Current)}
	if failed && ended.Current > 0 {
		final["passes"], final["fails"] = int32(ended.Current-1), int32(1)
	}
	return errors.Join(
		b.StoreOutput(ctx, id, glados.Results, ended.Outputs[glados.Results]),
		b.StoreOutput(ctx, id, glados.Archive, ended.Outputs[glados.Archive]),
		set(final),
		b.StoreOutput(ctx, id, glados.Logs, ended.Outputs[glados.Logs]))
}

// fetch returns the stored document as a manifest, and the newest program that has its file's name.
func (b *Backend) fetch(ctx context.Context, key bson.ObjectID) (manifest, program []byte, err error) {
	raw, err := b.db.Collection("experiments").FindOne(ctx, bson.M{"_id": key}).Raw()
	var doc bson.D
	if err != nil || bson.Unmarshal(raw, &doc) != nil {
		return nil, nil, errors.Join(mongo.ErrNoDocuments, err)
	}
	doc = slices.DeleteFunc(doc, func(e bson.E) bool { return slices.Contains(notManifest, e.Key) })
	if manifest, err = bson.MarshalExtJSON(doc, false, false); err != nil {
		return nil, nil, err
	}
	fileID, _ := bson.ObjectIDFromHex(raw.Lookup("file").StringValue())
	var file struct{ Filename string }
	if err := b.db.Collection("fileBucket.files").FindOne(ctx, bson.M{"_id": fileID}).Decode(&file); err != nil {
		return nil, nil, err
	}
	var content bytes.Buffer
	_, err = b.bucket("fileBucket").DownloadToStreamByName(ctx, file.Filename, &content)
	return manifest, content.Bytes(), err
}

// runTrials has the stand-in for stock GLADOS do the running, so that both give the same outputs.
func (b *Backend) runTrials(ctx context.Context, manifest, program []byte) (ended stocktest.Experiment, failed bool, err error) {
	client := b.Trials.Client(stocktest.Token)
	name := fmt.Sprintf("%x", sha256.Sum256(program))
	file, err := client.Upload(ctx, name, io.NewSectionReader(bytes.NewReader(program), 0, int64(len(program))))
	if err != nil {
		return ended, false, err
	}
	id, err := client.Submit(ctx, file.ID, manifest)
	if err != nil {
		return ended, false, err
	}
	for err = client.Start(ctx, id); err == nil && !ended.Status.Ended(); err = ctx.Err() {
		time.Sleep(10 * time.Millisecond)
		all := b.Trials.Experiments()
		ended = all[slices.IndexFunc(all, func(e stocktest.Experiment) bool { return e.ID == id })]
	}
	results, _, refused := client.Download(ctx, id, glados.Results)
	if refused == nil {
		results.Close()
	}
	return ended, refused != nil, err
}

func (b *Backend) bucket(name string) *mongo.GridFSBucket {
	return b.db.GridFSBucket(options.GridFSBucket().SetName(name))
}

// StoreOutput stores an experiment's output as the runner does. An empty Output stores nothing.
func (b *Backend) StoreOutput(ctx context.Context, id string, kind glados.Kind, output stocktest.Output) error {
	if output.Open == nil {
		return nil
	}
	place := map[glados.Kind]struct{ bucket, name string }{
		glados.Results: {"resultsBucket", "results" + id},
		glados.Archive: {"zipsBucket", "results" + id + ".zip"},
		glados.Logs:    {"logsBucket", "log" + id + ".txt"},
	}[kind]
	_, err := b.bucket(place.bucket).UploadFromStream(ctx, place.name, output.Open(), options.GridFSUpload().SetMetadata(bson.M{"experimentId": id}))
	return err
}
