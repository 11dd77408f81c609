package resources_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

func TestChangesAreWrittenByTokenAndUndone(t *testing.T) {
	s := newScene(t, map[string]string{"run": "a = 1\nb = 2\nc = 3\n", "old/data": "\x00\x01"})
	s.Must(os.Chmod(s.path("run"), 0o751))
	s.Must(s.Gate.Agents.Grant("ada", policy.Capabilities, time.Hour, keys.NewSecret(testkit.Passphrase)))
	ids, file := s.ids(), s.show("run", view.Spec{})
	first, second := s.propose(s.editOf(file, "c = 3", "c = 4", "a = 1\n", "")), s.propose(s.editOf(file, "b = 2", "b = 5"))
	s.Restart()
	equal(t, "under the Full grant", s.approval(first)+s.content("run"), "pendinga = 1\nb = 2\nc = 3\n")
	s.Confirm(s.Gate.Queue.Open(first))
	s.Confirm(s.Gate.Queue.Open(second)) // the agent's own change is no conflict
	info, _ := os.Stat(s.path("run"))
	equal(t, "the file", fmt.Sprint(s.approval(first), info.Mode(), s.content("run")), "approved-rwxr-x--xb = 5\nc = 4\n")
	created := s.apply(strings.Replace(s.creationOf("new.txt", "text"), "{", `{"file_id":"`+ids["old/"]+`",`, 1))
	deleted := s.apply(fmt.Sprintf(`{"resource_id":"thesis","action":"delete","file_id":%q,"reason":""}`, ids["old/data"]))
	equal(t, "the folder", s.content("old/new.txt")+s.content("old/data"), "text"+absent)

	s.Must(s.Gate.Agents.Revoke("ada"))
	s.Restart()
	_, err := s.Resources.Changes.Undo(first)
	contains(t, err, "has changed since")
	for _, id := range []string{second, first, created, deleted} {
		s.Confirm(s.Resources.Changes.Undo(id))
	}
	equal(t, "after undoing", s.content("run")+s.content("old/new.txt")+s.content("old/data"), "a = 1\nb = 2\nc = 3\n"+absent+"\x00\x01")
	_, err = s.Resources.Changes.Undo(first)
	contains(t, err, "not in force")
	lacks(t, s.Gate.Recent(500), "new.txt")
}

func TestAnEditIsMatchedOnlyAgainstReleasedBytes(t *testing.T) {
	const text = "withheld\nkey = hunter22\nshown\nlater ********\n"
	s := newScene(t, map[string]string{"a": text})
	s.Must(s.Gate.Secrets.Set("KEY", keys.NewSecret("hunter22")))
	file := s.ids()["a"]
	refusal := s.ada.Refused(tools.InvalidArgument, resources.ProposeChange, "%s", s.editOf(file, "nowhere", "x"))
	refusedAlike := func(agent *rig.Agent, olds ...string) {
		t.Helper()
		for _, old := range olds {
			equal(t, old, agent.Refused(tools.InvalidArgument, resources.ProposeChange, "%s", s.editOf(file, old, "x")), refusal)
		}
	}
	held := s.inspect(view.File, file).ID
	refusedAlike(s.ada, "shown")
	equal(t, "the release", s.give(held, view.Spec{Form: view.Lines, From: 2, To: 3}), "key = ********\nshown\n")
	refusedAlike(s.ada, "withheld", "hunter22", "key = h", "\nkey", "shown\nl", "nowhere")
	refusedAlike(s.Agent("bob"), "shown")

	// The mask's asterisks are no way to the real ones further on.
	for old, conflict := range map[string]string{"key = ********": "masked secret", "********": "not released to this agent"} {
		_, err := s.Gate.Queue.Open(s.propose(s.editOf(file, old, "x")))
		contains(t, err, conflict)
	}
	c := s.open(s.propose(s.editOf(file, "shown", "x")))
	s.Must(s.Gate.Artifacts.Revoke(held, s.Gate.Artifacts.Given("ada", 1)[0].ReleaseID))
	contains(t, typeToken(c), "revoked")
	refusedAlike(s.ada, "shown")
	equal(t, "the file", s.content("a"), text)
}

