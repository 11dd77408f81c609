package mongostore

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"glados-agent/internal/glados"
)

const (
	programBucket = "fileBucket"
	// transferTimeout bounds one upload or download.
	transferTimeout = time.Hour
)

func (s *Store) bucket(name string) *mongo.GridFSBucket {
	return s.db.GridFSBucket(options.GridFSBucket().SetName(name))
}

func (s *Store) files(bucket string) *mongo.Collection { return s.db.Collection(bucket + ".files") }

// storedName begins with the content's digest. GLADOS's runner takes the newest
// file of a name, whoever sent it; this way files of one name have the same bytes.
func storedName(name, digest string) string {
	if strings.HasPrefix(name, digest) {
		return name
	}
	return digest + "-" + name
}

// PutFile streams a program in under a random name and with no owner, and gives it both once it is whole.
func (s *Store) PutFile(ctx context.Context, user glados.User, name string, content io.Reader) (file glados.File, err error) {
	id, hash, bucket := bson.NewObjectID(), sha256.New(), s.bucket(programBucket)
	defer func() {
		if err != nil || file.Reuse {
			_ = bucket.Delete(ctx, id) // if this fails, the file stays with no owner and never runs
		}
	}()
	transfer, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	if err := bucket.UploadFromStreamWithID(transfer, id, "incomplete-"+rand.Text(), io.TeeReader(content, hash)); err != nil {
		return file, readError(err)
	}
	digest := hex.EncodeToString(hash.Sum(nil))
	if file, err = s.reuse(ctx, user, digest); !errors.Is(err, glados.ErrNotFound) {
		return file, err
	}
	metadata := bson.D{{Key: "userId", Value: user.ID}, {Key: "hash", Value: digest}, {Key: "lastUsedDate", Value: time.Now()}}
	_, err = s.files(programBucket).UpdateByID(ctx, id, bson.M{"$set": bson.M{"filename": storedName(name, digest), "metadata": metadata}})
	return glados.File{ID: id.Hex(), Name: name}, writeError(err)
}

// reuse finds the user's earlier copy of these bytes, if it is safe to run.
func (s *Store) reuse(ctx context.Context, user glados.User, digest string) (glados.File, error) {
	same := bson.M{"filename": bson.Regex{Pattern: "^" + regexp.QuoteMeta(digest)}, "metadata.userId": user.ID, "metadata.hash": digest}
	doc, err := s.files(programBucket).FindOneAndUpdate(ctx, same, bson.M{"$set": bson.M{"metadata.lastUsedDate": time.Now()}}).Raw()
	if err != nil {
		return glados.File{}, readError(err)
	}
	id := idOf(doc).Hex()
	if err = s.checkNotShadowed(ctx, id); errors.Is(err, glados.ErrConflict) {
		return glados.File{}, glados.ErrNotFound // a new copy will be the newest again
	}
	return glados.File{ID: id, Name: strings.TrimPrefix(text(doc, "filename"), digest+"-"), Reuse: true}, err
}

// PermitFile checks that the user uploaded the file.
func (s *Store) PermitFile(ctx context.Context, user glados.User, fileID string) error {
	return readError(s.files(programBucket).FindOne(ctx, bson.M{"_id": objectID(fileID), "metadata.userId": user.ID}).Err())
}

// checkNotShadowed is glados.ErrConflict unless the runner would get this file's
// bytes. Stock GLADOS's own upload route lets anyone take any name.
func (s *Store) checkNotShadowed(ctx context.Context, fileID string) error {
	files := s.files(programBucket)
	mine, err := files.FindOne(ctx, bson.M{"_id": objectID(fileID)}).Raw()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return fmt.Errorf("%w: the program is gone", glados.ErrConflict)
	} else if err != nil {
		return readError(err)
	}
	newest, err := files.FindOne(ctx, bson.M{"filename": text(mine, "filename")}, newestFirst).Raw()
	if err != nil {
		return readError(err)
	}
	digest := text(mine, "metadata", "hash")
	if idOf(newest) != idOf(mine) && (digest == "" || text(newest, "metadata", "hash") != digest) {
		return fmt.Errorf("%w: a newer program has the same name", glados.ErrConflict)
	}
	return nil
}
