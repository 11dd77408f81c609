package sandbox

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"glados-agent/internal/tree"
)

// mountFolder fills a trial's folder in a supervisor that has namespaces.
func mountFolder(t Trial) (f folder, err error) {
	if !isFolder(t.Alias) || !canMountReadOnly() {
		t.Alias = ""
	}
	m := &mounts{}
	if o, failed := mountOverlay(t, m); failed == nil {
		f = folder{path: o.upper + "/", overlay: o}
	} else {
		m.unmount()
		f, err = copyBundle(t)
	}
	f.mounts = m
	for _, link := range t.Links {
		if err == nil {
			err = f.attach(t, link)
		}
	}
	if err == nil && t.Alias != "" {
		err = m.mount(t.Dir, t.Alias, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err != nil {
		m.unmount()
		return folder{}, err
	}
	if len(t.Links) > 0 {
		f.initial = folderSize(f.path, math.MaxInt64)
	}
	return f, nil
}

// attach gives a link's target to the trial in the best way that works.
func (f folder) attach(t Trial, link Link) error {
	path := filepath.Join(t.Dir, link.Path)
	if len(link.Without) > 0 {
		if err := f.overlay.cover(link, path); err != nil {
			return err
		}
		return f.mounts.mount(path, link.Target, "", unix.MS_BIND, "")
	}
	mayCover := link.Writable && f.overlay != nil
	if mayCover && f.overlay.cover(link, path) == nil {
		return nil
	}
	switch {
	case t.Alias != "" && tree.Within(link.Target, t.Alias): // a link would lead back to itself
		return f.mounts.bindReadOnly(link.Target, path)
	case mayCover:
		if err := errors.Join(os.Remove(path), os.Symlink(link.Target, path)); err != nil {
			return err
		}
		return mirror(link.Target, path)
	}
	return nil
}

// mounts are those of one trial.
type mounts struct {
	targets   []string
	outermost []string // by fdPath, since a trial can rename folders; unmounting these takes the others along
	files     []*os.File
}

// fdPath names an open file, even one that a mount has covered, and needs no escaping in a mount's options.
func fdPath(f *os.File) string { return fmt.Sprint("/proc/self/fd/", f.Fd()) }

// hold keeps a path open until unmount, and returns its fdPath.
func (m *mounts) hold(path string) (string, error) {
	f, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return "", err
	}
	m.files = append(m.files, f)
	return fdPath(f), nil
}

func (m *mounts) mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting at %s: %w", target, err)
	}
	held, err := m.hold(target)
	if err != nil {
		return errors.Join(err, unix.Unmount(target, unix.MNT_DETACH))
	}
	if m.targets = append(m.targets, target); !tree.WithinAny(target, m.targets[:len(m.targets)-1]) {
		m.outermost = append(m.outermost, held)
	}
	return nil
}

// bindReadOnly shows source, a folder or a file, in place of what is at path.
// Landlock would let the trial write there, since that is inside its own folder.
func (m *mounts) bindReadOnly(source, path string) error {
	err := os.RemoveAll(path)
	if err == nil && isFolder(source) {
		err = os.Mkdir(path, 0o700)
	} else if err == nil {
		err = os.WriteFile(path, nil, 0o600)
	}
	if err == nil {
		err = m.mount(source, path, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err != nil {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, path, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// canMountReadOnly is false before Linux 5.12.
func canMountReadOnly() bool {
	return !errors.Is(unix.MountSetattr(-1, "", 0, &unix.MountAttr{}), unix.ENOSYS)
}

// unmount returns once the mounts are detached. Freeing them makes the kernel wait
// for some milliseconds, so the files that keep them alive are closed in the background.
func (m *mounts) unmount() (freed *sync.WaitGroup) {
	freed = new(sync.WaitGroup)
	for _, held := range slices.Backward(m.outermost) {
		_ = unix.Unmount(held, unix.MNT_DETACH)
	}
	for _, f := range m.files {
		freed.Go(func() { _ = f.Close() })
	}
	*m = mounts{}
	return freed
}
