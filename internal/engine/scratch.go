package engine

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/engine/slurm"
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
	if s := lockScratch(dir); s.lock != nil {
		return s, nil
	}
	dir, err := os.MkdirTemp(parent, name+"-")
	return scratch{dir: home.Dir(dir)}, err
}

// lockScratch leaves the lock nil unless the folder is private to the user, and can be locked.
func lockScratch(dir string) scratch {
	if f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0); err == nil {
		s := scratch{home.Dir(dir), f}
		if info, err := f.Stat(); err == nil && info.Mode().Perm() == 0o700 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() &&
			s.alone(func() error { return nil }) == nil {
			return s
		}
		_ = f.Close()
	}
	return scratch{dir: home.Dir(dir)}
}

// wipeArgument has slurm.WorkerCommand wipe the scratch folder that follows it.
const wipeArgument = "wipe"

// janitor waits in the background, as no process's child, until its pipe brings a line or closes.
// It wipes more than once, since a trial outlasts its worker for a moment.
const janitor = `trap '' TERM; (read -r _ <&3 || for pause in 0 1 10; do sleep $pause; "$@"; done) &`

// wipeIfKilled has the folder wiped if this process dies before it calls dismiss. Where that fails, the next job wipes it.
func (s scratch) wipeIfKilled() (dismiss func()) {
	self, _ := os.Executable()
	r, w, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	defer r.Close()
	cmd := exec.Command("/bin/sh", "-c", janitor, "sh", self, slurm.WorkerCommand, wipeArgument, string(s.dir))
	cmd.Env, cmd.ExtraFiles, cmd.SysProcAttr = []string{}, []*os.File{r}, &syscall.SysProcAttr{Setsid: true}
	_ = cmd.Run()
	return func() { _, _ = w.WriteString("\n"); _ = w.Close() }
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
