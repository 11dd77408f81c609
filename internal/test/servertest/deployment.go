// Package servertest is a GLADOS deployment for tests: a real mongod, a token
// issuer, a backend that really runs Python trials, and glados-agent server before them.
package servertest

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"glados-agent/audit/remote"
	"glados-agent/internal/glados"
	"glados-agent/internal/server/mongostore"
	"glados-agent/internal/test/mongotest"
	"glados-agent/internal/test/testkit"
)

const (
	auditSize    = 64 << 20
	databaseUser = "server"
)

// Deployment is everything that a server stands on. It has the package's mongod until the test ends.
type Deployment struct {
	Mongo   *mongotest.Server
	Issuer  *Issuer
	Backend *Backend
	// Alice is a privileged user.
	Alice User
	// MongoURI is the server's login, which has only its two roles.
	MongoURI string
	// CAFile is the certificate of every replica and the issuer, and is its own root. CA is its text.
	CAFile, KeyFile string
	CA              []byte

	tb testing.TB
}

// User is a GLADOS user, with a good token.
type User struct {
	glados.User
	Token, GitHubID string
}

// New prepares a deployment, and starts no replica.
func New(tb testing.TB) *Deployment {
	d := &Deployment{tb: tb, Mongo: mongotest.Take(tb), Issuer: NewIssuer(tb)}
	must(tb, mongostore.Init(tb.Context(), d.Mongo.DB, auditSize))
	d.MongoURI = d.Mongo.AddUser(databaseUser, remote.Role, mongostore.Role)
	d.Backend = newBackend(tb, d.Mongo.DB)
	d.Alice = d.AddUser("alice", "privileged")

	key, err := x509.MarshalPKCS8PrivateKey(d.Issuer.server.TLS.Certificates[0].PrivateKey)
	must(tb, err)
	dir := tb.TempDir()
	d.CA, d.CAFile, d.KeyFile = d.Issuer.CA, filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	must(tb, os.WriteFile(d.CAFile, d.CA, 0o600))
	must(tb, os.WriteFile(d.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return d
}

// AddUser stores a user and their GitHub account as GLADOS does.
func (d *Deployment) AddUser(name, role string) User {
	id := bson.NewObjectID()
	user := User{User: glados.User{ID: id.Hex(), Name: name, Email: name + "@example.edu", Role: role}, Token: string(testkit.NewNeedle("gho_"))}
	user.GitHubID = d.Issuer.Issue(user.Token)
	_, err := d.Mongo.DB.Collection("users").InsertOne(d.tb.Context(), bson.M{"_id": id, "name": name, "email": user.Email, "role": role})
	must(d.tb, err)
	_, err = d.Mongo.DB.Collection("accounts").InsertOne(d.tb.Context(), bson.M{"userId": id, "type": "oauth", "provider": "github", "providerAccountId": user.GitHubID})
	must(d.tb, err)
	return user
}

// RevokeAuditRole takes away the server's right to write records, until restore is called.
func (d *Deployment) RevokeAuditRole() (restore func()) {
	role := bson.E{Key: "roles", Value: []string{remote.Role}}
	d.Mongo.Run("revokeRolesFromUser", databaseUser, role)
	return func() { d.Mongo.Run("grantRolesToUser", databaseUser, role) }
}

// Records returns the remote log's records of that action, or all for "", oldest first.
func (d *Deployment) Records(action string) (records []remote.Record) {
	must(d.tb, remote.Read(context.Background(), d.Mongo.DB, remote.Filter{}, func(r remote.Record) error {
		if action == "" || r.Action == action {
			records = append(records, r)
		}
		return nil
	}))
	return records
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
