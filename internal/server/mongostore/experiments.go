package mongostore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"glados-agent/internal/glados"
)

const pollPeriod = 200 * time.Millisecond

var (
	experimentFields = only("name", "tags", "status", "startedAtEpochMillis", "finishedAtEpochMilliseconds",
		"passes", "fails", "totalExperimentRuns", "creator", "sharedUsers", "file", claimField, cancelField)
	oneExperiment = options.FindOne().SetProjection(experimentFields)
)

// A record is a document of the experiments collection, with experimentFields.
type record bson.Raw

func (e record) storedStatus() glados.Status { return glados.Status(text(bson.Raw(e), "status")) }

func (e record) status() glados.Status {
	if stored := e.storedStatus(); stored == glados.Archived || number(bson.Raw(e), cancelField) == 0 {
		return stored
	}
	return glados.Cancelled
}

func (e record) strings(field string) (all []string) {
	array, _ := bson.Raw(e).Lookup(field).ArrayOK()
	values, _ := array.Values() // none, unless it is an array
	for _, value := range values {
		if s, ok := value.StringValueOK(); ok {
			all = append(all, s)
		}
	}
	return all
}

func (e record) row() glados.Experiment {
	doc := bson.Raw(e)
	return glados.Experiment{
		ID: idOf(doc).Hex(), Name: cmp.Or(text(doc, "name"), "Untitled"), Tags: e.strings("tags"), Status: e.status(),
		StartedOn: number(doc, "startedAtEpochMillis"),
		Current:   number(doc, "passes") + number(doc, "fails"), Total: number(doc, "totalExperimentRuns"),
	}
}

// find returns an experiment that the user made or, unless it is to be changed, one shared with them.
func (s *Store) find(ctx context.Context, user glados.User, id string, change bool) (record, error) {
	// By id alone, which MongoDB answers without planning a query.
	doc, err := s.experiments.FindOne(ctx, bson.D{{Key: "_id", Value: objectID(id)}}, oneExperiment).Raw()
	switch {
	case err != nil:
		return nil, readError(err)
	case text(doc, "creator") == user.ID:
	case !slices.Contains(record(doc).strings("sharedUsers"), user.ID):
		return nil, glados.ErrNotFound
	case change:
		return nil, glados.ErrDenied
	}
	return record(doc), nil
}

// owned is the condition of every write to an experiment.
func owned(user glados.User, id string, also bson.M) bson.M {
	return bson.M{"_id": objectID(id), "creator": user.ID, "$and": []bson.M{also}}
}

// Permit checks that the user may read the experiment, or also change it.
func (s *Store) Permit(ctx context.Context, user glados.User, id string, change bool) error {
	_, err := s.find(ctx, user, id, change)
	return err
}

// Get returns one experiment.
func (s *Store) Get(ctx context.Context, user glados.User, id string) (glados.Experiment, error) {
	e, err := s.find(ctx, user, id, false)
	if err != nil {
		return glados.Experiment{}, err
	}
	return e.row(), nil
}

// List returns the user's own and shared experiments, the newest start first.
func (s *Store) List(ctx context.Context, user glados.User, title string) ([]glados.Experiment, error) {
	filter := bson.M{"$or": []bson.M{{"creator": user.ID}, {"sharedUsers": user.ID}}, "_id": bson.M{"$type": "objectId"}}
	if title != glados.AllTitles {
		filter["name"] = title
	}
	docs, err := findAll(ctx, s.experiments, filter, experimentFields)
	rows := make([]glados.Experiment, len(docs))
	for i, doc := range docs {
		rows[i] = record(doc).row()
	}
	slices.SortFunc(rows, func(a, b glados.Experiment) int {
		return cmp.Or(cmp.Compare(b.StartedOn, a.StartedOn), cmp.Compare(b.ID, a.ID))
	})
	return rows, err
}

// Wait returns when the experiment has ended or is gone, or ctx is done.
func (s *Store) Wait(ctx context.Context, user glados.User, id string) {
	poll(ctx, func() bool {
		e, err := s.find(ctx, user, id, false)
		return errors.Is(err, glados.ErrNotFound) || err == nil && e.status().Ended()
	})
}

// poll calls done until it says so, or ctx ends.
func poll(ctx context.Context, done func() bool) {
	for ctx.Err() == nil && !done() {
		select {
		case <-time.After(pollPeriod):
		case <-ctx.Done():
		}
	}
}

// Update renames or retags the experiment.
func (s *Store) Update(ctx context.Context, user glados.User, id string, change glados.Change) error {
	if err := s.Permit(ctx, user, id, true); err != nil {
		return err
	}
	fields := bson.M{}
	if change.Name != nil {
		fields["name"] = *change.Name
	}
	if change.Tags != nil {
		fields["tags"] = append([]string{}, *change.Tags...) // nil would be stored as null
	}
	return s.updateIf(ctx, owned(user, id, bson.M{}), bson.M{"$set": fields}, glados.ErrNotFound)
}

// updateIf is a conditional update. If the condition no longer holds, it returns stale.
func (s *Store) updateIf(ctx context.Context, condition, update bson.M, stale error) error {
	result, err := s.experiments.UpdateOne(ctx, condition, update)
	if err == nil && result.MatchedCount == 0 {
		return stale
	}
	return writeError(err)
}

// Delete removes the outputs first, so that deleting again completes a delete that failed.
// The program stays, as it does for the web app: other experiments may use it.
func (s *Store) Delete(ctx context.Context, user glados.User, id string) error {
	e, err := s.find(ctx, user, id, true)
	switch {
	case err != nil:
		return err
	case e.status().Ended():
		if err := s.deleteOutputs(ctx, id); err != nil {
			return writeError(err)
		}
	case e.launched():
		return glados.ErrConflict
	}
	result, err := s.experiments.DeleteOne(ctx, owned(user, id, e.unchanged()))
	if err == nil && result.DeletedCount == 0 {
		return glados.ErrConflict
	}
	return writeError(err)
}
