package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/tree"
)

const maxLinks = 40 // as in the kernel

// route is where a path leads, and how.
type route struct {
	real  string
	links []link
}

// link is a symbolic link, at a path that has none.
type link struct{ path, target string }

// trace is filepath.EvalSymlinks for an absolute path that may not exist. It
// also returns the links passed, so that the sandbox can repeat them, and
// distrust those that the agent could have made.
func trace(path string) route {
	r := route{real: "/"}
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(r.real, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || len(r.links) == maxLinks {
			r.real = next
			continue
		}
		r.links = append(r.links, link{next, target})
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			r.real = "/"
		}
	}
	return r
}

// linkIn returns the first link on the route that lies in one of the folders.
func (r route) linkIn(folders []string) (link, bool) {
	for _, l := range r.links {
		if withinAny(l.path, folders) {
			return l, true
		}
	}
	return link{}, false
}

// touches reports whether someone who can write in the folders decides what the route finds.
func (r route) touches(folders []string) bool {
	_, linked := r.linkIn(folders)
	return linked || withinAny(r.real, folders)
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return tree.Within(path, folder) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
