package mongostore

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"glados-agent/audit/remote"
)

// Role has what the store needs of GLADOS's collections. MongoDB's own
// readWrite would do too, but would let the server delete audit records.
const Role = "agent_store"

// MongoDB's error codes.
const (
	codeIndexExists    = 85 // with the same keys, and another name or options
	codeIndexNameTaken = 86
	codeRoleExists     = 51002
)

// Init prepares a GLADOS database for the server: the audit collection, the two
// roles, and indexes for the server's queries. It can be run again.
func Init(ctx context.Context, db *mongo.Database, auditSize int64) error {
	if err := remote.Init(ctx, db, auditSize); err != nil {
		return fmt.Errorf("preparing %s: %w", remote.Collection, err)
	}
	privileges := map[string][]string{
		"users": {"find"}, "accounts": {"find"},
		"experiments":             {"find", "insert", "update", "remove"},
		programBucket + ".files":  {"find", "insert", "update", "remove", "listIndexes"},
		programBucket + ".chunks": {"find", "insert", "remove", "listIndexes"},
	}
	indexes := map[string][]bson.D{
		"accounts":    {only("providerAccountId")},
		"experiments": {only("creator"), only("sharedUsers"), only(claimField + ".atEpochMillis")},
		// GridFS's own, which a driver would otherwise make at the first upload.
		programBucket + ".files": {only("filename", "uploadDate")},
	}
	for _, bucket := range outputBuckets {
		privileges[bucket+".files"], privileges[bucket+".chunks"] = []string{"find", "remove"}, []string{"find", "remove"}
		indexes[bucket+".files"] = []bson.D{only("metadata.experimentId")}
	}
	for collection, all := range indexes {
		for _, keys := range all {
			if err := index(ctx, db.Collection(collection), mongo.IndexModel{Keys: keys}); err != nil {
				return err
			}
		}
	}
	return errors.Join(
		index(ctx, db.Collection(programBucket+".chunks"), mongo.IndexModel{Keys: only("files_id", "n"), Options: options.Index().SetUnique(true)}),
		defineRole(ctx, db, remote.Role, map[string][]string{remote.Collection: {"find", "insert"}}),
		defineRole(ctx, db, Role, privileges))
}

func index(ctx context.Context, c *mongo.Collection, model mongo.IndexModel) error {
	if _, err := c.Indexes().CreateOne(ctx, model); err != nil && !hasCode(err, codeIndexExists) && !hasCode(err, codeIndexNameTaken) {
		return fmt.Errorf("indexing %s: %w", c.Name(), err)
	}
	return nil
}

// defineRole leaves the role with exactly these actions on these collections.
func defineRole(ctx context.Context, db *mongo.Database, name string, actions map[string][]string) error {
	var privileges []bson.M
	for collection, allowed := range actions {
		privileges = append(privileges, bson.M{"resource": bson.M{"db": db.Name(), "collection": collection}, "actions": allowed})
	}
	run := func(command string) error {
		return db.RunCommand(ctx, bson.D{{Key: command, Value: name}, {Key: "privileges", Value: privileges}, {Key: "roles", Value: bson.A{}}}).Err()
	}
	err := run("createRole")
	if hasCode(err, codeRoleExists) {
		err = run("updateRole")
	}
	if err != nil {
		return fmt.Errorf("defining the role %s: %w", name, err)
	}
	return nil
}

func hasCode(err error, code int) bool {
	server, ok := errors.AsType[mongo.ServerError](err)
	return ok && server.HasErrorCode(code)
}
