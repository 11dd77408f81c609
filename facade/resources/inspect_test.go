package resources_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/facade/resources/folder"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/tree"
)

const privateKey = "-----BEGIN OPENSSH PRIVATE KEY-----\nabc\n"

func paths(ids map[string]string) string { return strings.Join(slices.Sorted(maps.Keys(ids)), " ") }

func TestAgentsAreToldOnlyNamesAndChoices(t *testing.T) {
	s := newScene(t, nil, `eval: {command: [hidden, "${split}", "${n}"], description: Scores it, parameters: {split: [val, test], n: {min: 1, max: 8}}}`,
		`tracker: {unit: hidden.service, actions: [restart]}`)
	s.Stage(rig.Manifest, rig.Program)
	equal(t, "the list", anonymous(s.ada.Call(resources.ListResources, "")), `{"resources":[`+
		`{"resource_id":"eval","kind":"command","description":"Scores it","actions":["run"],"parameters":[{"name":"n","type":"integer","min":"1","max":"8"},{"name":"split","values":["val","test"]}]},`+
		`{"resource_id":"thesis","kind":"folder","description":"","actions":["edit","create","delete"],"parameters":[]},`+
		`{"resource_id":"tracker","kind":"unit","description":"","actions":["restart"],"parameters":[]},`+
		`{"resource_id":"ID","kind":"folder","description":"The files of the bundle squares","actions":["edit","create","delete"],"parameters":[]}]}`)

	var many []string
	for i := range 200 {
		many = append(many, fmt.Sprintf("c%d: {command: [ls]}", i))
	}
	s.name(many...)
	page := s.ada.Call(resources.ListResources, "")
	all := string(page.JSON)
	for page.NextCursor != "" {
		page = s.ada.Call(resources.ListResources, `{"cursor":%q}`, page.NextCursor)
		all += string(page.JSON)
	}
	equal(t, "entries", strings.Count(all, "resource_id"), 202)
}

func TestAListingLeavesOutWhatStagingDoes(t *testing.T) {
	s := newScene(t, map[string]string{
		"train.py": "x", "src/a, b.py": "y", ".env": "z", "src/id_rsa": "z", "deploy": privateKey, ".git/config": "z",
		"env/pyvenv.cfg": "", "other/vault.age": "", ".gladosignore": "notes/\n", "notes/diary": "z", "passphrase": "z",
	})
	s.Must(os.Symlink(".env", s.path("inside")))
	s.Must(os.Symlink("/etc", s.path("outside")))
	s.Must(syscall.Mkfifo(s.path("pipe"), 0o600))
	s.Must(s.Dir.ProtectConsole(nil, []string{s.path("passphrase")}))
	ids := s.ids()
	equal(t, "the paths", paths(ids), "src/ src/a, b.py train.py")
	equal(t, "a file", s.give(s.inspect(view.File, ids["src/a, b.py"]).ID, view.Spec{}), "y")
	sub := s.give(s.inspect(view.Listing, ids["src/"]).ID, view.Spec{})
	contains(t, sub, ids["src/a, b.py"])
	lacks(t, sub, "train.py")

	protected, err := s.Dir.Protected()
	s.Must(err)
	equal(t, "what confine keeps out", fmt.Sprint(protected.Folders), "["+s.dir+"]")
}

func TestANamedFolderIsSearchedBeforeAnyCall(t *testing.T) {
	s := newScene(t, nil)
	equal(t, "as the policy is set", s.Resources.Prepared(s.dir), true)
	s.Restart()
	equal(t, "as the broker starts", s.Resources.Prepared(s.dir), true)
}

func TestTheHomeIsNeverListed(t *testing.T) {
	s := newScene(t, nil)
	home := tree.Trace(string(s.Dir)).Real
	s.name(fmt.Sprintf("around: {folder: %q}", filepath.Dir(home)), fmt.Sprintf("within: {folder: %q}", home+"/sealed"))
	s.resource = "around"
	lacks(t, paths(s.ids()), "home")
	s.resource = "within"
	contains(t, s.inspect(view.Listing, "").Question, "glados-agent's own")
}

func TestEveryFileIsHeldAlike(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "file")
	problems := map[string]string{
		"plain": "", "binary": "", "large": "too large", "gone": "no file has its id", "link": "no file has its id", "escape": "no file has its id",
		"key": "no file has its id", "ignored": "no file has its id", "moved/file": "no file has its id",
	}
	files := map[string]string{".env": "secret", ".ssh/file": "secret"}
	for name := range problems {
		files[name] = "text"
	}
	s := newScene(t, files)
	ids := s.ids()
	s.write("binary", "\x00\x01")
	s.write("large", strings.Repeat("x", folder.MaxFile+1))
	s.write("key", privateKey)
	s.write(".gladosignore", "ignored")
	s.Must(os.WriteFile(outside, []byte("secret"), 0o600))
	for name, target := range map[string]string{"gone": "", "link": ".env", "escape": outside, "moved": ".ssh"} {
		if s.Must(os.RemoveAll(s.path(name))); target != "" {
			s.Must(os.Symlink(target, s.path(name)))
		}
	}
	for name, problem := range problems {
		reply := s.ada.Call(resources.InspectResource, `{"resource_id":"thesis","what":"file","file_id":%q}`, ids[name])
		item := s.Await(reply.ArtifactID)
		equal(t, name+" is missing", item.Problem != "", problem != "")
		contains(t, item.Question, problem)
		equal(t, name, anonymous(reply)+anonymous(s.ada.Call(tools.ReadArtifact, `{"artifact_id":%q}`, item.ID)), strings.Repeat(`{"artifact_id":"ID","state":"held"}`, 2))
	}
}

func TestEachLookIsNewAndIsComparedWithTheLast(t *testing.T) {
	s := newScene(t, map[string]string{"a": "one\n", "b": "other\n"})
	id := s.show("a", view.Spec{})
	s.show("b", view.Spec{})
	s.write("a", "two\n")
	item := s.inspect(view.File, id)
	equal(t, "the title", item.Title, "file of thesis/a")
	equal(t, "a repeat", s.inspect(view.File, id).ID, item.ID)
	review, err := s.Gate.Artifacts.Review(t.Context(), item.ID)
	s.Must(err)
	defer review.Close()
	diff, err := view.Compare(t.Context(), *review.Previous, review.Source, "")
	s.Must(err)
	equal(t, "the diff", fmt.Sprint(diff.Lines[1:]), "[{45 one} {43 two}]")
}

func TestInspectionsAreRefusedByTheirArgumentsAlone(t *testing.T) {
	s := newScene(t, map[string]string{"a": ""}, `ls: {command: [ls]}`)
	id := s.ids()["a"]
	s.name(`ls: {command: [ls]}`, fmt.Sprintf("twin: {folder: %q}", s.dir))
	for arguments, code := range map[string]tools.Code{
		`"none","what":"listing"`: tools.NotFound, `"thesis","what":"status"`: tools.InvalidArgument, `"ls","what":"listing"`: tools.InvalidArgument,
		`"ls","what":"logs"`: tools.InvalidArgument, `"thesis","what":"file"`: tools.InvalidArgument, `"thesis","what":"file","file_id":"a"`: tools.NotFound,
		`"twin","what":"file","file_id":"` + id + `"`: tools.NotFound,
	} {
		s.ada.Refused(code, resources.InspectResource, `{"resource_id":%s}`, arguments)
	}
	s.Policy(func(p *policy.Policy) { p.Pairing = policy.PairingRelease })
	s.ada.Refused(tools.PairingRequired, resources.InspectResource, `{"resource_id":"thesis","what":"listing"}`)
}
