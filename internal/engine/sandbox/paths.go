package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"glados-agent/internal/tree"
)

// systemPaths are what programs need in order to start. resolv.conf is often a link out of /etc.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/etc/resolv.conf",
	"/proc", "/sys", "/nix/store", "/var/cache/fontconfig",
}

// Readable returns the system's folders and the named paths, for Trial.Read,
// with nothing of home among them. Landlock can only allow, so a folder that
// holds home is replaced by its other entries.
func Readable(home string, paths ...string) ([]string, error) {
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var allowed []string
	for _, path := range slices.Concat(systemPaths, paths) {
		resolved, err := filepath.EvalSymlinks(path)
		covered := slices.ContainsFunc(allowed, func(dir string) bool { return tree.Within(resolved, dir) })
		if err == nil && filepath.IsAbs(resolved) && !covered {
			allowed = append(allowed, without(resolved, home)...)
		}
	}
	return allowed, nil
}

func without(path, home string) []string {
	if tree.Within(path, home) {
		return nil
	}
	if !tree.Within(home, path) {
		return []string{path}
	}
	var rest []string
	entries, _ := os.ReadDir(path) // what cannot be listed is not allowed
	for _, e := range entries {
		if e.Type() != fs.ModeSymlink {
			rest = append(rest, without(filepath.Join(path, e.Name()), home)...)
		}
	}
	return rest
}
