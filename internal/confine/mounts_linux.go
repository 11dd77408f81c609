package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"glados-agent/internal/home"
	"glados-agent/internal/hosts"
	"glados-agent/internal/tree"
)

// mountKind is ordered: of two mounts at one path, the later kind is on top.
type mountKind int

const (
	scratch        mountKind = iota // empty, writable, and gone at the end
	readOnly                        // the same path outside
	readWrite                       // the same path outside
	protected                       // read-only, over what would be writable
	mask                            // empty and read-only, over what a wider mount would show
	privateScratch                  // a scratch that no --allow can replace
)

type mount struct {
	path string
	kind mountKind
}

// mountTree is the sandbox's file system. Everything has the path that it has outside.
type mountTree struct {
	mounts       []mount
	links        []tree.Link
	placeholders []string // empty folders made only to be mounted on
}

// layOut fills in the allowlist for program, an absolute path.
func (t *mountTree) layOut(a access, g hosts.Gateway, program string) error {
	t.mounts = []mount{{"/tmp", scratch}, {"/var/tmp", scratch}, {a.work, readWrite}}
	for _, r := range a.allowed {
		t.add(r, readWrite)
	}
	var shared []string
	for _, pattern := range system {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		shared = append(shared, matches...)
	}
	private := tree.Trace(g.Home.Confined(g.Agent))
	agents := append(a.writable(), filepath.Dir(private.Real))
	hidden, _ := a.partition()
	for _, path := range slices.Concat(shared, install(program, a.userHome, agents), nodeTools(slices.Concat(agents, hidden))) {
		if r := tree.Trace(path); tree.Exists(path) && !r.Touches(agents) {
			t.add(r, readOnly)
		}
	}
	// A folder on PATH may be a link into one of these, as a Nix profile is.
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if r := tree.Trace(folder); filepath.IsAbs(folder) && t.over(r.Real).kind == readOnly && !r.Touches(agents) {
			t.add(r, readOnly)
		}
	}
	t.add(tree.Trace(g.Binary), readOnly)

	t.add(tree.Trace(string(g.Home)), mask)
	t.add(tree.Trace(filepath.Dir(g.Home.Socket())), privateScratch)
	t.add(tree.Trace(filepath.Dir(g.Home.AgentKey(g.Agent))), privateScratch)
	t.add(private, readWrite)
	slices.Sort(hidden) // a folder before its content
	for _, path := range hidden {
		if tree.Exists(path) && t.over(path).fromOutside() {
			t.mounts = append(t.mounts, mount{path, mask})
		}
	}
	return t.protect(a.protected, private.Real)
}

func (m mount) fromOutside() bool {
	return m.kind == readOnly || m.kind == readWrite || m.kind == protected
}

func (m mount) restricts() bool { return m.kind == readOnly || m.kind == protected || m.kind == mask }

// describe is the tree as the console needs to know it.
func (t *mountTree) describe() (s home.Sandbox) {
	lists := map[mountKind]*home.Paths{readOnly: &s.Readable, readWrite: &s.Writable, protected: &s.ReadOnly, mask: &s.Hidden}
	slices.SortFunc(t.mounts, byPathAndKind)
	for _, m := range slices.Compact(slices.Clone(t.mounts)) {
		if list := lists[m.kind]; list != nil {
			*list = append(*list, m.path)
		}
	}
	return s
}

func (t *mountTree) add(r tree.Route, kind mountKind) {
	t.links = append(t.links, r.Links...)
	if kind != readOnly || t.over(r.Real).kind != readOnly {
		t.mounts = append(t.mounts, mount{r.Real, kind})
	}
}

func byPathAndKind(a, b mount) int {
	return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.kind, b.kind))
}

// over returns the mount that decides what path shows.
func (t *mountTree) over(path string) mount {
	top := mount{"/", scratch}
	for _, m := range t.mounts {
		if tree.Within(path, m.path) && byPathAndKind(m, top) > 0 {
			top = m
		}
	}
	return top
}

// pin makes a mount point of each writable folder above a protected path.
// Those cannot be renamed, so the agent cannot move what is protected to where
// the next run would show it, and put its own in that place.
func (t *mountTree) pin() {
	for _, m := range slices.Clone(t.mounts) {
		if !m.restricts() {
			continue
		}
		for dir := filepath.Dir(m.path); dir != "/"; dir = filepath.Dir(dir) {
			if over := t.over(dir); over.kind == readWrite && over.path != dir {
				t.mounts = append(t.mounts, mount{dir, readWrite})
			}
		}
	}
}

// args are bubblewrap's options for the tree. It reads the files from the descriptors after channelFD.
func (t *mountTree) args(files []madeFile) []string {
	args := []string{"--proc", "/proc", "--dev", "/dev"}
	seal := []string{"--remount-ro", "/"}
	slices.SortFunc(t.mounts, byPathAndKind)
	for _, m := range slices.Compact(slices.Clone(t.mounts)) {
		switch {
		case m.kind == readOnly || m.kind == protected:
			args = append(args, "--ro-bind", m.path, m.path)
		case m.kind == readWrite:
			args = append(args, "--bind", m.path, m.path)
		case m.kind != mask:
			args = append(args, "--tmpfs", m.path)
		case isFolder(m.path):
			args = append(args, "--tmpfs", m.path)
			seal = append(seal, "--remount-ro", m.path)
		default:
			args = append(args, "--ro-bind", os.DevNull, m.path)
		}
	}
	for i, f := range files {
		args = append(args, "--ro-bind-data", strconv.Itoa(channelFD+1+i), f.path)
	}
	made := map[string]bool{}
	for _, l := range t.links {
		if !made[l.Path] && !t.over(l.Path).fromOutside() {
			made[l.Path] = true
			args = append(args, "--symlink", l.Target, l.Path)
		}
	}
	return append(args, seal...)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
