package mongostore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"glados-agent/internal/glados"
)

const (
	// logLag is how long after an experiment's end its log is waited for: the runner stores it last.
	logLag = 3 * time.Second
	// chunksPerBatch keeps a download near 2 MiB of memory. MongoDB's own batches are 16 MiB.
	chunksPerBatch = 8
)

var (
	outputBuckets = map[glados.Kind]string{glados.Results: "resultsBucket", glados.Logs: "logsBucket", glados.Archive: "zipsBucket"}
	newestFirst   = options.FindOne().SetSort(bson.M{"uploadDate": -1})
)

func outputsOf(id string) bson.M { return bson.M{"metadata.experimentId": id} }

// Open streams the newest stored output. Unlike stock GLADOS, it also serves
// those of a run that had failed trials, was archived, or ran twice.
func (s *Store) Open(ctx context.Context, user glados.User, id string, kind glados.Kind) (io.ReadCloser, int64, error) {
	e, err := s.find(ctx, user, id, false)
	if err != nil {
		return nil, 0, err
	}
	finished := time.UnixMilli(number(bson.Raw(e), "finishedAtEpochMilliseconds"))
	patience := time.Now().Add(min(logLag, logLag-time.Since(finished)))
	var file bson.Raw
	err = ctx.Err()
	poll(ctx, func() bool {
		file, err = s.files(outputBuckets[kind]).FindOne(ctx, outputsOf(id), newestFirst).Raw()
		return err == nil || kind != glados.Logs || time.Now().After(patience)
	})
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil, 0, glados.ErrNotAvailable
	} else if err != nil {
		return nil, 0, readError(err)
	}
	chunks, err := s.db.Collection(outputBuckets[kind]+".chunks").Find(ctx, bson.M{"files_id": idOf(file)},
		options.Find().SetSort(bson.M{"n": 1}).SetBatchSize(chunksPerBatch))
	if err != nil {
		return nil, 0, readError(err)
	}
	size := number(file, "length")
	return &download{ctx: ctx, chunks: chunks, left: size}, size, nil
}

// download reads a GridFS file. The driver's own reader cannot be given a
// batch size, and holds several of MongoDB's large batches for each download.
type download struct {
	ctx    context.Context
	chunks *mongo.Cursor
	next   int64  // the number of the chunk to come
	left   int64  // bytes in the chunks to come
	data   []byte // unread, of the current chunk
}

var errDamagedFile = errors.New("a stored file's chunks do not add up to it")

func (d *download) Read(p []byte) (int, error) {
	if len(d.data) == 0 {
		if d.left == 0 {
			return 0, io.EOF
		}
		if !d.chunks.Next(d.ctx) {
			return 0, cmp.Or(d.chunks.Err(), errDamagedFile)
		}
		_, data, _ := d.chunks.Current.Lookup("data").BinaryOK()
		if number(d.chunks.Current, "n") != d.next || len(data) == 0 || int64(len(data)) > d.left {
			return 0, errDamagedFile
		}
		d.data, d.next, d.left = data, d.next+1, d.left-int64(len(data))
	}
	n := copy(p, d.data)
	d.data = d.data[n:]
	return n, nil
}

func (d *download) Close() error { return d.chunks.Close(context.WithoutCancel(d.ctx)) }

func (s *Store) deleteOutputs(ctx context.Context, id string) error {
	for _, bucket := range outputBuckets {
		files, err := findAll(ctx, s.files(bucket), outputsOf(id), only("_id"))
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := s.bucket(bucket).Delete(ctx, idOf(file)); err != nil && !errors.Is(err, mongo.ErrFileNotFound) {
				return err
			}
		}
	}
	return nil
}
