// Package loader finds the shared libraries that a program needs from outside the
// system's folders, as with environment modules, Spack and Homebrew. It runs nothing.
package loader

import (
	"debug/elf"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"glados-agent/internal/tree"
)

// PathVar names the folders in which the dynamic loader looks first.
const PathVar = "LD_LIBRARY_PATH"

// maxFiles bounds how many programs and libraries one search opens.
const maxFiles = 2000

// SearchPath lists the absolute folders of this process's PathVar. Any other
// entry would load libraries from the folder in which a program starts.
func SearchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv(PathVar)), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Folders lists where the loader looks for the libraries of file, and for those libraries' own: SearchPath, and
// the folders named in each. It neither reads nor lists what lies in the distrusted folders, or behind a link in one.
func Folders(file string, distrusted []string) []string {
	s := follow(file, distrusted)
	if filepath.IsAbs(file) {
		s.addFolder(storeOf(tree.Trace(file).Real))
	}
	return s.folders
}

// Linked lists only the libraries that file is linked with, and theirs. It too skips the distrusted folders.
func Linked(file string, distrusted []string) []string { return follow(file, distrusted).linked }

type search struct {
	distrusted, folders, linked []string
	opened                      map[string]bool
}

func follow(file string, distrusted []string) *search {
	s := &search{distrusted: distrusted, opened: map[string]bool{}}
	for _, folder := range SearchPath() {
		s.addFolder(folder)
	}
	for queue := []string{file}; len(queue) > 0 && len(s.opened) < maxFiles; queue = queue[1:] {
		queue = append(queue, s.visit(queue[0])...)
	}
	return s
}

func (s *search) addFolder(folder string) {
	if filepath.IsAbs(folder) && !slices.Contains(s.folders, folder) && !tree.Trace(folder).Touches(s.distrusted) {
		s.folders = append(s.folders, folder)
	}
}

// visit adds the folders that a file names, and returns the further libraries that it needs from the folders so far.
func (s *search) visit(path string) (libraries []string) {
	r := tree.Trace(path)
	if s.opened[r.Real] || r.Touches(s.distrusted) || !isRegular(r.Real) {
		return nil
	}
	s.opened[r.Real] = true
	f, err := elf.Open(r.Real)
	if err != nil {
		return nil // a script, for one
	}
	defer f.Close()
	origin := filepath.Dir(r.Real)
	expand := strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin)
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, _ := f.DynString(tag) // a damaged file names nothing
		for _, folder := range filepath.SplitList(strings.Join(lists, ":")) {
			s.addFolder(filepath.Clean(expand.Replace(folder)))
		}
	}
	needed, _ := f.ImportedLibraries()
	for _, name := range append(needed, interpreter(f)) {
		if filepath.IsAbs(name) {
			libraries = append(libraries, name)
		} else if i := slices.IndexFunc(s.folders, func(folder string) bool { return isRegular(filepath.Join(folder, name)) }); i >= 0 {
			libraries = append(libraries, filepath.Join(s.folders[i], name))
		}
	}
	libraries = slices.DeleteFunc(libraries, func(library string) bool { return slices.Contains(s.linked, library) })
	for _, library := range libraries {
		if r := tree.Trace(library); !r.Touches(s.distrusted) {
			s.linked = append(s.linked, library)
			s.addFolder(filepath.Dir(library))
			s.addFolder(filepath.Dir(r.Real))
		}
	}
	return append(libraries, pythonModules(r.Real)...)
}

// pythonModules lists the compiled part of a Python's standard library, which needs libraries of its own.
func pythonModules(file string) (modules []string) {
	prefix := filepath.Dir(filepath.Dir(file))
	if !strings.HasPrefix(filepath.Base(file), "python") || prefix == "/usr" {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(prefix), "lib*/python3*/lib-dynload/*.so") // the pattern is well formed
	for _, name := range names {
		modules = append(modules, filepath.Join(prefix, name))
	}
	return modules
}

// storeOf returns the folder in which Spack or Homebrew keeps file and all other packages, or "".
// Any of a Python's packages may load from any of those.
func storeOf(file string) string {
	for dir := filepath.Dir(file); dir != "/"; dir = filepath.Dir(dir) {
		if isStore(dir) {
			return dir
		}
	}
	return ""
}

func isStore(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ".spack-db"))
	return err == nil || filepath.Base(dir) == "Cellar"
}

// interpreter is the loader that a program names, or "".
func interpreter(f *elf.File) string {
	const maxPath = 4096
	for _, p := range f.Progs {
		if p.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(p.Open(), maxPath))
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

var (
	libraryFolder = regexp.MustCompile(`/lib(32|64)?(/\w+-linux-gnu)?$`)
	libraryFile   = regexp.MustCompile(`\.so(\.\d+)*$`)
)

// Libraries lists what to open in order to load from the folders. A folder that is neither
// a store nor named lib may be a project or a home, so of that only the libraries are listed.
func Libraries(folders []string) (paths []string) {
	for _, folder := range folders {
		if r := tree.Trace(folder); libraryFolder.MatchString(r.Real) || isStore(r.Real) {
			paths = append(paths, folder)
			continue
		}
		entries, _ := os.ReadDir(folder) // it need not exist
		for _, e := range entries {
			if path := filepath.Join(folder, e.Name()); libraryFile.MatchString(path) && isRegular(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
