// Package durable replaces files so that a crash leaves either the old content
// or the new, never a mixture.
package durable

import (
	"errors"
	"os"
	"path/filepath"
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
	path string
}

// Create starts a file that will replace path.
func Create(path string) (*File, error) {
	f, err := os.CreateTemp(filepath.Dir(path), tempPrefix+"*")
	if err != nil {
		return nil, err
	}
	return &File{File: f, path: path}, nil
}

// Commit returns once the content and its name are on disk.
func (f *File) Commit() error { return f.commit(os.Rename) }

// CommitNew is Commit, but never replaces a file: that is fs.ErrExist.
func (f *File) CommitNew() error {
	return f.commit(func(from, to string) error {
		// Claiming the name first works on file systems that have no hard links.
		claim, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(claim.Close(), os.Rename(from, to))
	})
}

func (f *File) commit(rename func(from, to string) error) error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := rename(f.Name(), f.path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(f.path))
}

// Abort discards the file. After a successful Commit it does nothing, so it can be deferred.
func (f *File) Abort() {
	_ = f.Close()
	_ = os.Remove(f.Name())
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
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
