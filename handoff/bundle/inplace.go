package bundle

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/experiment"
	"glados-agent/internal/tree"
)

// InPlace is a folder that trials find in the bundle, but that is not frozen.
type InPlace struct {
	Path   string `json:"path"`   // inside the bundle, with slashes
	Folder string `json:"folder"` // the real one
}

// bulk says which folders are read in place: those past either bound, unless they hold code. The zero bulk takes none.
type bulk struct {
	size    int64
	entries int
	code    []string // patterns of the files that show it, in the folder or one level down
}

var (
	anyCode     = []string{"*.py", "*.sh", "*.R", "*.jl", "*.jar"}
	packageCode = []string{"__init__.py"}
	// bulks are tried in turn, until what is left fits a bundle.
	bulks = []bulk{{}, {16 << 20, 2000, anyCode}, {16 << 20, 2000, packageCode}, {1 << 20, 100, packageCode}}
)

// listProject lists a folder, and leaves its bulk in place.
func (s *Source) listProject() (err error) {
	m, blank := s.Manifest, s.listing
	tries := bulks
	if m.Kind == experiment.SweepFile {
		tries = bulks[1:] // a manifest may go to a server, so it keeps all that fits
	}
	for _, name := range m.Data {
		blank.data = append(blank.data, path.Clean(name))
	}
	blank.program = m.Executable
	for _, blank.bulk = range tries {
		s.listing = blank
		if err = s.listFolder(); !errors.Is(err, errTooMany) && (err != nil || s.size() <= MaxSize) {
			break
		}
	}
	return err
}

func (l *listing) size() (size int64) {
	for _, m := range l.members {
		size += m.Size
	}
	return size
}

// staysInPlace reports whether a folder is data or output, to be read where it is.
func (l *listing) staysInPlace(name string) bool {
	if strings.HasPrefix(l.program, name+"/") {
		return false
	}
	return slices.Contains(l.data, name) || l.bulk.size > 0 && l.isLarge(name) && !l.holdsCode(name)
}

func (l *listing) isLarge(name string) (large bool) {
	size, entries := int64(0), 0
	_ = fs.WalkDir(l.root.FS(), name, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // the listing reports it
		}
		if entries++; d.IsDir() && l.rules.Exclusion(name, true, l.has) != "" {
			return fs.SkipDir
		}
		if info, err := d.Info(); err == nil && d.Type().IsRegular() {
			size += info.Size()
		}
		if large = size > l.bulk.size || entries > l.bulk.entries; large {
			return fs.SkipAll
		}
		return nil
	})
	return large
}

func (l *listing) holdsCode(name string) bool {
	dir := filepath.Join(l.root.Name(), name)
	return slices.ContainsFunc(l.bulk.code, func(pattern string) bool {
		return len(glob(dir, pattern)) > 0 || len(glob(dir, "*/"+pattern)) > 0
	})
}

// addFolderLink reports whether a link to a folder is taken: in place, or as a copy of the members that it leads to.
func (l *listing) addFolderLink(name, target string, members []member) bool {
	top := l.root.Name()
	inPlace := slices.ContainsFunc(l.inPlace, func(p InPlace) bool { return tree.Within(target, p.Folder) })
	switch {
	case tree.Within(filepath.Join(top, name), target):
		return false // it leads back to itself
	case inPlace || !tree.Within(target, top):
		l.inPlace = append(l.inPlace, InPlace{name, target})
		return true
	}
	before := len(l.members)
	for _, m := range members {
		if rest, ok := strings.CutPrefix(m.Path, target[len(top)+1:]+"/"); ok && len(l.members) <= MaxEntries {
			m.Path = name + "/" + rest
			l.members = append(l.members, m)
		}
	}
	return len(l.members) > before
}

// askInPlace asks for each folder outside the source, and for each file that
// would have been left out for safety, but that trials can read where it lies.
func (s *Source) askInPlace(a *Access) error {
	has := func(name string) bool { _, err := os.Lstat(filepath.Join(s.folder(), name)); return err == nil }
	for _, place := range s.InPlace {
		if slices.Contains(a.Data, place.Folder) {
			continue
		}
		if !tree.Within(place.Folder, s.folder()) {
			a.ask(GrantLink, place.Folder)
			continue
		}
		found := 0
		err := fs.WalkDir(os.DirFS(s.folder()), place.Folder[len(s.folder())+1:], func(name string, d fs.DirEntry, err error) error {
			if err != nil || !IsPrivate(s.rules.Exclusion(name, d.IsDir(), has)) {
				return err
			}
			a.ask(GrantLeftOut, filepath.Join(s.folder(), name))
			if found++; found == maxAskedFiles {
				a.ask(GrantLeftOut, "and any others in "+place.Folder)
				return fs.SkipAll
			} else if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// maxAskedFiles bounds the left-out files of one folder that are asked for by name.
const maxAskedFiles = 5