func TestConflictsAreToldToTheOperatorAlone(t *testing.T) {
	s := newScene(t, map[string]string{"twice": "x\nx\n", "changed": "x\n", "gone": "x\n", "link": "x\n", "overlap": "abc", "taken": "", ".gladosignore": "*.log"})
	first := view.Spec{Form: view.Lines, From: 1, To: 1}
	conflicts := map[string]string{
		s.editOf(s.show("twice", first), "x", "y"):               "more than once",
		s.editOf(s.show("changed", first), "x", "y"):             "has changed since it was released",
		s.editOf(s.show("gone", first), "x", "y"):                "no longer exists",
		s.editOf(s.show("link", first), "x", "y"):                "a link",
		s.editOf(s.show("overlap", first), "ab", "x", "bc", "y"): "overlap",
		s.creationOf("taken", "y"):                               "already exists",
		s.creationOf("a.log", "y"):                               "left out",
		s.creationOf("plain", privateKey):                        "private key",
	}
	s.write("changed", "x\nmore\n")
	s.Must(os.Remove(s.path("gone")))
	s.Must(os.Rename(s.path("link"), s.path(".env")))
	s.Must(os.Symlink(".env", s.path("link")))
	for arguments, conflict := range conflicts {
		reply := s.ada.Call(resources.ProposeChange, "%s", arguments)
		_, err := s.Gate.Queue.Open(reply.ApprovalID)
		contains(t, err, conflict)
		contains(t, s.Await(reply.ApprovalID).Detail, conflict)
		equal(t, conflict, anonymous(reply)+s.approval(reply.ApprovalID), `{"approval_id":"ID"}pending`)
		s.Must(s.Gate.Queue.Deny([]string{reply.ApprovalID}, "look again"))
		equal(t, "once denied", s.approval(reply.ApprovalID), "denied look again")
	}
}

func TestEverythingIsCheckedAgainAsAChangeCommits(t *testing.T) {
	for cause, meanwhile := range map[string]func(s *scene, id string){
		"has changed":     func(s *scene, _ string) { s.write("a", "x, and more") },
		"in the meantime": func(s *scene, _ string) { s.Must(os.Chmod(s.path("a"), 0o700)) },
		"no longer waits": func(s *scene, _ string) { s.Must(s.Gate.Agents.Revoke("ada")) },
		"waits for you":   func(s *scene, id string) { s.Must(s.Gate.Queue.Deny([]string{id}, "")) },
		"changed or removed": func(s *scene, _ string) {
			s.Policy(func(p *policy.Policy) { p.Resources = policy.Resources{"thesis": {Folder: s.dir}} })
		},
	} {
		t.Run(cause, func(t *testing.T) {
			s := newScene(t, map[string]string{"a": "x"})
			// A deletion needs no release, so only the review binds it to the content.
			id := s.propose(fmt.Sprintf(`{"resource_id":"thesis","action":"delete","file_id":%q,"reason":""}`, s.ids()["a"]))
			c := s.open(id)
			meanwhile(s, id)
			contains(t, typeToken(c), cause)
			contains(t, s.content("a"), "x")
		})
	}
}

func TestProposalsAreRefusedByTheirArgumentsAlone(t *testing.T) {
	s := newScene(t, map[string]string{"a": "x"})
	file := s.show("a", view.Spec{})
	for _, name := range []string{"../a", "sub/a", "..", ".env", "id_rsa", ".git", ".gladosignore", "pyvenv.cfg", "a\u202e", "a\n", strings.Repeat("é", 128)} {
		s.ada.Refused(tools.InvalidArgument, resources.ProposeChange, "%s", s.creationOf(name, ""))
	}
	for _, arguments := range []string{s.editOf(file), s.editOf(file, "", "y"), s.editOf(file, "x", "x"), strings.Replace(s.editOf(file, "x", "y"), `"edit"`, `"delete"`, 1)} {
		s.ada.Refused(tools.InvalidArgument, resources.ProposeChange, "%s", arguments)
	}
	s.ada.Refused(tools.NotFound, resources.ProposeChange, "%s", s.editOf("a", "x", "y"))
	for i := range 10 {
		s.propose(s.creationOf(fmt.Sprint(i), ""))
	}
	s.ada.Refused(tools.OverBudget, resources.ProposeChange, "%s", s.creationOf("more", ""))
	s.Policy(func(p *policy.Policy) { p.Resources = policy.Resources{"thesis": {Folder: s.dir}} })
	s.ada.Refused(tools.Denied, resources.ProposeChange, "%s", s.editOf(file, "x", "y"))
}

func TestAnEditKeepsAFilesLineEndsAndMark(t *testing.T) {
	s := newScene(t, map[string]string{"a": "\ufeffone\r\ntwo\r\n"})
	s.apply(s.editOf(s.show("a", view.Spec{}), "one\ntwo", "1\n2\r\n3"))
	equal(t, "the file", s.content("a"), "\ufeff1\r\n2\r\n3\r\n")
}

