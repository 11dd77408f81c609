package bundle

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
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
	// Only, if set, names all of its files: a lone program, and whatever may describe that or the zip.
	Only []string
	// Zip, if set, names a zip in the folder, whose members count as its files too.
	Zip string
	// Without names the folders in it that are read in place.
	Without []string
}

// Scope looks at the source only to tell a folder from a file.
func (b Bundle) Scope() Scope {
	s := Scope{Folder: Root(b.Source)}
	if !isFolder(s.Folder) {
		name := filepath.Base(s.Folder)
		s = Scope{Folder: filepath.Dir(s.Folder), Only: slices.Concat([]string{name}, ManifestNames, SweepNames)}
		if IsZip(name) {
			s.Only, s.Zip = s.Only[1:], name
		}
		return s
	}
	for _, place := range b.Access.InPlace {
		s.Without = append(s.Without, place.Path)
	}
	return s
}

// InZip reports whether a name is one for a member of the zip.
func (s Scope) InZip(name string) bool { return s.Zip != "" && !slices.Contains(s.Only, name) }

// Path is the absolute path of a name. A member's leads through its zip.
func (s Scope) Path(name string) string {
	if s.InZip(name) {
		return path.Join(s.Folder, s.Zip, name)
	}
	return path.Join(s.Folder, name)
}

// Holds reports whether a name in the folder, with slashes, is within the scope.
func (s Scope) Holds(name string) bool {
	within := func(folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }
	inZip := s.Zip != "" && within(s.Zip)
	return (s.Only == nil || inZip || slices.Contains(s.Only, name)) && !slices.ContainsFunc(s.Without, within)
}

// IsZip reports whether staging takes a file of that name for a zip.
func IsZip(name string) bool { return strings.EqualFold(filepath.Ext(name), ".zip") }

// MemberName is what staging calls an entry of a zip. Some Windows tools write \ for /.
func MemberName(file *zip.File) string { return path.Clean(strings.ReplaceAll(file.Name, `\`, "/")) }

// ListZip gives the members that staging would take from a zip in root.
func ListZip(root *os.Root, rules Rules, name string) (files []File, err error) {
	l := listing{root: root, rules: rules}
	err = l.listZip(name)
	l.root = nil // the caller's to close
	l.close()
	for _, m := range l.members {
		files = append(files, m.File)
	}
	return files, err
}
