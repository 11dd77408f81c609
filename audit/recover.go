package audit

import (
	"bytes"
	"errors"
	"io"
	"syscall"

	"glados-agent/internal/durable"
)

// recoverTail prepares the files for an append, at the start and after a failure. If
// the log was changed in a way that cannot be undone, tampered describes the change.
// The change stays for Verify to find, and new records are written after it.
func (f *files) recoverTail() (tampered, err error) {
	if err := f.restoreDeleted(); err != nil {
		return nil, err
	}
	size, err := f.size()
	if err != nil {
		return nil, err
	}
	if f.markOpen {
		if err := f.writeHead(f.head, true); err != nil {
			return nil, err
		}
		f.markOpen = false
	}
	switch ours := f.head.Size + f.unsynced; {
	case size < f.head.Size:
		tampered = errTruncated
	case size > ours && f.isFragment(ours, size):
		err = f.log.Truncate(ours)
	case size > ours:
		tampered = errAppended
	}
	if tampered != nil {
		f.head.Size, f.unsynced = size, 0
	}
	if err == nil {
		err = f.endLine()
	}
	return tampered, err
}

// restoreDeleted puts back a deleted log. If the log was only moved, writes fail
// until it is moved back. Another file at its path is never overwritten.
func (f *files) restoreDeleted() error {
	if _, err := f.size(); !errors.Is(err, errGone) {
		return nil
	}
	if saved, err := f.copyUnlinked(f.path()); !saved {
		return err
	}
	return f.openLog()
}

// copyUnlinked copies the open log to path, if its file has been deleted.
func (f *files) copyUnlinked(path string) (saved bool, err error) {
	info, err := f.log.Stat()
	if err != nil || info.Sys().(*syscall.Stat_t).Nlink > 0 {
		return false, err
	}
	copied, err := durable.Create(path)
	if err != nil {
		return false, err
	}
	defer copied.Abort()
	if _, err = io.Copy(copied, io.NewSectionReader(f.log, 0, info.Size())); err == nil {
		err = copied.Commit()
	}
	return err == nil, err
}

// isFragment reports whether the log's bytes in [start, end) are only part of a line.
func (f *files) isFragment(start, end int64) bool {
	if end-start >= maxLine {
		return false
	}
	text := make([]byte, end-start)
	_, err := f.log.ReadAt(text, start)
	return err == nil && !bytes.Contains(text, []byte("\n"))
}

// endLine keeps the next record from joining a damaged last line.
func (f *files) endLine() error {
	if f.head.Size == 0 || !f.isFragment(f.head.Size-1, f.head.Size) {
		return nil
	}
	if err := f.disk.WriteAt(f.log, []byte("\n"), f.head.Size); err != nil {
		return err
	}
	f.head.Size++
	return nil
}