func TestWhatRunsOutsideASandboxIsCalledOut(t *testing.T) {
	s := newScene(t, nil)
	for name, want := range map[string]string{"Makefile": "a build file", "pre-commit": "a Git hook", "setup.py": "Python's tools", "notes.txt": ""} {
		warnings := s.open(s.propose(s.creationOf(name, "text"))).Warnings
		equal(t, name+" is called out", len(warnings) > 0, want != "")
		contains(t, warnings, want)
	}
	s.name(`fetch: {command: [ls], in: thesis, network: true}`)
	s.Must(s.Dir.ProtectCode([]string{s.path("policy.yaml")}))
	warnings := s.open(s.propose(s.creationOf("policy.yaml", "a\u202eb"))).Warnings
	for _, want := range []string{"your policy", "fetch can read or run this file with the network", "bidirectional"} {
		contains(t, warnings, want)
	}
}

func TestWhatOnlyLinksShowIsCalledOut(t *testing.T) {
	s := newScene(t, map[string]string{"tools/check.py": "x", ".git/hooks/sample": "", "a": "x"})
	s.Must(os.Symlink("../../tools/check.py", s.path(".git/hooks/pre-push")))
	s.Must(os.Link(s.path("a"), s.path("b")))
	for name, want := range map[string]string{"tools/check.py": "a Git hook", "a": "hard links"} {
		contains(t, s.open(s.propose(s.editOf(s.show(name, view.Spec{}), "x", "y"))).Warnings, want)
	}
}

const sweepFile = "program: train.py\nmethod: grid\nparameters: {x: {values: [1]}}\n"

func (s *scene) stage(path string) bundle.Bundle {
	b, _, err := s.Sweeps.Bundles.Stage(path, bundle.Access{})
	s.Must(err)
	s.resource = b.ID
	return b
}

// revision checks that the staged revision is the source as it is now.
func (s *scene) revision() int {
	s.Helper()
	c, err := s.Restage(s.Sweeps.Staged()[0].ID)
	s.Must(err)
	defer c.Close()
	equal(s, "the bundle is its source", c.Detail.(*sweeps.Staging).Unchanged, true)
	return s.Sweeps.Staged()[0].Revision
}

func TestOneTokenWritesAndRestages(t *testing.T) {
	s := newScene(t, map[string]string{"sweep.yaml": sweepFile, "train.py": "print(1)\n", "util.py": "old\n"})
	b := s.stage(s.dir)
	s.write("util.py", "by the operator\n")
	id := s.propose(s.editOf(s.show("train.py", view.Spec{}), "1", "2"))
	c := s.open(id)
	staging := c.Detail.(*resources.Preview).Restagings[0].Detail.(*sweeps.Staging)
	diff, err := view.SourceDiff(t.Context(), staging.Before, staging.After)
	s.Must(err)
	contains(t, diff, "print(2)")
	contains(t, diff, "by the operator")
	equal(t, "before the token", s.content("train.py"), "print(1)\n")
	s.Must(typeToken(c))
	equal(t, "the revision", s.revision(), 2)

	s.resource = "thesis" // the same source under its other name
	s.apply(s.creationOf("new.py", ""))
	s.apply(fmt.Sprintf(`{"resource_id":"thesis","action":"delete","file_id":%q,"reason":""}`, s.ids()["util.py"]))
	s.Confirm(s.Resources.Changes.Undo(id))
	equal(t, "the revision", s.revision(), 5)

	file := s.show("sweep.yaml", view.Spec{})
	contains(t, s.open(s.propose(s.editOf(file, "grid", "nonsense"))).Warnings, "cannot be restaged")
	c = s.open(s.propose(s.editOf(file, "grid\n", "grid\nglados: {network: true}\n")))
	contains(t, c.Warnings, "It asks for the network")
	s.Must(s.Sweeps.Bundles.Unstage(b.ID))
	contains(t, typeToken(c), "unstaged in the meantime")
	equal(t, "the sweep file", s.content("sweep.yaml"), sweepFile)
}

func TestALoneProgramsBundleHasOnlyItsOwnFiles(t *testing.T) {
	s := newScene(t, map[string]string{"manifest.yml": rig.Manifest, "main.py": rig.Program, "diary": "x", "sub/main.py": "x"})
	s.stage(s.path("main.py"))
	equal(t, "the paths", paths(s.ids()), "main.py manifest.yml")
	s.apply(s.editOf(s.show("manifest.yml", view.Spec{}), "max: 3", "max: 4"))
	equal(t, "the revision", s.revision(), 2)
	_, err := s.Gate.Queue.Open(s.propose(s.creationOf("other.py", "")))
	contains(t, err, "no part of the bundle")
}
