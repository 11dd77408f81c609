package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// overlay shows a bundle in a trial's folder and in its parent, at a cost that does not
// depend on the bundle's size. Each overlay is mounted over its own top layer, so the
// console, which does not see these mounts, finds the trial's writes at the same path.
type overlay struct {
	dir, bundle string
	upper       *os.File // the real folder under the mount at dir
	mounts      []*os.File
}

// fdPath names an open file, even one that a mount has covered, and needs no escaping in a mount's options.
func fdPath(f *os.File) string { return fmt.Sprint("/proc/self/fd/", f.Fd()) }

// mountOverlay leaves nothing mounted if it fails.
func mountOverlay(t Trial) (*overlay, error) {
	if err := errors.Join(checkOverlaySupport(t.Dir), os.Mkdir(t.OverlayWork, 0o700)); err != nil {
		return nil, err
	}
	var layers [3]string
	for i, path := range []string{t.Bundle, filepath.Dir(t.Dir), t.OverlayWork} {
		f, err := os.OpenFile(path, unix.O_PATH, 0)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		layers[i] = fdPath(f)
	}
	bundle, parent, work := layers[0], layers[1], layers[2]
	upper, err := os.OpenFile(t.Dir, unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	o := &overlay{dir: t.Dir, bundle: t.Bundle, upper: upper}
	if err = o.mount(filepath.Dir(t.Dir), "lowerdir="+parent+":"+bundle); err == nil {
		// Without "volatile", each unmount would sync the whole disk.
		err = o.mount(t.Dir, fmt.Sprintf("volatile,lowerdir=%s,upperdir=%s,workdir=%s", bundle, fdPath(upper), work))
	}
	if err != nil {
		o.unmount()
		return nil, err
	}
	return o, nil
}

// checkOverlaySupport finds the cases in which a mount would succeed, but some writes to it would fail.
func checkOverlaySupport(dir string) error {
	var stat unix.Stat_t
	if err := errors.Join(canInterceptRenames(), unix.Stat(dir, &stat)); err != nil {
		return err
	}
	if stat.Mode&unix.S_ISGID != 0 {
		return errors.New("new files get a group that the namespace may not map")
	}
	if _, err := unix.Getxattr(dir, "user.overlay.opaque", nil); !errors.Is(err, unix.ENODATA) {
		return errors.New("the file system has no extended attributes")
	}
	return nil
}

func (o *overlay) mount(target, options string) error {
	if err := unix.Mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, "userxattr,"+options); err != nil {
		return err
	}
	f, err := os.OpenFile(target, unix.O_PATH, 0)
	if err != nil {
		return errors.Join(err, unix.Unmount(target, unix.MNT_DETACH))
	}
	o.mounts = append(o.mounts, f)
	return nil
}

// unmount returns once the mounts are detached. Freeing them makes the kernel wait
// for some milliseconds, so the files that keep them alive are closed in the background.
func (o *overlay) unmount() (freed *sync.WaitGroup) {
	freed = new(sync.WaitGroup)
	if len(o.mounts) > 0 {
		_ = unix.Unmount(filepath.Dir(o.dir), unix.MNT_DETACH) // with the mount inside it
	}
	for _, f := range append(o.mounts, o.upper) {
		freed.Go(func() { _ = f.Close() })
	}
	return freed
}
