package engine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/home"
)

// scratch is the folder on a node that holds the workspaces of the user's batch jobs.
// They share it so that each can wipe what a killed one has left.
type scratch struct {
	dir  home.Dir
	lock *os.File // on dir; nil if the folder is this job's alone
}

func openScratch() (scratch, error) {
	host, _ := os.Hostname() // the folder above may be on a shared file system
	parent, name := realPath(cmp.Or(os.Getenv("SLURM_TMPDIR"), os.TempDir())), fmt.Sprintf("glados-agent-%d-%s", os.Getuid(), host)
	dir := filepath.Join(parent, name)
	_ = os.Mkdir(dir, 0o700) // it may be there, and may be someone else's
	if f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0); err == nil {
		s := scratch{home.Dir(dir), f}
		if info, err := f.Stat(); err == nil && info.Mode().Perm() == 0o700 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() &&
			s.alone(func() error { return nil }) == nil {
			return s, nil
		}
		_ = f.Close()
	}
	dir, err := os.MkdirTemp(parent, name+"-")
	return scratch{dir: home.Dir(dir)}, err
}

// alone wipes the workspaces that no job holds, and calls f before any other job can do so.
func (s scratch) alone(f func() error) error {
	if s.lock != nil {
		if err := syscall.Flock(int(s.lock.Fd()), syscall.LOCK_EX); err != nil {
			return err
		}
		defer func() { _ = syscall.Flock(int(s.lock.Fd()), syscall.LOCK_UN) }()
	}
	_ = wipeWork(s.dir) // the next job tries again
	return f()
}

func (s scratch) openWorkspace(operators home.Dir, job Job, i interpreter) (w *workspace, err error) {
	err = s.alone(func() error {
		w, err = openWorkspace(s.dir, operators, job, i, sandbox.DefaultLimits())
		return err
	})
	return w, err
}

func (s scratch) close() {
	_ = s.alone(func() error { return nil })
	if s.lock == nil {
		_ = os.Remove(string(s.dir))
	}
	_ = s.lock.Close()
}
