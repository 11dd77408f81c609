package mongostore

import (
	"context"
	"fmt"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.yaml.in/yaml/v3"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

// Create stores the document that stock GLADOS makes of m.Marshal(), which holds only known keys.
func (s *Store) Create(ctx context.Context, user glados.User, fileID string, m *experiment.Experiment) (string, error) {
	if err := s.PermitFile(ctx, user, fileID); err != nil {
		return "", err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(m.Marshal(), &root); err != nil {
		return "", fmt.Errorf("%w: the manifest does not read back", glados.ErrInvalid)
	}
	id := bson.NewObjectID()
	doc := append(bson.D{{Key: "_id", Value: id}}, document(root.Content[0])...)
	doc = append(doc, bson.D{
		{Key: "file", Value: objectID(fileID).Hex()},
		{Key: "status", Value: glados.Created},
		{Key: "creator", Value: user.ID},
		{Key: "creatorEmail", Value: user.Email},
		{Key: "creatorRole", Value: user.Role},
		{Key: "created", Value: float64(time.Now().UnixMilli())},
		{Key: "finished", Value: false},
		{Key: "estimatedTotalTimeMinutes", Value: int32(0)},
		{Key: "totalExperimentRuns", Value: int32(0)},
	}...)
	_, err := s.experiments.InsertOne(ctx, doc)
	return id.Hex(), writeError(err) // with the id, so that an unknown outcome's record names it
}

// document keeps the keys' order, which a group's columns follow.
func document(mapping *yaml.Node) bson.D {
	doc := bson.D{}
	for i := 0; i < len(mapping.Content); i += 2 {
		doc = append(doc, bson.E{Key: mapping.Content[i].Value, Value: bsonValue(mapping.Content[i+1])})
	}
	return doc
}

// bsonValue types a value as the web app's JavaScript does: a number is an
// int32 if it is whole and fits, and otherwise a double.
func bsonValue(n *yaml.Node) any {
	var number float64
	var flag bool
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.MappingNode:
		return document(n)
	case n.Kind == yaml.SequenceNode:
		array := bson.A{}
		for _, item := range n.Content {
			array = append(array, bsonValue(item))
		}
		return array
	case tag == "!!null":
		return nil
	case tag == "!!bool" && n.Decode(&flag) == nil:
		return flag
	case n.Decode(&number) != nil:
		return n.Value
	case number == math.Trunc(number) && number >= math.MinInt32 && number <= math.MaxInt32:
		return int32(number)
	}
	return number
}
