package tree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxLinks = 40 // as in the kernel

// Route is where a path leads, and how.
type Route struct {
	Real  string
	Links []Link
	// Exited lists the folders that a ".." led out of. Replacing one with a link changes where the path leads.
	Exited []string
}

// Link is a symbolic link, at a path that has none.
type Link struct{ Path, Target string }

// Trace is filepath.EvalSymlinks for an absolute path that may not exist. It
// also returns the links passed, so that a sandbox can repeat them, and
// distrust those that an agent could have made.
func Trace(path string) Route {
	r := Route{Real: "/"}
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		if rest[0] == ".." {
			r.Exited = append(r.Exited, r.Real)
		}
		next := filepath.Join(r.Real, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || len(r.Links) == maxLinks {
			r.Real = next
			continue
		}
		r.Links = append(r.Links, Link{next, target})
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			r.Real = "/"
		}
	}
	return r
}

// LinkIn returns the first link on the route that lies in one of the folders.
func (r Route) LinkIn(folders []string) (Link, bool) {
	for _, l := range r.Links {
		if WithinAny(l.Path, folders) {
			return l, true
		}
	}
	return Link{}, false
}

// Touches reports whether the route ends in one of the folders, or follows a link in one.
func (r Route) Touches(folders []string) bool {
	_, linked := r.LinkIn(folders)
	return linked || WithinAny(r.Real, folders)
}

// WithinAny reports whether path is within one of the folders.
func WithinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return Within(path, folder) })
}
