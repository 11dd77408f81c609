package bundle

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"glados-agent/internal/tree"
)

// pickPython settles on the interpreter that the file names, else the folder's own .venv, else the python3 on PATH.
func (a *Access) pickPython(folder, named string, env environ) error {
	usual := env.lookPath("python3")
	own := filepath.Join(folder, ".venv/bin/python")
	venv, _ := os.Lstat(own)
	switch {
	case named == "" && venv == nil:
		a.Python = usual
		return nil
	case named == "":
		a.Python, named = own, own
	case strings.Contains(named, "/"):
		a.Python = env.locate(folder, named)
	default:
		a.Python = env.lookPath(named)
	}
	// The interpreter itself is left a link: a virtual environment is known by where that lies.
	bin, err := resolve(filepath.Dir(a.Python))
	if err != nil || !isExecutable(a.Python) {
		return fmt.Errorf("there is no interpreter at %s; name one that runs, such as ~/envs/mine/bin/python, in a sweep file's glados.python", named)
	}
	chosen := a.Python == usual // by the operator, who put it on PATH
	switch a.Python = filepath.Join(bin, filepath.Base(a.Python)); {
	case chosen:
	case tree.Within(bin, folder):
		a.boundImports(folder)
	default:
		a.ask(GrantPython, a.Python)
	}
	return nil
}

func (e environ) lookPath(name string) string {
	path, _ := e.lookup("PATH")
	for _, dir := range filepath.SplitList(path) {
		if command := filepath.Join(dir, name); filepath.IsAbs(dir) && isExecutable(command) {
			return command
		}
	}
	return ""
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

var (
	// venvHome finds, in pyvenv.cfg, the folder of the interpreter that the environment was made from.
	venvHome = regexp.MustCompile(`(?m)^home *= *(/.*?)\s*$`)
	// editableTarget finds the paths in the import hook of an editable install.
	editableTarget = regexp.MustCompile(`: ['"](/[^'"\n]+)['"]`)
)

// boundImports reads, without running it, where an interpreter inside the folder loads from.
// The Python that it was made from needs no token. Any other place outside the folder does.
func (a *Access) boundImports(folder string) {
	prefix := filepath.Dir(filepath.Dir(a.Python))
	target, _ := resolve(a.Python)
	a.Imports = []string{folder}
	commands := []string{target}
	if match := venvHome.FindStringSubmatch(readSmall(filepath.Join(prefix, "pyvenv.cfg"))); match != nil {
		commands = append(commands, filepath.Join(match[1], "python3"))
	}
	for _, command := range commands {
		if base, err := resolve(filepath.Dir(filepath.Dir(command))); err == nil && len(glob(base, "lib*/python3*/os.py")) > 0 {
			a.Imports = append(a.Imports, base)
		}
	}
	allow := func(kind GrantKind, path string) {
		path, err := resolve(path)
		if err == nil && !slices.ContainsFunc(a.Imports, func(dir string) bool { return tree.Within(path, dir) }) {
			a.Imports = append(a.Imports, path)
			a.ask(kind, path)
		}
	}
	allow(GrantPython, target)
	for _, path := range importTargets(prefix) {
		allow(GrantImport, path)
	}
}

// importTargets lists the packages' folders of an environment, and the paths that they add to Python's search.
func importTargets(prefix string) (paths []string) {
	for _, packages := range glob(prefix, "lib/python*/site-packages") {
		paths = append(paths, packages)
		for _, file := range glob(packages, "*.pth") {
			for line := range strings.Lines(readSmall(file)) {
				if line = strings.TrimSpace(line); line != "" {
					paths = append(paths, environ{}.locate(packages, line))
				}
			}
		}
		for _, file := range glob(packages, "__editable__*.py") {
			for _, match := range editableTarget.FindAllStringSubmatch(readSmall(file), -1) {
				paths = append(paths, match[1], match[1]+".py")
			}
		}
	}
	return paths
}

// glob matches inside a folder whose own name may hold a pattern's characters.
func glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
	}
	return names
}

// readSmall gives the start of a regular file, or nothing.
func readSmall(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, 64<<10))
	return string(text)
}
