package hosts

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"glados-agent/internal/durable"
)

// maxConfig is generous because Claude Code keeps history in its config.
const maxConfig = 64 << 20

const byteOrderMark = "\uFEFF"

// configFile is a client's config as it was read. A missing one is empty.
type configFile struct {
	path   string // with links resolved, so that saving leaves a link a link
	linked bool
	mode   fs.FileMode
	marked bool   // it began with a byte order mark
	text   []byte // without the mark
}

func readConfig(path string) (configFile, error) {
	target, err := filepath.EvalSymlinks(path)
	link, linkErr := os.Readlink(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && linkErr == nil:
		return configFile{}, fmt.Errorf("it is a link to %s, which does not exist", link)
	case errors.Is(err, fs.ErrNotExist):
		return configFile{path: path, mode: 0o600}, nil
	case err != nil:
		return configFile{}, err
	}
	f, err := os.OpenFile(target, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe must not block
	if err != nil {
		return configFile{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return configFile{}, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxConfig {
		return configFile{}, fmt.Errorf("it is not a regular file of at most %d MiB", maxConfig>>20)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(f, data); err != nil {
		return configFile{}, err
	}
	if !utf8.Valid(data) {
		return configFile{}, errors.New("it is not saved as UTF-8")
	}
	text, marked := bytes.CutPrefix(data, []byte(byteOrderMark))
	return configFile{target, linkErr == nil, info.Mode().Perm(), marked, text}, nil
}

// save replaces the file's text at once, and keeps its mode and mark.
func (c configFile) save(text []byte) error {
	if err := unix.Access(c.path, unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it cannot be written: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
		return err
	}
	f, err := durable.Create(c.path)
	if err != nil {
		return err
	}
	defer f.Abort()
	if c.marked {
		text = append([]byte(byteOrderMark), text...)
	}
	if _, err := f.Write(text); err != nil {
		return err
	}
	if err := f.Chmod(c.mode); err != nil {
		return err
	}
	return f.Commit()
}

// lineEnd is what ends the lines of text.
func lineEnd(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}
