package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// overlay shows a bundle in a trial's folder and in its parent, at a cost that does not
// depend on the bundle's size. Each overlay is mounted over its own top layer, so the
// console, which does not see these mounts, finds the trial's writes at the same path.
type overlay struct {
	dir, bundle, alias string
	upper, work        string // the real folders under the mounts, as fdPath names them
	mounts             *mounts
}

// mountOverlay may leave a mount behind if it fails.
func mountOverlay(t Trial, m *mounts) (*overlay, error) {
	if err := errors.Join(checkOverlaySupport(t.Dir), os.Mkdir(t.OverlayWork, 0o700)); err != nil {
		return nil, err
	}
	var layers [4]string
	for i, path := range []string{t.Bundle, filepath.Dir(t.Dir), t.Dir, t.OverlayWork} {
		var err error
		if layers[i], err = m.hold(path); err != nil {
			return nil, err
		}
	}
	bundle, parent := layers[0], layers[1]
	o := &overlay{dir: t.Dir, bundle: t.Bundle, alias: t.Alias, upper: layers[2], work: layers[3], mounts: m}
	if err := o.mount(filepath.Dir(t.Dir), "lowerdir="+parent+":"+bundle); err != nil {
		return nil, err
	}
	return o, o.mountWritable(t.Dir, bundle, o.upper, o.work)
}

// cover replaces the link at path by an overlay of its target. The writes to that land in the trial's folder too.
func (o *overlay) cover(link Link, path string) error {
	if err := errors.Join(os.Remove(path), os.Mkdir(path, 0o700)); err != nil {
		return err
	}
	work, workErr := os.MkdirTemp(o.work, "")
	lower, lowerErr := o.mounts.hold(link.Target)
	upper, upperErr := o.mounts.hold(filepath.Join(o.upper, link.Path))
	if err := errors.Join(workErr, lowerErr, upperErr); err != nil {
		return err
	}
	for _, name := range link.Without { // the overlay takes such a device for a removed entry
		whiteout := filepath.Join(upper, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(whiteout), 0o700), unix.Mknod(whiteout, unix.S_IFCHR, 0)); err != nil {
			return err
		}
	}
	return o.mountWritable(path, lower, upper, work)
}

func (o *overlay) mountWritable(target, lower, upper, work string) error {
	// Without "volatile", each unmount would sync the whole disk.
	return o.mount(target, fmt.Sprintf("volatile,lowerdir=%s,upperdir=%s,workdir=%s", lower, upper, work))
}

func (o *overlay) mount(target, options string) error {
	return o.mounts.mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, "userxattr,"+options)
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
