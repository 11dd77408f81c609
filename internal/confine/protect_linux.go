package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"glados-agent/internal/tree"
)

// protect makes the routes, and all under them, read-only where they would be writable.
func (t *mountTree) protect(routes []tree.Route, private string) error {
	for _, r := range routes {
		for _, m := range slices.Clone(t.mounts) {
			if m.kind == readWrite && m.path != private && tree.Within(m.path, r.Real) {
				t.mounts = append(t.mounts, mount{m.path, protected})
			}
		}
		paths := []string{r.Real}
		for _, folder := range r.Exited {
			if t.over(folder).path != folder { // a mount point cannot be replaced
				paths = append(paths, folder)
			}
		}
		for _, path := range paths {
			if err := t.protectPath(path); err != nil {
				return err
			}
		}
	}
	// Nothing can be mounted on a link, so its folder is protected instead.
	for _, r := range routes {
		for _, l := range r.Links {
			folder := filepath.Dir(l.Path)
			switch over := t.over(l.Path); {
			case over.kind != readWrite:
			case over.path == folder:
				return fmt.Errorf("the agent could replace the link %s, which trials or the console follow; start in another folder", l.Path)
			default:
				t.mounts = append(t.mounts, mount{folder, protected})
			}
		}
	}
	return nil
}

// protectPath protects the nearest existing parent of a missing path. If that is
// the writable folder itself, it makes an empty placeholder to mount on.
func (t *mountTree) protectPath(path string) error {
	over := t.over(path)
	if over.kind != readWrite {
		return nil
	}
	for path != over.path && !tree.Exists(path) && filepath.Dir(path) != over.path {
		path = filepath.Dir(path)
	}
	if !tree.Exists(path) {
		if err := os.Mkdir(path, 0o777); err != nil {
			return fmt.Errorf("keeping the agent from making a folder that trials or the console would use: %w", err)
		}
		t.placeholders = append(t.placeholders, path)
	}
	t.mounts = append(t.mounts, mount{path, protected})
	return nil
}

// removePlaceholders leaves those that are no longer empty.
func (t *mountTree) removePlaceholders() {
	for _, path := range t.placeholders {
		_ = syscall.Rmdir(path)
	}
}

// restricted lists the paths in writable folders that are mounts only to keep the agent out, and their parents there.
func (t *mountTree) restricted() (paths []string) {
	for _, m := range t.mounts {
		for path := m.path; m.restricts() && path != "/"; path = filepath.Dir(path) {
			if t.over(filepath.Dir(path)).kind == readWrite {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// watchReplaced reports the first of the paths that is removed or replaced from
// outside. The kernel drops the mount then, and the agent could write what takes its place.
func watchReplaced(paths []string) (<-chan error, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		err = errors.Join(err, watcher.Add(filepath.Dir(path)))
	}
	replaced := make(chan error, 1)
	go func() {
		for {
			select {
			case err := <-watcher.Errors:
				replaced <- fmt.Errorf("watching the protected paths: %w", err)
				return
			case e := <-watcher.Events:
				if e.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) && slices.Contains(paths, e.Name) {
					replaced <- fmt.Errorf("%s was removed or replaced, and could no longer be kept from the agent", e.Name)
					return
				}
			}
		}
	}()
	return replaced, err
}
