package bundle

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// otherFormat matches the names that, first in a zip, make libmagic take it for a jar, an app or a document.
// GLADOS then does not unpack it.
var otherFormat = regexp.MustCompile(`^(META-INF/|mimetype|AndroidManifest\.xml|classes\.dex|resources\.arsc|doc\.kml|Payload/|` +
	`\[Content_Types\]\.xml|_rels/|docProps|customXml|word/|ppt/|xl/|visio/)`)

// avoidOtherFormat puts an ordinary member first.
func (s *Source) avoidOtherFormat() {
	if i := slices.IndexFunc(s.members, func(m member) bool { return !otherFormat.MatchString(m.Path) }); i > 0 {
		s.members = slices.Concat(s.members[i:i+1], s.members[:i], s.members[i+1:])
	}
}

// runnerFolders matches what GLADOS's runner makes beside the bundle's files, and fails if it finds.
var runnerFolders = regexp.MustCompile(`^(configFiles|trial(0|[1-9]\d*))(/|$)`)

// stockNotes says where the bundle fares differently on GLADOS than on the engine. head is the start of its program.
func (s *Source) stockNotes(program, head string) []string {
	notes := []string{"GLADOS fails a trial that writes anything to stderr, warnings and progress bars included, and ignores its exit code."}
	add := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	add(path.Ext(program) == ".py" && !strings.HasPrefix(head, shebang),
		"GLADOS tells a program's type from its content; start "+program+" with the line #!/usr/bin/env python3.")
	add(!needsRuntime(program) && !strings.HasPrefix(head, elfMagic), "GLADOS runs only Python, jars and Linux binaries, and may refuse "+program+".")
	others, runnable := slices.Clone(s.empty), ""
	for _, m := range s.members {
		if m.Path == program || slices.Contains(ManifestNames, m.Path) {
			continue
		}
		if others = append(others, m.Path); runnable == "" && m.executable && m.isProgram() {
			runnable = m.Path
		}
	}
	add(len(others) > 0, "On GLADOS a trial starts in an empty folder, and the bundle's files are only at ../; find them from the program's own path.")
	add(runnable != "", "On GLADOS files lose their run bit, so the program cannot start "+runnable+" without chmod +x.")
	add(slices.Contains(others, "commandsToRun.txt"), "For a privileged user GLADOS first runs each line of commandsToRun.txt; the embedded engine never does.")
	add(slices.Contains(others, "packages.txt"), "For a privileged user GLADOS first installs what packages.txt lists; the embedded engine never does.")
	add(slices.ContainsFunc(others, runnerFolders.MatchString), "GLADOS makes the folders configFiles, trial0, trial1 and so on, and fails if the bundle has one; rename yours.")
	return notes
}
