// Package durable replaces files so that a crash leaves either the old content
// or the new, never a mixture.
package durable

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const tempPrefix = ".partial-"

// IsTemp reports whether a name is that of a file which a crash left uncommitted.
func IsTemp(name string) bool {
	number, ok := strings.CutPrefix(name, tempPrefix)
	return ok && number != "" && strings.Trim(number, "0123456789") == ""
}

// File is a private file that takes its final name only when committed.
type File struct {
	*os.File
	in         folder
	temp, path string
}

// folder is where a File's names lie: an os.Root, or anywhere.
type folder interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Rename(from, to string) error
	Remove(name string) error
}

type anywhere struct{}

func (anywhere) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}
func (anywhere) Rename(from, to string) error { return os.Rename(from, to) }
func (anywhere) Remove(name string) error     { return os.Remove(name) }

// Create starts a file that will replace path.
func Create(path string) (*File, error) { return create(anywhere{}, path, 0o600) }

// CreateIn is Create for a name inside root, with permissions that the umask narrows.
func CreateIn(root *os.Root, name string, perm fs.FileMode) (*File, error) {
	return create(root, name, perm)
}

func create(in folder, path string, perm fs.FileMode) (*File, error) {
	temp := filepath.Join(filepath.Dir(path), tempPrefix+strconv.FormatUint(rand.Uint64(), 10))
	f, err := in.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	return &File{f, in, temp, path}, nil
}

// Commit returns once the content and its name are on disk.
func (f *File) Commit() error { return f.commit(f.in.Rename) }

// CommitNew is Commit, but never replaces a file: that is fs.ErrExist.
func (f *File) CommitNew() error {
	return f.commit(func(from, to string) error {
		// Claiming the name first works on file systems that have no hard links.
		claim, err := f.in.OpenFile(to, os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(claim.Close(), f.in.Rename(from, to))
	})
}

func (f *File) commit(rename func(from, to string) error) error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := rename(f.temp, f.path); err != nil {
		return err
	}
	return syncDir(f.in, filepath.Dir(f.path))
}

// Abort discards the file. After a successful Commit it does nothing, so it can be deferred.
func (f *File) Abort() {
	_ = f.Close()
	_ = f.in.Remove(f.temp)
}

// WriteFile replaces path with data, with mode 0600.
func WriteFile(path string, data []byte) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Abort()
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.Commit()
}

// SyncDir makes the creation, renaming or removal of dir's entries durable.
func SyncDir(dir string) error { return syncDir(anywhere{}, dir) }

// RemoveIn returns once a file inside root is gone from the disk.
func RemoveIn(root *os.Root, name string) error {
	if err := root.Remove(name); err != nil {
		return err
	}
	return syncDir(root, filepath.Dir(name))
}

func syncDir(in folder, dir string) error {
	d, err := in.OpenFile(dir, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
