package bundle

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"glados-agent/internal/experiment"
)

const (
	shebang  = "#!"
	elfMagic = "\x7fELF"
)

// programMagics start a script, or a Linux or macOS binary.
var programMagics = []string{shebang, elfMagic, "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}

// resolveProgram settles the manifest's Executable on a member.
func (s *Source) resolveProgram() error {
	m, find := s.Manifest, s.obviousProgram
	if !m.NeedsProgram() {
		return nil
	}
	if m.Executable != "" {
		find = s.namedProgram
	}
	program, err := find()
	if err != nil {
		return err
	}
	m.SetProgram(program.Path)
	runsItself := m.RunsProgram() || m.Kind == experiment.Manifest && !needsRuntime(program.Path)
	if runsItself {
		program.executable = true // a download or a zip often drops the bit
	}
	head, err := program.head()
	if line, _, _ := strings.Cut(head, "\n"); (runsItself || !needsRuntime(program.Path)) && strings.HasPrefix(line, shebang) && strings.HasSuffix(line, "\r") {
		return fmt.Errorf("%s has Windows line ends (CRLF), so its #! line names no interpreter; save it with LF", program.Path)
	}
	if m.Kind == experiment.Manifest {
		s.Notes = s.stockNotes(program.Path, head)
		s.avoidOtherFormat()
	}
	return err
}

func (s *Source) programKey() string {
	if s.Manifest.Kind == experiment.SweepFile {
		return "the key program"
	}
	return "experimentExecutable"
}

func needsRuntime(name string) bool { return path.Ext(name) == ".py" || path.Ext(name) == ".jar" }

// namedProgram also looks inside the one folder that a zip often wraps its files in.
func (s *Source) namedProgram() (*member, error) {
	name := s.Manifest.Executable
	for _, candidate := range []string{name, path.Join(s.wrapper(), name)} {
		if i := slices.IndexFunc(s.members, func(m member) bool { return m.Path == candidate }); i >= 0 {
			return &s.members[i], nil
		}
	}
	if i := slices.IndexFunc(s.LeftOut, func(entry string) bool { return strings.HasPrefix(entry, name+" (") }); i >= 0 {
		return nil, fmt.Errorf("the program is left out of the bundle: %s", s.LeftOut[i])
	}
	return nil, fmt.Errorf("%s names %s, which is not among the files of %s; correct it in %s", s.programKey(), name, Root(s.Path), s.ManifestPath)
}

// wrapper is the folder that holds every member, or empty.
func (s *Source) wrapper() string {
	if len(s.members) == 0 {
		return ""
	}
	first, _, _ := strings.Cut(s.members[0].Path, "/")
	if slices.ContainsFunc(s.members, func(m member) bool { return !strings.HasPrefix(m.Path, first+"/") }) {
		return ""
	}
	return first
}

// obviousProgram is the only program among those nearest the top, or else main.py.
func (s *Source) obviousProgram() (*member, error) {
	var found []*member
	var names []string
	nearest := MaxEntries
	for i := range s.members {
		m := &s.members[i]
		depth := strings.Count(m.Path, "/")
		if depth > nearest || !m.isProgram() {
			continue
		}
		if depth < nearest {
			found, names, nearest = nil, nil, depth
		}
		found, names = append(found, m), append(names, m.Path)
	}
	found = preferMain(found)
	switch len(found) {
	case 1:
		return found[0], nil
	case 0:
		return nil, fmt.Errorf("%s holds no program: a .py file, a .jar file or an executable; add one, or name it in %s", Root(s.Path), s.programKey())
	}
	return nil, fmt.Errorf("%s holds several programs (%s); name one in %s in %s",
		Root(s.Path), strings.Join(names[:min(len(names), 5)], ", "), s.programKey(), s.ManifestPath)
}

func preferMain(programs []*member) []*member {
	mains := slices.DeleteFunc(slices.Clone(programs), func(m *member) bool { return path.Base(m.Path) != "main.py" })
	if len(mains) > 0 {
		return mains
	}
	return programs
}

func (m member) isProgram() bool {
	if needsRuntime(m.Path) || !m.executable {
		return needsRuntime(m.Path)
	}
	head, _ := m.head() // an unreadable file fails when it is packed
	return slices.ContainsFunc(programMagics, func(magic string) bool { return strings.HasPrefix(head, magic) })
}
