package mongostore

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"glados-agent/internal/glados"
)

// An account holds the user's GitHub token, so only its link is fetched.
var accountLink = options.FindOne().SetProjection(only("userId"))

// User returns the GLADOS user with that GitHub account. Unlike stock GLADOS, it creates none.
func (s *Store) User(ctx context.Context, githubID string) (glados.User, error) {
	account, err := s.accounts.FindOne(ctx, bson.D{{Key: "providerAccountId", Value: githubID}, {Key: "provider", Value: "github"}}, accountLink).Raw()
	if err != nil {
		return glados.User{}, readError(err)
	}
	id, _ := account.Lookup("userId").ObjectIDOK()
	doc, err := s.users.FindOne(ctx, bson.D{{Key: "_id", Value: id}}).Raw()
	if err != nil {
		return glados.User{}, readError(err)
	}
	return userOf(doc), nil
}

// Users lists everyone, to put names to the audit log's ids.
func Users(ctx context.Context, db *mongo.Database) (users []glados.User, err error) {
	docs, err := findAll(ctx, db.Collection("users"), bson.M{}, only("name", "email", "role"))
	for _, doc := range docs {
		users = append(users, userOf(doc))
	}
	return users, err
}

func userOf(doc bson.Raw) glados.User {
	return glados.User{ID: idOf(doc).Hex(), Name: text(doc, "name"), Email: text(doc, "email"), Role: text(doc, "role")}
}
