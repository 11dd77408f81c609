package folder

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"glados-agent/handoff/bundle"
	"glados-agent/internal/durable"
)

// MaxFile bounds a file that is read or changed, in bytes.
const MaxFile = 8 << 20

// File is a file's content. The zero File is one that does not exist.
type File struct {
	Exists bool
	Data   []byte
	Mode   fs.FileMode // its permissions; 0 for a new file's
	// Shared says that it has other names too, by hard links.
	Shared bool
}

// Digest names the content. It is empty for a file that does not exist.
func (f File) Digest() string {
	if !f.Exists {
		return ""
	}
	sum := sha256.Sum256(f.Data)
	return hex.EncodeToString(sum[:])
}

// Check fails for content that is neither read nor written.
func (f File) Check() error {
	if len(f.Data) > MaxFile {
		return fmt.Errorf("a file of more than %d MiB is too large", MaxFile>>20)
	}
	if key, _ := bundle.IsPrivateKey(int64(len(f.Data)), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(f.Data)), nil }); key {
		return errors.New("a private key is left out")
	}
	return nil
}

// Read returns the zero File for a name that is free.
func (f *Folder) Read(name string) (File, error) {
	if f.scope.InZip(name) {
		return f.readMember(name)
	}
	dir, err := f.enter(path.Dir(name))
	if err != nil {
		return File{}, err
	}
	defer dir.Close()
	return f.read(dir, name)
}

func (f *Folder) read(dir *os.Root, name string) (File, error) {
	if reason := f.exclusion(dir, name, false); reason != "" {
		return File{}, errLeftOut(name, reason)
	}
	listed, err := dir.Lstat(path.Base(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return File{}, nil
	case err != nil:
		return File{}, err
	case !listed.Mode().IsRegular():
		return File{}, fmt.Errorf("%s is a folder, a link or a special file", name)
	}
	file, err := openListedFile(dir, listed)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	content, err := readAll(name, file, listed.Mode())
	content.Shared = listed.Sys().(*syscall.Stat_t).Nlink > 1
	return content, err
}

func readAll(name string, r io.Reader, mode fs.FileMode) (File, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	content := File{Exists: true, Data: data, Mode: mode.Perm()}
	if err = cmp.Or(err, content.Check()); err != nil {
		return File{}, fmt.Errorf("%s: %w", name, err)
	}
	return content, nil
}

// Swap makes, replaces or removes a file atomically. Unless it has that Digest until then, the error is ErrChanged.
func (f *Folder) Swap(name, digest string, to File) error {
	if f.scope.InZip(name) {
		return f.swapMember(name, digest, to)
	}
	dir, err := f.enter(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	commit := func() error { return durable.RemoveIn(dir, path.Base(name)) }
	if to.Exists {
		next, err := prepare(dir, path.Base(name), to.Mode, func(w io.Writer) error {
			_, err := w.Write(to.Data)
			return err
		})
		if err != nil {
			return err
		}
		defer next.Abort()
		if commit = next.Commit; digest == "" {
			commit = next.CommitNew
		}
	}
	// The slow part is over, so next to no time passes between this check and the rename.
	if now, err := f.read(dir, name); err != nil {
		return err
	} else if now.Digest() != digest {
		return ErrChanged
	}
	return commit()
}

func prepare(dir *os.Root, base string, mode fs.FileMode, fill func(io.Writer) error) (*durable.File, error) {
	next, err := durable.CreateIn(dir, base, cmp.Or(mode, 0o666))
	if err != nil {
		return nil, err
	}
	if old, err := dir.Lstat(base); err == nil {
		owner := old.Sys().(*syscall.Stat_t)
		// Only root can give a file away, and only a member can give it a group.
		_, _ = next.Chown(-1, int(owner.Gid)), next.Chown(int(owner.Uid), -1)
	}
	if mode != 0 {
		_ = next.Chmod(mode) // past the umask, where the file system has permissions
	}
	if err = errors.Join(fill(next), next.Sync()); err != nil {
		next.Abort()
		return nil, err
	}
	return next, nil
}
