package confine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"glados-agent/internal/home"
	"glados-agent/internal/hosts"
	"glados-agent/internal/tree"
)

// access is what the operator opens to the agent, and what must stay shut. No path has a link in it.
type access struct {
	work     string
	allowed  []route
	userHome string
	guarded  []guarded
}

// guarded is a path that a working folder may overlap only with --allow.
type guarded struct {
	route
	what string
	// named paths stay hidden under an allowed folder: to open one, --allow must name it.
	named bool
	// always marks the home, of which --allow opens only parts that it names.
	always bool
}

func newAccess(o Options) (access, error) {
	work, err := os.Getwd()
	if err != nil {
		return access{}, fmt.Errorf("finding the working folder: %w", err)
	}
	userHome, err := os.UserHomeDir()
	if err != nil {
		return access{}, err
	}
	a := access{work: trace(work).real, userHome: trace(userHome).real}
	for _, path := range o.Allow {
		if _, err := os.Stat(path); err != nil {
			return a, fmt.Errorf("--allow %s: %w", path, errors.Unwrap(err))
		}
		if !filepath.IsAbs(path) {
			path = a.work + "/" + path
		}
		a.allowed = append(a.allowed, trace(path))
	}
	return a, nil
}

// opened lists the paths given with --allow.
func (a access) opened() []string {
	var paths []string
	for _, r := range a.allowed {
		paths = append(paths, r.real)
	}
	return paths
}

func (a access) writable() []string { return append(a.opened(), a.work) }

// guard learns what must stay shut.
func (a *access) guard(dir home.Dir) error {
	staged, err := dir.Staged()
	if err != nil {
		return fmt.Errorf("%w; start the console, which writes it anew", err)
	}
	add := func(path, what string, named bool) {
		if filepath.IsAbs(path) {
			a.guarded = append(a.guarded, guarded{route: trace(path), what: what, named: named})
		}
	}
	a.guarded = []guarded{{route: trace(string(dir)), what: "glados-agent's home", named: true, always: true}}
	for _, source := range staged {
		add(source, "the staged source", false)
	}
	configDir := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(a.userHome, ".config"))
	add(cmp.Or(os.Getenv("GH_CONFIG_DIR"), filepath.Join(configDir, "gh")), "the GitHub login in", true)
	if token := filepath.Join(a.work, TokenFile); exists(token) {
		add(token, "the GitHub token in", true)
	}
	add(filepath.Join(a.userHome, ".ssh"), "the SSH keys in", true)
	add(filepath.Join(cmp.Or(os.Getenv("TMUX_TMPDIR"), "/tmp"), "tmux-"+strconv.Itoa(os.Getuid())), "the tmux sockets in", true)
	tmux, _, _ := strings.Cut(os.Getenv("TMUX"), ",")
	add(tmux, "the tmux socket", true)
	add(os.Getenv("XDG_RUNTIME_DIR"), "the session's sockets in", true)
	return nil
}

// check refuses what the operator may not have meant to open.
func (a access) check() error {
	for _, path := range a.writable() {
		if path == "/" || withinAny(path, []string{"/proc", "/sys", "/dev"}) && !tree.Within(path, "/dev/shm") {
			return fmt.Errorf("%s cannot be opened to the agent; work in a folder of its own", path)
		}
	}
	for _, r := range a.allowed {
		if l, ok := r.linkIn(a.writable()); ok {
			return fmt.Errorf("--allow leads through the link %s, which the agent could have made; if you mean %s, name that", l.path, r.real)
		}
	}
	if withinAny(a.work, a.opened()) {
		return nil
	}
	if tree.Within(a.userHome, a.work) {
		return a.overlap("your home folder", a.userHome)
	}
	for _, g := range a.guarded {
		if (tree.Within(a.work, g.real) || g.touches([]string{a.work})) && !withinAny(g.real, a.opened()) {
			return a.overlap(g.what, g.real)
		}
	}
	return nil
}

func (a access) overlap(what, path string) error {
	return fmt.Errorf("the working folder %s overlaps %s %s; start in another folder, or open this one with --allow %s",
		a.work, what, path, hosts.ShellLine(a.work))
}

// shut splits the guarded paths into those to hide, and those that --allow has opened, in whole or part.
func (a access) shut() (hidden []string, open []guarded) {
	for _, g := range a.guarded {
		whole := withinAny(g.real, a.opened())
		if g.named {
			whole = slices.Contains(a.opened(), g.real) && !g.always
		}
		if !whole {
			hidden = append(hidden, g.real)
		}
		if whole || slices.ContainsFunc(a.writable(), func(path string) bool { return path != g.real && tree.Within(path, g.real) }) {
			open = append(open, g)
		}
	}
	return hidden, open
}
