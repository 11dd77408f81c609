package resources_test

import (
	"archive/zip"
	"fmt"
	"io"
	"strings"
	"testing"

	"glados-agent/handoff/view"
	"glados-agent/internal/test/rig"
)

func TestAStagedZipsMembersAreItsFiles(t *testing.T) {
	s := newScene(t, map[string]string{"manifest.yml": rig.Manifest, "diary": "x"})
	var packed strings.Builder
	w := zip.NewWriter(&packed)
	for name, text := range map[string]string{"main.py": rig.Program, `lib\util.py`: "x = 1\n", "lib/old.py": "", ".env": "secret", "lib/deploy": privateKey, ".git/config": ""} {
		member, err := w.Create(name)
		s.Must(err)
		_, _ = io.WriteString(member, text)
	}
	s.Must(w.Close())
	s.write("code.zip", packed.String())
	s.stage(s.path("code.zip"))
	ids := s.ids()
	equal(t, "the paths", paths(ids), "lib/ lib/old.py lib/util.py main.py manifest.yml")
	read := func() string { return s.give(s.inspect(view.File, ids["lib/util.py"]).ID, view.Spec{}) }
	equal(t, "a member", read(), "x = 1\n")

	edited := s.apply(s.editOf(ids["lib/util.py"], "1", "2"))
	equal(t, "once edited", fmt.Sprint(read(), s.revision()), "x = 2\n2")
	s.apply(s.creationOf("new.py", ""))
	s.apply(fmt.Sprintf(`{"resource_id":%q,"action":"delete","file_id":%q,"reason":""}`, s.resource, ids["lib/old.py"]))
	s.apply(s.editOf(s.show("manifest.yml", view.Spec{}), "max: 3", "max: 4"))
	s.Confirm(s.Resources.Changes.Undo(edited))
	equal(t, "in the end", fmt.Sprint(read(), s.revision(), " ", paths(s.ids())), "x = 1\n6 lib/ lib/util.py main.py manifest.yml new.py")
	contains(t, s.content("code.zip"), ".git/config") // what is left out stays in the zip

	_, err := s.Gate.Queue.Open(s.propose(strings.Replace(s.creationOf("deploy", ""), "{", `{"file_id":"`+ids["lib/"]+`",`, 1)))
	contains(t, err, "left out")
	_, err = s.Gate.Queue.Open(s.propose(strings.Replace(s.creationOf("a.py", ""), "{", `{"file_id":"`+ids["main.py"]+`",`, 1)))
	contains(t, err, "main.py is not a folder")
}
