package resources_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/tree"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

// scene is a broker whose policy names the folder thesis, and one agent, ada.
type scene struct {
	*rig.Rig
	ada *rig.Agent
	dir string
	// resource is the one that the methods are about.
	resource string
}

// newScene takes the folder's files by name, and further lines for the policy's resources.
func newScene(t *testing.T, files map[string]string, more ...string) *scene {
	t.Parallel()
	r := rig.New(t)
	s := &scene{Rig: r, ada: r.Agent("ada"), dir: tree.Trace(t.TempDir()).Real, resource: "thesis"}
	for name, text := range files {
		s.write(name, text)
	}
	s.name(more...)
	return s
}

func (s *scene) name(more ...string) {
	s.Helper()
	read, err := policy.Read(strings.NewReader(fmt.Sprintf("resources:\n  thesis: {folder: %q, changes: true}\n  %s", s.dir, strings.Join(more, "\n  "))))
	s.Must(err)
	s.Policy(func(p *policy.Policy) { p.Resources = read.Resources })
}

func (s *scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scene) write(name, text string) {
	s.Must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.Must(os.WriteFile(s.path(name), []byte(text), 0o600))
}

const absent = "(absent)"

func (s *scene) content(name string) string {
	text, err := os.ReadFile(s.path(name))
	if err != nil {
		return absent
	}
	return string(text)
}

// inspect returns the queue's item.
func (s *scene) inspect(what view.Kind, fileID string) facade.Item {
	s.Helper()
	id := "null"
	if fileID != "" {
		id = fmt.Sprintf("%q", fileID)
	}
	return s.Await(s.ada.Call(resources.InspectResource, `{"resource_id":%q,"what":%q,"file_id":%s}`, s.resource, what, id).ArtifactID)
}

func (s *scene) give(id string, spec view.Spec) string {
	s.Helper()
	s.Release(s.Await(id).ID, spec)
	return s.ada.Read(id)
}

// ids releases the listing, and returns its ids by path.
func (s *scene) ids() map[string]string {
	s.Helper()
	rows, err := csv.NewReader(strings.NewReader(s.give(s.inspect(view.Listing, "").ID, view.Spec{}))).ReadAll()
	s.Must(err)
	equal(s, "the header", strings.Join(rows[0], ","), "file_id,path,bytes,modified")
	ids := map[string]string{}
	for _, row := range rows[1:] {
		ids[row[1]] = row[0]
	}
	return ids
}

// show releases a view of a file, and returns the file's id.
func (s *scene) show(name string, spec view.Spec) string {
	s.Helper()
	id := s.ids()[name]
	s.give(s.inspect(view.File, id).ID, spec)
	return id
}

func (s *scene) editOf(fileID string, oldAndNew ...string) string {
	var edits []map[string]string
	for ; len(oldAndNew) > 0; oldAndNew = oldAndNew[2:] {
		edits = append(edits, map[string]string{"old": oldAndNew[0], "new": oldAndNew[1]})
	}
	return fmt.Sprintf(`{"resource_id":%q,"action":"edit","file_id":%q,"edits":%s,"reason":"a fix"}`, s.resource, fileID, tools.Encode(edits))
}

func (s *scene) creationOf(name, text string) string {
	return fmt.Sprintf(`{"resource_id":%q,"action":"create","name":%s,"edits":[{"new":%s}],"reason":"it is needed"}`, s.resource, tools.Encode(name), tools.Encode(text))
}

func (s *scene) propose(arguments string) string {
	s.Helper()
	return s.ada.Call(resources.ProposeChange, "%s", arguments).ApprovalID
}

func (s *scene) apply(arguments string) string {
	s.Helper()
	id := s.propose(arguments)
	s.Confirm(s.Gate.Queue.Open(id))
	return id
}

func (s *scene) open(id string) *facade.Confirmation {
	s.Helper()
	c, err := s.Gate.Queue.Open(id)
	s.Must(err)
	s.Cleanup(c.Close)
	return c
}

func typeToken(c *facade.Confirmation) error { return c.Confirm(c.Token(), facade.Attention{}) }

// approval is what ada is told of a change.
func (s *scene) approval(id string) string {
	var activity tools.Activity
	s.Must(json.Unmarshal(s.ada.Call(tools.ListActivity, "").JSON, &activity))
	for _, a := range activity.Approvals {
		if a.ID == id {
			return strings.TrimSpace(a.State + " " + a.Note)
		}
	}
	return absent
}

var anyID = regexp.MustCompile(`\b[a-z]+_[a-z2-7]{16}\b`)

func anonymous(reply rig.Reply) string { return anyID.ReplaceAllString(string(reply.JSON), "ID") }

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(tb testing.TB, text any, part string) {
	tb.Helper()
	if !strings.Contains(fmt.Sprint(text), part) {
		tb.Fatalf("%q lacks %q", fmt.Sprint(text), part)
	}
}

func lacks(tb testing.TB, text any, part string) {
	tb.Helper()
	if strings.Contains(fmt.Sprint(text), part) {
		tb.Fatalf("%q holds %q", fmt.Sprint(text), part)
	}
}
