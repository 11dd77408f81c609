package confine

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"glados-agent/internal/hosts"
	"glados-agent/internal/tree"
)

// openRepository opens the repository of a working folder that is a Git worktree, as
// a clone's would be open. If that would show too much, it returns a remark instead.
func (a *access) openRepository() (remark string) {
	own := readGitPath(filepath.Join(a.work, ".git"))
	repository := filepath.Dir(filepath.Dir(own.Real))
	// The agent can write the .git file, so the repository must name this folder too.
	if filepath.Base(filepath.Dir(own.Real)) != "worktrees" || own.Touches(a.writable()) ||
		readGitPath(filepath.Join(own.Real, "gitdir")).Real != filepath.Join(a.work, ".git") {
		return ""
	}
	checkouts := []string{strings.TrimSuffix(repository, "/.git")}
	worktrees, _ := os.ReadDir(filepath.Dir(own.Real))
	for _, w := range worktrees {
		if r := readGitPath(filepath.Join(filepath.Dir(own.Real), w.Name(), "gitdir")); r.Real != "" {
			checkouts = append(checkouts, filepath.Dir(r.Real))
		}
	}
	checkouts = slices.DeleteFunc(checkouts, func(path string) bool { return path == a.work })
	for _, g := range append([]guarded{{Route: tree.Route{Real: a.userHome}}}, a.guarded...) {
		holds := tree.WithinAny(g.Real, checkouts)
		if inside := g.what != "" && slices.ContainsFunc(checkouts, func(path string) bool { return tree.Within(path, g.Real) }); holds || inside {
			return fmt.Sprintf("Git will not work here, because this worktree's repository may hold %s. To open it, add --allow %s",
				g.Real, hosts.ShellLine(repository))
		}
	}
	a.allowed = append(a.allowed, tree.Route{Real: repository, Links: own.Links})
	return ""
}

// readGitPath follows the path that one of Git's one-line files holds. The route is empty if there is no such file.
func readGitPath(file string) tree.Route {
	const maxPath = 4096
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return tree.Route{}
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return tree.Route{}
	}
	line, _ := io.ReadAll(io.LimitReader(f, maxPath)) // a part names no repository
	path := strings.TrimPrefix(strings.TrimRight(string(line), "\r\n"), "gitdir: ")
	if !filepath.IsAbs(path) {
		path = filepath.Dir(file) + "/" + path
	}
	return tree.Trace(path)
}
