package bundle

import (
	"bytes"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Edit is a change to one file that has not been written yet. The zero Edit is none.
type Edit struct {
	Path    string // absolute, and free of links
	Content []byte
	Delete  bool
}

// edited reports whether the listing's Edit is of that file.
func (l *listing) edited(name string) bool {
	return l.edit.Path != "" && l.edit.Path == filepath.Join(l.root.Name(), name)
}

func (l *listing) addEdited(name string, executable bool) error {
	if l.edit.Delete {
		return nil
	}
	return l.add(member{File{name, int64(len(l.edit.Content))}, executable, func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(l.edit.Content)), nil
	}})
}

// addCreated adds the file that the Edit would make in one of the folders, or at the top.
func (l *listing) addCreated(folders []string) error {
	name, inside := strings.CutPrefix(l.edit.Path, l.root.Name()+"/")
	if parent := path.Dir(name); !inside || parent != "." && !slices.Contains(folders, parent) {
		return nil
	}
	if _, missing := l.root.Lstat(name); missing == nil || l.rules.Exclusion(name, false, l.has) != "" {
		return nil
	}
	return l.addEdited(name, false)
}

// Scope is the part of a folder that a bundle takes its files from.
type Scope struct {
	Folder string
	// Only, if set, names all of its files: a lone program or zip, and whatever may describe that.
	Only []string
	// Without names the folders in it that are read in place.
	Without []string
}

// Scope looks at the source only to tell a folder from a file.
func (b Bundle) Scope() Scope {
	s := Scope{Folder: Root(b.Source)}
	if !isFolder(s.Folder) {
		return Scope{Folder: filepath.Dir(s.Folder), Only: slices.Concat([]string{filepath.Base(s.Folder)}, ManifestNames, SweepNames)}
	}
	for _, place := range b.Access.InPlace {
		s.Without = append(s.Without, place.Path)
	}
	return s
}

// Holds reports whether a name in the folder, with slashes, is within the scope.
func (s Scope) Holds(name string) bool {
	within := func(folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }
	return (s.Only == nil || slices.Contains(s.Only, name)) && !slices.ContainsFunc(s.Without, within)
}
