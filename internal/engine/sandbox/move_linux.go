package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"glados-agent/internal/tree"
)

// mover renames between two folders of one trial, in its place. The first version
// of Landlock, which Ubuntu 22.04 has, refuses that to the trial itself.
type mover struct {
	dir, alias string
	// unanswered is a rename that was done, but whose caller was interrupted and will ask again.
	unanswered renaming
}

// renaming is one call's arguments.
type renaming struct {
	thread   uint32
	from, to string
	flags    uint
}

// move reports false for what it leaves to the kernel: all that is not wholly inside the trial's folder.
func (m *mover) move(r renaming) (done bool, err error) {
	if r == m.unanswered {
		m.unanswered = renaming{}
		return true, nil
	}
	from, fromName := m.openParent(r.from)
	defer from.Close()
	to, toName := m.openParent(r.to)
	defer to.Close()
	if from == nil || to == nil || from.Name() == to.Name() || r.flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return false, nil
	}
	return true, unix.Renameat2(int(from.Fd()), fromName, int(to.Fd()), toName, r.flags)
}

// openParent opens the folder of path, or returns nil if that is not the trial's.
// The trial chose the path and can change its links, so it is opened through a Root.
func (m *mover) openParent(path string) (*os.File, string) {
	parent, _ := filepath.Split(strings.TrimRight(path, "/"))
	name := path[len(parent):]
	parent, parentErr := filepath.EvalSymlinks(parent)
	dir, err := filepath.EvalSymlinks(m.dir)
	if errors.Join(parentErr, err) != nil {
		return nil, ""
	}
	if !tree.Within(parent, dir) && showsFolder(m.alias, m.dir) {
		dir = m.alias
	}
	inside, err := filepath.Rel(dir, parent)
	if err != nil {
		return nil, ""
	}
	folder, _ := os.OpenInRoot(dir, inside+"/") // nil if it is outside
	return folder, name
}

// showsFolder reports whether dir is mounted at alias.
func showsFolder(alias, dir string) bool {
	a, _ := os.Stat(alias)
	d, _ := os.Stat(dir)
	return os.SameFile(a, d)
}
