package engine

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// unpack's errors are faults, unless the machine is to blame.
func (e *Engine) unpack(fileID string, w *workspace) error {
	blob, err := e.programs.Open(fileID)
	if err == nil {
		defer blob.Close()
		err = unzip(blob.SectionReader, w.bundle(), w.limits.Disk)
	}
	transient := []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}
	if err == nil || slices.ContainsFunc(transient, func(cause error) bool { return errors.Is(err, cause) }) {
		return err
	}
	return fault{fmt.Errorf("unpacking the program: %w", err)}
}

func unzip(src *io.SectionReader, dir string, remaining int64) error {
	archive, err := zip.NewReader(src, src.Size())
	if err != nil {
		return err
	}
	if len(archive.File) > maxMembers {
		return fmt.Errorf("it has more than %d files", maxMembers)
	}
	for _, member := range archive.File {
		// The reader holds each member to the size that it declares.
		if member.UncompressedSize64 > uint64(remaining) {
			return errors.New("it is larger than a trial's limit on disk")
		}
		remaining -= int64(member.UncompressedSize64)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, member := range archive.File {
		if err := extract(member, dir); err != nil {
			return err
		}
	}
	return nil
}

// extract makes no links, so a local name cannot lead out of dir.
func extract(member *zip.File, dir string) error {
	target := filepath.Join(dir, member.Name)
	switch {
	case !filepath.IsLocal(member.Name):
		return fmt.Errorf("%q leads out of the zip", member.Name)
	case member.Mode().IsDir():
		return os.MkdirAll(target, 0o700)
	case !member.Mode().IsRegular():
		return fmt.Errorf("%q is not an ordinary file", member.Name)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	// While a forked child shares a file that is open for writing, nobody can execute it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	// Zips often lose the executable bit, so every file gets it.
	f, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
