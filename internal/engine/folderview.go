package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"glados-agent/internal/engine/sandbox"
)

const (
	// maxViewEntries bounds what is shown one by one, because it lies beside something hidden.
	maxViewEntries = 5000
	// A small file is copied and not linked, so that a script finds its modules beside it.
	maxCopied, maxAllCopied = 1 << 20, 64 << 20
)

// folderView shows a real folder in a bundle, less some paths. Landlock can only allow, so where there is
// no overlay a folder that holds a hidden path is made anew from its other entries. Any other is read in place.
type folderView struct {
	bundle              string
	hidden, holdsHidden map[string]bool
	links               []sandbox.Link
	read                []string
	entries             int
	copied              int64
}

func newFolderView(bundle string, hidden []string) *folderView {
	v := &folderView{bundle: bundle, hidden: map[string]bool{}, holdsHidden: map[string]bool{}}
	for _, path := range hidden {
		v.hidden[path] = true
		for path = filepath.Dir(path); !v.holdsHidden[path]; path = filepath.Dir(path) {
			v.holdsHidden[path] = true
		}
	}
	return v
}

// addOverlay leaves the hiding to the sandbox, which then shows the same at the folder's own path.
func (v *folderView) addOverlay(name, folder string) error {
	var without []string
	for path := range v.hidden {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && !v.withinHidden(path) {
			without = append(without, strings.TrimPrefix(path, folder+"/"))
		}
	}
	return v.link(sandbox.Link{Path: name, Target: folder, Writable: true, Without: without})
}

func (v *folderView) withinHidden(path string) bool {
	parent := filepath.Dir(path)
	return parent != path && (v.hidden[parent] || v.withinHidden(parent))
}

// add shows a folder under that name in the bundle. With no folder it makes an empty one.
func (v *folderView) add(name, folder string) error {
	if folder != "" && !v.holdsHidden[folder] {
		return v.link(sandbox.Link{Path: name, Target: folder, Writable: true})
	}
	if err := os.Mkdir(filepath.Join(v.bundle, name), 0o700); err != nil || folder == "" {
		return err
	}
	entries, err := os.ReadDir(folder)
	if v.entries += len(entries); v.entries > maxViewEntries {
		return fmt.Errorf("%s holds both something that is left out and too many other entries; move those into a folder of their own", folder)
	}
	for _, e := range entries {
		if path := filepath.Join(folder, e.Name()); err == nil && !v.hidden[path] {
			err = v.addEntry(filepath.Join(name, e.Name()), path, e)
		}
	}
	return err
}

func (v *folderView) addEntry(name, path string, e fs.DirEntry) error {
	info, err := e.Info()
	switch {
	case err != nil:
		return nil //nolint:nilerr // it has gone
	case e.IsDir():
		return v.add(name, path)
	case e.Type() == fs.ModeSymlink:
		target, _ := os.Readlink(path)
		return os.Symlink(target, filepath.Join(v.bundle, name))
	case !e.Type().IsRegular():
		return nil
	case info.Size() > maxCopied || v.copied > maxAllCopied:
		return v.link(sandbox.Link{Path: name, Target: path})
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return v.link(sandbox.Link{Path: name, Target: path}) // the program then gets the same error
	}
	v.copied, v.read = v.copied+info.Size(), append(v.read, path)
	return os.WriteFile(filepath.Join(v.bundle, name), content, info.Mode().Perm()|0o600)
}

func (v *folderView) link(l sandbox.Link) error {
	v.links, v.read = append(v.links, l), append(v.read, l.Target)
	return os.Symlink(l.Target, filepath.Join(v.bundle, l.Path))
}
