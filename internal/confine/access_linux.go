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

// access is what the operator opens to the agent, and what must be kept from it. No path has a link in it.
type access struct {
	work      string
	allowed   []tree.Route
	userHome  string
	guarded   []guarded
	secrets   []string     // always hidden
	protected []tree.Route // never writable
}

// guarded is a path that a working folder may overlap only with --allow.
type guarded struct {
	tree.Route
	what string
	// exact paths stay hidden under an allowed folder: to open one, --allow must name it.
	exact bool
	// isHome marks the glados-agent home, which --allow never opens as a whole.
	isHome bool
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
	a := access{work: tree.Trace(work).Real, userHome: tree.Trace(userHome).Real}
	for _, path := range o.Allow {
		if _, err := os.Stat(path); err != nil {
			return a, fmt.Errorf("--allow %s: %w", path, errors.Unwrap(err))
		}
		if !filepath.IsAbs(path) {
			path = a.work + "/" + path
		}
		a.allowed = append(a.allowed, tree.Trace(path))
	}
	return a, nil
}

// opened lists the paths given with --allow.
func (a access) opened() []string {
	var paths []string
	for _, r := range a.allowed {
		paths = append(paths, r.Real)
	}
	return paths
}

func (a access) writable() []string { return append(a.opened(), a.work) }

// load finds out what must be kept from the agent.
func (a *access) load(o Options) error {
	dir := o.Gateway.Home
	staged, stagedErr := dir.Staged()
	p, err := dir.Protected()
	if err = errors.Join(stagedErr, err); err != nil {
		return fmt.Errorf("%w; start the console, which writes it anew", err)
	}
	for _, path := range slices.Concat(p.Code, p.Data, o.Code, []string{o.Gateway.Binary}) {
		a.protected = append(a.protected, tree.Trace(path))
	}
	// A folder is protected before its content, which then needs no mount of its own.
	slices.SortFunc(a.protected, func(a, b tree.Route) int { return cmp.Compare(a.Real, b.Real) })
	for _, path := range p.Secrets {
		a.secrets = append(a.secrets, tree.Trace(path).Real)
	}
	add := func(path, what string, exact bool) {
		if filepath.IsAbs(path) {
			a.guarded = append(a.guarded, guarded{Route: tree.Trace(path), what: what, exact: exact})
		}
	}
	a.guarded = []guarded{{Route: tree.Trace(string(dir)), what: "glados-agent's home", exact: true, isHome: true}}
	for _, source := range staged {
		add(source, "the staged source", false)
	}
	for _, folder := range p.Folders {
		add(folder, "the resource", false)
	}
	for _, folder := range p.Data {
		add(folder, "the data folder", false)
	}
	configDir := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(a.userHome, ".config"))
	add(cmp.Or(os.Getenv("GH_CONFIG_DIR"), filepath.Join(configDir, "gh")), "the GitHub login in", true)
	if token := filepath.Join(a.work, TokenFile); tree.Exists(token) {
		add(token, "the GitHub token in", true)
	}
	add(filepath.Join(a.userHome, ".ssh"), "the SSH keys in", true)
	add(filepath.Join(cmp.Or(os.Getenv("TMUX_TMPDIR"), "/tmp"), "tmux-"+strconv.Itoa(os.Getuid())), "the tmux sockets in", true)
	tmux, _, _ := strings.Cut(os.Getenv("TMUX"), ",")
	add(tmux, "the tmux socket", true)
	add(os.Getenv("XDG_RUNTIME_DIR"), "the session's sockets in", true)
	for _, folder := range []string{"/run/munge", "/run/slurm", "/run/slurmctld"} { // whoever reaches these can submit jobs
		add(folder, "Slurm's sockets in", true)
	}
	sockets := append(home.ControlSockets(), p.Sockets...)
	for _, folder := range []string{".docker/desktop", ".docker/run"} {
		add(filepath.Join(a.userHome, folder), "Docker's sockets in", true)
		sockets = append(sockets, filepath.Join(a.userHome, folder, "docker.sock"))
	}
	return a.checkSockets(sockets)
}

// checkSockets refuses to open any of them. A daemon makes its socket anew as it restarts,
// so a mount over the socket would not last; one over its folder does.
func (a access) checkSockets(sockets []string) error {
	hidden, _ := a.partition()
	for _, socket := range sockets {
		path := tree.Trace(socket).Real
		for _, open := range a.writable() {
			covers := func(folder string) bool {
				return folder != path && folder != open && tree.Within(path, folder) && tree.Within(folder, open)
			}
			if tree.Within(path, open) && !slices.ContainsFunc(hidden, covers) {
				return fmt.Errorf("%s controls your units or containers, so neither it nor a folder that holds it can be opened to the agent", path)
			}
		}
	}
	return nil
}

// checkOpenable refuses what is never opened to an agent.
func (a access) checkOpenable(dir home.Dir) error {
	for _, path := range a.writable() {
		if path == "/" || tree.WithinAny(path, []string{"/proc", "/sys", "/dev"}) && !tree.Within(path, "/dev/shm") {
			return fmt.Errorf("%s cannot be opened to the agent; work in a folder of its own", path)
		}
		if tree.WithinAny(path, home.Dir(tree.Trace(string(dir)).Real).Internals()) {
			return fmt.Errorf("%s is the console's own, and cannot be opened to the agent", path)
		}
	}
	for _, r := range a.allowed {
		if l, ok := r.LinkIn(a.writable()); ok {
			return fmt.Errorf("--allow leads through the link %s, which the agent could have made; if you mean %s, name that", l.Path, r.Real)
		}
	}
	return nil
}

// checkOverlap refuses a working folder that opens more than the operator may have meant.
func (a access) checkOverlap() error {
	if tree.WithinAny(a.work, a.opened()) {
		return nil
	}
	if tree.Within(a.userHome, a.work) {
		return a.overlap("your home folder", a.userHome)
	}
	for _, g := range a.guarded {
		if (tree.Within(a.work, g.Real) || g.Touches([]string{a.work})) && !tree.WithinAny(g.Real, a.opened()) {
			return a.overlap(g.what, g.Real)
		}
	}
	for _, r := range a.protected {
		if tree.Within(a.work, r.Real) {
			return fmt.Errorf("the agent could not write in %s, because trials or the console run what is in %s; start in another folder, or open this one read-only with --allow %s",
				a.work, r.Real, hosts.ShellLine(a.work))
		}
	}
	return nil
}

func (a access) overlap(what, path string) error {
	return fmt.Errorf("the working folder %s overlaps %s %s; start in another folder, or open this one with --allow %s",
		a.work, what, path, hosts.ShellLine(a.work))
}

// partition splits the guarded paths into those to hide, and those that --allow has opened, in whole or part.
func (a access) partition() (hidden []string, open []guarded) {
	hidden = slices.Clone(a.secrets)
	for _, g := range a.guarded {
		whole := tree.WithinAny(g.Real, a.opened())
		if g.exact {
			whole = slices.Contains(a.opened(), g.Real) && !g.isHome
		}
		if !whole {
			hidden = append(hidden, g.Real)
		}
		if whole || slices.ContainsFunc(a.writable(), func(path string) bool { return path != g.Real && tree.Within(path, g.Real) }) {
			open = append(open, g)
		}
	}
	return hidden, open
}
