package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"glados-agent/internal/durable"
)

var (
	errNotRegular = errors.New("not a regular file")
	errGone       = errors.New(FileName + " was moved or removed")
	errSwapped    = errors.New(FileName + " was swapped for another file; put it back, or restart")
	errTruncated  = errors.New(FileName + " was truncated from outside")
	errAppended   = errors.New(FileName + " was appended to from outside")
)

// Disk performs the writes and syncs of the log and its head. Tests supply one that fails.
type Disk interface {
	WriteAt(f *os.File, data []byte, offset int64) error
	Sync(f *os.File) error
}

type realDisk struct{}

func (realDisk) Sync(f *os.File) error { return f.Sync() }

func (realDisk) WriteAt(f *os.File, data []byte, offset int64) error {
	_, err := f.WriteAt(data, offset)
	return err
}

// openRegular neither follows a link nor waits on a pipe.
func openRegular(path string, flag int) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
	if errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.EISDIR) {
		return nil, nil, fmt.Errorf("%s is %w", filepath.Base(path), errNotRegular)
	} else if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is %w", filepath.Base(path), errNotRegular)
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// quarantine renames an unusable file, which is evidence, and returns its new name.
func quarantine(path string) (string, error) {
	aside := quarantinePath(path)
	return filepath.Base(aside), os.Rename(path, aside)
}

func quarantinePath(path string) string {
	return path + ".aside-" + time.Now().UTC().Format("20060102T150405.000000Z")
}

// files is the log and its head on disk. One goroutine uses it at a time.
type files struct {
	dir    string
	disk   Disk
	signer *signer
	log    *os.File
	info   fs.FileInfo // the identity of log

	head     headState // what is durable; the next write goes at head.Size
	unsynced int64     // how many bytes after head.Size a failed append may have left
	markOpen bool      // the head must say "not closed" before the log grows
}

func (f *files) path() string { return filepath.Join(f.dir, FileName) }

// openLog opens or creates the file at the log's path, and makes it the one written to.
func (f *files) openLog() error {
	log, info, err := openRegular(f.path(), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	if f.log != nil {
		_ = f.log.Close()
	}
	f.log, f.info = log, info
	return nil
}

// size returns the log's length, provided that it is still the file at its path.
func (f *files) size() (int64, error) {
	info, err := os.Lstat(f.path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, errGone
	case err != nil:
		return 0, err
	case !os.SameFile(info, f.info):
		return 0, errSwapped
	}
	return info.Size(), nil
}

// expect fails unless the log is in its place, with a length from least to most.
func (f *files) expect(least, most int64) error {
	size, err := f.size()
	switch {
	case err != nil:
		return err
	case size < least:
		return errTruncated
	case size > most:
		return errAppended
	}
	return nil
}

// append makes lines durable with one sync, and then moves the head to next.
// After a failure the caller calls recoverTail, and passes the same lines again, with any
// new ones: a failed sync may have dropped them from the cache, so they are
// written anew in the same place.
func (f *files) append(lines []byte, next headState, recovered bool) error {
	if err := f.expect(f.head.Size, f.head.Size+f.unsynced); err != nil {
		return err
	}
	f.unsynced = int64(len(lines))
	next.Size = f.head.Size + f.unsynced
	if err := f.disk.WriteAt(f.log, lines, f.head.Size); err != nil {
		return err
	}
	if err := f.disk.Sync(f.log); err != nil {
		return err
	}
	if err := f.expect(next.Size, next.Size); err != nil {
		return err
	}
	if err := f.writeHead(next, recovered); err != nil {
		return err
	}
	f.head, f.unsynced = next, 0
	return nil
}

// writeHead overwrites the head. It opens the file by name each time, so that a
// head put in its place is overwritten too. Unless sync is set it spends no
// sync, and takes a missing head for an error.
func (f *files) writeHead(h headState, sync bool) error {
	path, flag := filepath.Join(f.dir, HeadFileName), os.O_WRONLY
	if sync {
		flag |= os.O_CREATE
		if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
			_, _ = quarantine(path) // if it stays, opening it fails below
		}
	}
	file, _, err := openRegular(path, flag)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := f.disk.WriteAt(file, h.encode(f.signer), 0); err != nil || !sync {
		return err
	}
	return errors.Join(f.disk.Sync(file), durable.SyncDir(f.dir))
}
