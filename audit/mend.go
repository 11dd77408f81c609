package audit

import (
	"bytes"
	"errors"
	"io"
	"syscall"

	"glados-agent/internal/durable"
)

// mend readies the files for an append, at the start and after a failure. If
// the log was changed in a way that cannot be undone, it says how in tampered,
// leaves the change for Verify to find, and arranges to go on after it.
func (f *files) mend() (tampered, err error) {
	if err := f.restore(); err != nil {
		return nil, err
	}
	size, err := f.size()
	if err != nil {
		return nil, err
	}
	if f.announce {
		if err := f.writeHead(f.head, true); err != nil {
			return nil, err
		}
		f.announce = false
	}
	switch ours := f.head.Size + f.unsure; {
	case size < f.head.Size:
		tampered = errTruncated
	case size > ours && f.isFragment(ours, size):
		err = f.log.Truncate(ours)
	case size > ours:
		tampered = errAppended
	}
	if tampered != nil {
		f.head.Size, f.unsure = size, 0
	}
	if err == nil {
		err = f.endLine()
	}
	return tampered, err
}

// restore puts back a deleted log. A log that was only moved is waited for,
// and a file in its place is never overwritten.
func (f *files) restore() error {
	if _, err := f.size(); !errors.Is(err, errGone) {
		return nil
	}
	if rescued, err := f.rescue(f.path()); !rescued {
		return err
	}
	return f.openLog()
}

// rescue copies the open log to path, if it no longer has a name of its own.
func (f *files) rescue(path string) (rescued bool, err error) {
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
