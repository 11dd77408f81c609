package state

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"glados-agent/internal/durable"
	"glados-agent/keys"
)

// NewID returns prefix, an underscore and 80 random bits.
func NewID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:16]) }

// Blobs is a folder of age files, each bound to its id. Write an id once: a
// second content under the same id could be swapped back for the first.
type Blobs struct {
	dir   string
	box   keys.Box
	found []string // the files that were there at the start, until RemoveOrphans
}

// OpenBlobs creates the folder if need be, and clears what a crash left half
// written. The name, such as "artifacts", is the subfolder of root and part of the key.
func OpenBlobs(root, name string, vault *keys.Vault) (*Blobs, error) {
	b := &Blobs{dir: filepath.Join(root, name), box: vault.Box("sealed " + name + " v1")}
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.Open(b.dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	b.found, err = dir.Readdirnames(0) // unlike os.ReadDir, it does not sort
	return b, errors.Join(err, durable.SyncDir(root), b.removeFound(durable.IsTemp))
}

const blobSuffix = ".age"

func (b *Blobs) path(id string) string { return filepath.Join(b.dir, id+blobSuffix) }

// Write seals what fill writes, and returns once it is durable. If fill fails, nothing is kept.
func (b *Blobs) Write(id string, fill func(io.Writer) error) error {
	f, err := durable.Create(b.path(id))
	if err != nil {
		return err
	}
	defer f.Abort()
	buffered := bufio.NewWriter(f) // age writes its header in small pieces
	w, err := b.box.SealStream(id, buffered)
	if err != nil {
		return err
	}
	if err := fill(w); err != nil {
		return err
	}
	if err := errors.Join(w.Close(), buffered.Flush()); err != nil {
		return err
	}
	return f.Commit()
}

// Blob is the plaintext of a sealed file. ReadAt is safe for concurrent use.
type Blob struct {
	*io.SectionReader
	io.Closer
}

// Open gives random access to a blob. A missing one is fs.ErrNotExist; an
// edited or swapped one is keys.ErrForged, or an error from the read that meets the edit.
func (b *Blobs) Open(id string) (*Blob, error) {
	f, err := os.Open(b.path(id))
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil {
		var r io.ReaderAt
		var size int64
		if r, size, err = b.box.OpenStream(id, f, info.Size()); err == nil {
			return &Blob{io.NewSectionReader(r, 0, size), f}, nil
		}
	}
	_ = f.Close()
	return nil, fmt.Errorf("opening %s: %w", id, err)
}

// Remove deletes a blob, if it exists.
func (b *Blobs) Remove(id string) error {
	if err := os.Remove(b.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemoveOrphans deletes the blobs that OpenBlobs found and keep does not claim, such as one whose
// row a crash kept from being committed. Call it once, at start-up, on an undamaged state.
func (b *Blobs) RemoveOrphans(keep func(id string) bool) error {
	defer func() { b.found = nil }()
	return b.removeFound(func(file string) bool {
		id, isBlob := strings.CutSuffix(file, blobSuffix)
		if !isBlob || keep(id) {
			return false
		}
		blob, err := b.Open(id) // a file that this vault did not seal is not ours to delete
		return err == nil && blob.Close() == nil
	})
}

func (b *Blobs) removeFound(remove func(file string) bool) (err error) {
	for _, file := range b.found {
		if remove(file) {
			err = errors.Join(err, os.Remove(filepath.Join(b.dir, file)))
		}
	}
	return err
}
