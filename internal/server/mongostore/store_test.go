package mongostore_test

import (
	"bytes"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/server/mongostore"
	"glados-agent/internal/test/mongotest"
)

var carol = glados.User{ID: "6b38a30501aea51ec392e6cc", Email: "carol@example.edu", Role: "user"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// compare checks a document against one recorded from stock GLADOS: in every
// field's type, and in its value too unless it is one that varies.
func compare(t *testing.T, got, want bson.Raw, varies ...string) {
	t.Helper()
	if len(must(got.Elements())) != len(must(want.Elements())) {
		t.Errorf("got %s\nwant %s", got, want)
	}
	for _, field := range must(want.Elements()) {
		switch g, w := got.Lookup(field.Key()), field.Value(); {
		case g.Type != w.Type || slices.Contains(varies, field.Key()):
			if g.Type != w.Type && (field.Key() != "length" || !g.IsNumber()) { // GridFS drivers differ in a length's width
				t.Errorf("%s: got %s, want %s", field.Key(), g, w)
			}
		case g.Type == bson.TypeEmbeddedDocument || g.Type == bson.TypeArray:
			compare(t, g.Value, w.Value, varies...)
		case !g.Equal(w):
			t.Errorf("%s: got %s, want %s", field.Key(), g, w)
		}
	}
}

func recorded(t *testing.T, name string) (doc bson.Raw) {
	if err := bson.UnmarshalExtJSON(must(os.ReadFile("testdata/"+name)), true, &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestDocumentsAreThoseOfStockGLADOS(t *testing.T) {
	db, ctx := mongotest.Take(t).DB, t.Context()
	s := mongostore.New(db, nil)
	file := must(s.PutFile(ctx, carol, "adder.py", strings.NewReader("print(1)")))
	must(s.Create(ctx, carol, file.ID, must(experiment.Parse(must(os.ReadFile("testdata/manifest.yml"))))))
	compare(t, must(db.Collection("experiments").FindOne(ctx, bson.M{}).Raw()), recorded(t, "experiment.json"), "_id", "file", "created")
	compare(t, must(db.Collection("fileBucket.files").FindOne(ctx, bson.M{}).Raw()), recorded(t, "file.json"),
		"_id", "length", "uploadDate", "filename", "hash", "lastUsedDate")

	id := must(s.Create(ctx, carol, file.ID, must(experiment.Parse([]byte(`name: "7"
trialResult: a.csv
hyperparameters:
  - {name: f, type: float, min: 0.5, max: 2.0, step: 0.5, default: -1, useDefault: false}
  - {name: s, type: stringlist, values: ["1", "true"], default: -1, useDefault: false}`)))))
	doc := must(db.Collection("experiments").FindOne(ctx, bson.M{"_id": must(bson.ObjectIDFromHex(id))}).Raw())
	for path, want := range map[string]bson.Type{"name": bson.TypeString, "hyperparameters.0.min": bson.TypeDouble, "hyperparameters.0.max": bson.TypeInt32,
		"hyperparameters.1.values.0": bson.TypeString, "hyperparameters.1.values.1": bson.TypeString} {
		if got := doc.Lookup(strings.Split(path, ".")...); got.Type != want {
			t.Errorf("%s: %s", path, got)
		}
	}
}

func TestListTakesWhateverStockGLADOSStored(t *testing.T) {
	db := mongotest.Take(t).DB
	odd, late, never := bson.NewObjectID(), bson.NewObjectID(), bson.NewObjectID()
	must(db.Collection("experiments").InsertMany(t.Context(), []bson.M{
		{"_id": never, "creator": carol.ID, "name": "never", "status": "CREATED", "sharedUsers": bson.A{}},
		{"_id": odd, "creator": carol.ID, "name": 123, "tags": "a", "status": "RUNNING", "startedAtEpochMillis": 5.0, "passes": "7"},
		{"_id": late, "sharedUsers": bson.A{carol.ID}, "name": "late", "tags": bson.A{1, "b"}, "status": "COMPLETED",
			"startedAtEpochMillis": int64(9), "passes": 3, "fails": 1, "totalExperimentRuns": 4},
		{"_id": "aaaaaaaaaaaaaaaaaaaaaaaa", "creator": carol.ID},
		{"creator": nil},
	}))
	want := []glados.Experiment{
		{ID: late.Hex(), Name: "late", Tags: []string{"b"}, Status: glados.Completed, StartedOn: 9, Current: 4, Total: 4},
		{ID: odd.Hex(), Name: "Untitled", Status: glados.Running, StartedOn: 5},
		{ID: never.Hex(), Name: "never", Status: glados.Created},
	}
	if got := must(mongostore.New(db, nil).List(t.Context(), carol, glados.AllTitles)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestOpenGivesTheNewestOutputWholeOrFails(t *testing.T) {
	db, ctx, id := mongotest.Take(t).DB, t.Context(), bson.NewObjectID()
	must(db.Collection("experiments").InsertOne(ctx, bson.M{"_id": id, "creator": carol.ID, "status": "ARCHIVED"}))
	store := func(content []byte) bson.ObjectID {
		return must(db.GridFSBucket(options.GridFSBucket().SetName("zipsBucket")).UploadFromStream(ctx, "z", bytes.NewReader(content),
			options.GridFSUpload().SetChunkSizeBytes(7).SetMetadata(bson.M{"experimentId": id.Hex()})))
	}
	read := func() ([]byte, error) {
		body, _, err := mongostore.New(db, nil).Open(ctx, carol, id.Hex(), glados.Archive)
		defer must(body, err).Close()
		return io.ReadAll(body)
	}
	store(nil)
	if got := must(read()); len(got) != 0 {
		t.Errorf("empty: %q", got)
	}
	content := bytes.Repeat([]byte("0123456789"), 20)
	file := store(content)
	if got := must(read()); !bytes.Equal(got, content) {
		t.Errorf("got %q", got)
	}
	for _, n := range []int{len(content) / 7, 3} {
		must(db.Collection("zipsBucket.chunks").DeleteOne(ctx, bson.M{"files_id": file, "n": n}))
		if got, err := read(); err == nil || !bytes.HasPrefix(content, got) {
			t.Errorf("without chunk %d: %q, %v", n, got, err)
		}
	}
}
