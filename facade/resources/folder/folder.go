// Package folder lists, reads and changes the files of one folder. It leaves out
// what staging leaves out, follows no link, and opens everything through os.Root.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"glados-agent/handoff/bundle"
	"glados-agent/internal/durable"
	"glados-agent/internal/home"
	"glados-agent/internal/tree"
)

// Folder is an open folder. Names in it have slashes, and its own is ".".
type Folder struct {
	scope bundle.Scope
	root  *os.Root
	rules bundle.Rules
	never []string // names
}

// Open opens a scope, less the paths in never. No path may have a link in it.
func Open(scope bundle.Scope, never ...string) (*Folder, error) {
	if leads := tree.Trace(scope.Folder).Real; leads != scope.Folder {
		return nil, fmt.Errorf("%s is now a link to %s; name that, if you mean it", scope.Folder, leads)
	}
	root, err := os.OpenRoot(scope.Folder)
	if err != nil {
		return nil, err
	}
	f := &Folder{scope: scope, root: root}
	for _, p := range never {
		if name, inside := strings.CutPrefix(p, strings.TrimSuffix(scope.Folder, "/")+"/"); inside {
			f.never = append(f.never, name)
		}
	}
	if _, missing := root.Lstat(home.Dir("").Vault()); missing == nil && scope.Only == nil || tree.WithinAny(scope.Folder, never) {
		err = fmt.Errorf("%s is glados-agent's own", scope.Folder)
	} else {
		f.rules, err = bundle.LoadRules(root)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return f, nil
}

// Close releases the folder.
func (f *Folder) Close() { _ = f.root.Close() }

// Path is the absolute path of a name.
func (f *Folder) Path(name string) string { return path.Join(f.scope.Folder, name) }

const reasonOwn = "glados-agent's own"

// exclusion says why an entry of dir is left out, by its name, or is empty.
func (f *Folder) exclusion(dir *os.Root, name string, isDir bool) string {
	switch {
	case slices.Contains(f.never, name) || durable.IsTemp(path.Base(name)):
		return reasonOwn
	case !f.scope.Holds(name):
		return "no part of the bundle"
	}
	return f.rules.Exclusion(name, isDir, func(marker string) bool {
		_, err := dir.Lstat(path.Join(path.Base(name), path.Base(marker)))
		return err == nil
	})
}

func errLeftOut(name, reason string) error { return fmt.Errorf("%s is left out (%s)", name, reason) }

// ErrChanged means that a file is not what it was a moment ago, or when it was reviewed.
var ErrChanged = errors.New("the file has changed in the meantime")

// enter opens the folder of that name, one step at a time.
func (f *Folder) enter(name string) (*os.Root, error) {
	if name == "." {
		return f.root.OpenRoot(".")
	}
	parent, err := f.enter(path.Dir(name))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	listed, err := parent.Lstat(path.Base(name))
	if err != nil {
		return nil, fmt.Errorf("the folder %s: %v", name, errors.Unwrap(err)) //nolint:errorlint // it is not the file that is missing
	}
	if !listed.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", name)
	}
	if reason := f.exclusion(parent, name, true); reason != "" {
		return nil, errLeftOut(name, reason)
	}
	return openListedFolder(parent, listed)
}

// os.Root follows a link that stays inside it, which could lead to something that is left out.
// So what was opened must be the very entry that was checked.

func openListedFolder(parent *os.Root, listed fs.FileInfo) (*os.Root, error) {
	dir, err := parent.OpenRoot(listed.Name() + "/.") // which refuses a pipe without waiting on it
	if err != nil {
		return nil, err
	}
	if opened, err := dir.Stat("."); err != nil || !os.SameFile(opened, listed) {
		return nil, errors.Join(ErrChanged, dir.Close())
	}
	return dir, nil
}

func openListedFile(dir *os.Root, listed fs.FileInfo) (*os.File, error) {
	file, err := open(dir, listed.Name(), 0)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(opened, listed) {
		return nil, errors.Join(ErrChanged, file.Close())
	}
	return file, nil
}

// open does not wait on a pipe.
func open(dir *os.Root, name string, flags int) (*os.File, error) {
	return dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|flags, 0)
}
