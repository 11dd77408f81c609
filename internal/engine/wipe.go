package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"glados-agent/internal/home"
)

const (
	// maxClearing bounds the trials whose files are being removed in the background.
	maxClearing = 16
	// manyFiles is the size of a bundle whose removal a run's end does not wait for.
	manyFiles = 1000
)

// clear removes the trial's files. The wipe of the whole workspace reports any that remain.
func (t trial) clear() {
	for _, path := range []string{t.parent(), t.overlayWork(), t.stdout(), t.stderr()} {
		_ = wipe(path)
	}
}

// clearSoon is clear for a trial that will not be run again. Removing a folder can
// mean waiting for the disk, so the next trial starts meanwhile, unless it may need the space.
func (t trial) clearSoon() {
	if free, _ := diskSpace(t.dir); free < 2*t.limits.Disk {
		t.clear()
		return
	}
	t.clearing.Go(func() error { t.clear(); return nil })
}

// close wipes the workspace, once no trial runs.
func (w *workspace) close() error {
	_ = w.clearing.Wait()
	defer w.lock.Close()
	return wipe(w.dir)
}

// closeSoon is close, but leaves a bundle of many files to a goroutine of the group. The next start wipes what that cannot.
func (w *workspace) closeSoon(group *sync.WaitGroup) error {
	_ = w.clearing.Wait()
	if aside := w.dir + ".old"; w.files >= manyFiles && os.Rename(w.bundle(), aside) == nil {
		group.Go(func() { _ = wipe(aside) })
	}
	return w.close()
}

// lockFolder marks a folder as in use until the result is closed, or this process ends.
func lockFolder(dir string) (*os.File, error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	// A file system that has no locks fails in another way, and its folders count as free.
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// wipeWork removes the home's workspaces, but for those in use: Try may be running in another process.
func wipeWork(dir home.Dir) (err error) {
	if info, missing := os.Lstat(dir.Work()); missing != nil || !info.IsDir() {
		return wipe(dir.Work())
	}
	entries, err := os.ReadDir(dir.Work())
	for _, e := range entries {
		path := filepath.Join(dir.Work(), e.Name())
		if lock, busy := lockFolder(path); !errors.Is(busy, syscall.EWOULDBLOCK) {
			err = errors.Join(err, wipe(path))
			_ = lock.Close() // nil if it could not be opened
		}
	}
	_ = os.Remove(dir.Work()) // unless one is left
	return err
}

// wipe removes a folder, whatever permissions a trial has left in it.
func wipe(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, _ error) error {
		if e != nil && e.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	if err, failed := errors.AsType[*fs.PathError](os.RemoveAll(dir)); failed {
		return fmt.Errorf("wiping %s: %w", dir, err.Err) // a trial chose the rest of the path
	}
	return nil
}
