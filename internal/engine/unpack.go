package engine

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const (
	// filesPerShare is the number of files that make one more goroutine worth its start.
	filesPerShare  = 500
	readAheadBytes = 256 << 10
)

// unpackError makes an error a fault, unless the machine is to blame.
func unpackError(err error) error {
	transient := []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}
	if err == nil || slices.ContainsFunc(transient, func(cause error) bool { return errors.Is(err, cause) }) {
		return err
	}
	return fault{fmt.Errorf("unpacking the program: %w", err)}
}

func unzip(src *io.SectionReader, dir string, remaining int64) (files int, err error) {
	archive, err := openZip(src)
	if err != nil {
		return 0, err
	}
	if len(archive.File) > maxMembers {
		return 0, fmt.Errorf("it has more than %d files", maxMembers)
	}
	for _, member := range archive.File {
		// The reader holds each member to the size that it declares.
		if member.UncompressedSize64 > uint64(remaining) {
			return 0, errors.New("it is larger than a trial's limit on disk")
		}
		remaining -= int64(member.UncompressedSize64)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return 0, err
	}
	// Making the files is most of the cost, so the cores share it.
	var group errgroup.Group
	total := len(archive.File)
	shares := min(runtime.GOMAXPROCS(0), 1+total/filesPerShare)
	for i := range shares {
		group.Go(func() error { return extractRange(src, dir, i*total/shares, (i+1)*total/shares) })
	}
	return total, group.Wait()
}

func openZip(src *io.SectionReader) (*zip.Reader, error) {
	return zip.NewReader(&readAhead{src: src}, src.Size())
}

// readAhead serves a zip reader's many small reads from one large one, since
// each read of a sealed file handles a whole chunk. It is for one goroutine.
type readAhead struct {
	src    io.ReaderAt
	offset int64
	buffer []byte
}

func (r *readAhead) ReadAt(p []byte, offset int64) (int, error) {
	if offset < r.offset || offset+int64(len(p)) > r.offset+int64(len(r.buffer)) {
		size := max(len(p), readAheadBytes)
		r.buffer = slices.Grow(r.buffer[:0], size)[:size]
		n, err := r.src.ReadAt(r.buffer, offset)
		if r.offset, r.buffer = offset, r.buffer[:n]; n < len(p) {
			return copy(p, r.buffer), err
		}
	}
	return copy(p, r.buffer[offset-r.offset:]), nil
}

// extractRange makes no links, so a local name cannot lead out of dir.
func extractRange(src *io.SectionReader, dir string, from, to int) error {
	archive, err := openZip(src)
	if err != nil {
		return err
	}
	buffer, lastParent := make([]byte, 64<<10), dir
	for _, member := range archive.File[from:to] {
		target := filepath.Join(dir, member.Name)
		switch {
		case !filepath.IsLocal(member.Name):
			err = fmt.Errorf("%q leads out of the zip", member.Name)
		case member.Mode().IsDir():
			err = os.MkdirAll(target, 0o700)
		case !member.Mode().IsRegular():
			err = fmt.Errorf("%q is not an ordinary file", member.Name)
		default:
			if parent := filepath.Dir(target); parent != lastParent {
				lastParent, err = parent, os.MkdirAll(parent, 0o700)
			}
			if err == nil {
				err = extractFile(member, target, buffer)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func extractFile(member *zip.File, target string, buffer []byte) error {
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	// While a forked child shares a file that is open for writing, nobody can execute it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	// Zips often lose the executable bit, so every file gets it. O_NONBLOCK saves Go four system calls.
	f, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, 0o700)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, buffer) // f's own ReadFrom would allocate a buffer
	return errors.Join(err, f.Close())
}
