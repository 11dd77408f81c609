package engine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/tree"
)

// up is the start of a path that leaves its folder.
const up = "../"

// links put folders that are read in place where a program looks for them. Each path is relative to a trial's folder.
type links struct {
	inside  []sandbox.Link
	outside []sandbox.Link // their paths start with up
}

// planLinks lists, the most important first: the folders in place, the data folders as seen from
// the source and from the user's home, and an interpreter that is installed inside the source.
func planLinks(access Access, i interpreter, homes []string, trialHome string) (l links) {
	add := func(path, target string, writable bool) {
		// An overlay would show all of its folder, and a trial may see nothing of the home.
		apart := !slices.ContainsFunc(homes, func(home string) bool { return tree.Within(home, target) || tree.Within(target, home) })
		switch {
		case path == "." || path == "" || !tree.Exists(target):
		case filepath.IsLocal(path):
			l.inside = append(l.inside, sandbox.Link{Path: path, Target: target, Writable: writable && apart && isFolder(target)})
		case filepath.Base(path) != "..":
			l.outside = append(l.outside, sandbox.Link{Path: path, Target: target})
		default: // a folder above the source: its place is taken, but those of its entries are not
			entries, _ := os.ReadDir(target)
			for _, e := range entries {
				l.outside = append(l.outside, sandbox.Link{Path: filepath.Join(path, e.Name()), Target: filepath.Join(target, e.Name())})
			}
		}
	}
	for _, place := range access.InPlace {
		add(filepath.Clean(place.Path), realPath(place.Folder), true)
	}
	source := access.sourceFolder()
	for _, folder := range access.Data {
		folder = realPath(folder)
		for _, path := range pathsFromSource(source, folder) {
			add(path, folder, true)
		}
		// In the trial's folder itself, a folder with the project's name could pass for its package.
		if trialHome == "." && source != "" && tree.Within(folder, source) {
			continue
		}
		for _, path := range pathsFromHome(folder) {
			add(filepath.Join(trialHome, path), folder, true)
		}
	}
	for _, part := range i.installation() {
		if path, err := filepath.Rel(source, part); err == nil && filepath.IsLocal(path) {
			add(path, realPath(part), false)
		}
	}
	return l
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// pathsFromSource lists the relative paths that lead from the source to a real folder, directly or through a link beside the source.
func pathsFromSource(source, folder string) (paths []string) {
	direct, err := filepath.Rel(source, folder)
	if source == "" || err != nil {
		return nil
	}
	for _, path := range pathsThroughLinks(filepath.Dir(source), folder) {
		paths = append(paths, up+path)
	}
	return append(paths, direct)
}

// pathsFromHome lists the paths that lead from the user's home to a real folder. A cache is often a link to a larger disk.
func pathsFromHome(folder string) (paths []string) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	if direct, err := filepath.Rel(realPath(home), folder); err == nil && filepath.IsLocal(direct) && direct != "." {
		paths = append(paths, direct)
	}
	for _, path := range pathsThroughLinks(filepath.Join(home, ".cache"), folder) {
		paths = append(paths, filepath.Join(".cache", path))
	}
	return append(paths, pathsThroughLinks(home, folder)...)
}

// pathsThroughLinks lists the paths to a real folder that start with one of dir's links.
func pathsThroughLinks(dir, folder string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type() != fs.ModeSymlink {
			continue
		}
		if rest, err := filepath.Rel(realPath(filepath.Join(dir, e.Name())), folder); err == nil && filepath.IsLocal(rest) {
			paths = append(paths, filepath.Join(e.Name(), rest))
		}
	}
	return paths
}

// depth is how many folders a trial's must have above it, at least 1.
func (l links) depth() int {
	depth := 1
	for _, link := range l.outside {
		depth = max(depth, strings.Count(link.Path, up))
	}
	return depth
}

// makeLinks makes, under dir, each link whose path is free once the prefix is taken off it. It returns those.
func makeLinks(dir, prefix string, wanted []sandbox.Link) (made []sandbox.Link, err error) {
	root, err := os.OpenRoot(dir) // so that no link is made through another
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, link := range wanted {
		path, ok := strings.CutPrefix(link.Path, prefix)
		if !ok || !filepath.IsLocal(path) {
			continue
		}
		if _, err := root.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := errors.Join(root.MkdirAll(filepath.Dir(path), 0o700), root.Symlink(link.Target, path)); err != nil {
			return nil, err
		}
		made = append(made, link)
	}
	return made, nil
}

// covers reports whether a path in a trial's folder is, or lies in, a folder that is read in place.
func (l links) covers(name string) bool {
	return slices.ContainsFunc(l.inside, func(link sandbox.Link) bool { return tree.Within(name, link.Path) })
}

// isOurs reports whether a link in a trial's folder stands for what is read in place: see sandbox.Link.
// It goes by the length of the link's target, and by whether that target would exist.
func (l links) isOurs(name string, info fs.FileInfo) bool {
	return slices.ContainsFunc(l.inside, func(link sandbox.Link) bool {
		target := link.Target + strings.TrimPrefix(name, link.Path)
		return tree.Within(name, link.Path) && info.Size() == int64(len(target)) && tree.Exists(target)
	})
}
