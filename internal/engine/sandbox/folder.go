package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"
)

// minFileSize is what an entry counts for, so that empty files are limited too.
const minFileSize = 4 << 10

// folder is a trial's working folder, as its supervisor sees it.
type folder struct {
	path    string   // where the trial's writes land
	initial int64    // the size of what was there at the start
	overlay *overlay // nil if the bundle was copied
	mounts  *mounts  // nil without namespaces
}

// release waits for the overlay to be freed only if the trial wrote much, since
// until then the disk does not get back the space of the files that are removed.
func (f folder) release() {
	if f.mounts == nil {
		return
	}
	wroteMuch := f.grewBeyond(256 << 10)
	if freed := f.mounts.unmount(); wroteMuch {
		freed.Wait()
	}
}

func (f folder) grewBeyond(limit int64) bool {
	return folderSize(f.path, f.initial+limit) > f.initial+limit
}

// folderSize stops counting once it has passed limit.
func folderSize(dir string, limit int64) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, _ error) error {
		if e == nil {
			return nil
		}
		if info, err := e.Info(); err == nil {
			size += max(info.Size(), minFileSize)
			if e.IsDir() && info.Mode()&0o500 != 0o500 {
				_ = os.Chmod(path, 0o700) // an unreadable folder would hide what it holds
			}
		}
		if size > limit {
			return fs.SkipAll
		}
		return nil
	})
	return size
}

// copyBundle copies the bundle into the trial's folder, and hard-links it into the parent.
func copyBundle(t Trial) (folder, error) {
	if t.Bundle == "" {
		return folder{path: t.Dir}, nil
	}
	entries, err := os.ReadDir(t.Bundle)
	for _, e := range entries {
		from, inParent := filepath.Join(t.Bundle, e.Name()), filepath.Join(filepath.Dir(t.Dir), e.Name())
		if err == nil {
			err = cloneTree(from, filepath.Join(t.Dir, e.Name()), copyFile)
		}
		// What the caller put in the parent, such as the trial's own folder, hides the bundle's entry.
		if _, missing := os.Lstat(inParent); err == nil && missing != nil {
			err = cloneTree(from, inParent, linkFile)
		}
	}
	for _, link := range t.Links {
		if err == nil && len(link.Without) > 0 {
			err = errors.New("only an overlay can hide a part of a folder")
		} else if err == nil && link.Writable {
			err = mirror(link.Target, filepath.Join(t.Dir, link.Path))
		}
	}
	return folder{path: t.Dir, initial: folderSize(t.Dir, math.MaxInt64)}, err
}

func cloneTree(from, to string, cloneFile func(from, to string) error) error {
	return filepath.WalkDir(from, func(path string, e fs.DirEntry, err error) error {
		switch target := to + path[len(from):]; {
		case err != nil:
			return err
		case e.IsDir():
			return os.Mkdir(target, 0o700)
		case e.Type() == fs.ModeSymlink:
			to, err := os.Readlink(path)
			return cmp.Or(err, os.Symlink(to, target))
		default:
			return cloneFile(path, target)
		}
	})
}

// linkFile copies a file on a file system that has no hard links.
func linkFile(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	return copyFile(from, to)
}

// copyFile keeps the time of the last change, as an overlay does.
func copyFile(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	info, err := src.Stat()
	if err != nil {
		return err
	}
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode())
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// shortPath makes a link to dir for TMPDIR, since programs put Unix sockets there, and a
// socket's path must fit in about 100 bytes. The link goes in sharedMemory, or else in /tmp.
func shortPath(dir, sharedMemory string) (path string, remove func()) {
	link := filepath.Join(cmp.Or(sharedMemory, "/tmp"), "trial-"+rand.Text()[:12])
	if dir == "" || os.Symlink(dir, link) != nil {
		return cmp.Or(dir, sharedMemory), func() {}
	}
	return link, func() { _ = os.Remove(link) }
}
