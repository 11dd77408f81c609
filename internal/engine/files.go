package engine

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"glados-agent/internal/glados"
)

// file is a stored row: an uploaded zip, sealed under the same id.
type file struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Digest []byte `json:"digest"`
}

// newID has the form of GLADOS's ids.
func newID() string {
	var id [12]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// Upload seals a program. Bytes that were stored before return that File.
func (e *Engine) Upload(_ context.Context, name string, content *io.SectionReader) (glados.File, error) {
	if content.Size() > glados.MaxUpload {
		return glados.File{}, fmt.Errorf("%w: the program is over %d MiB", glados.ErrInvalid, glados.MaxUpload>>20)
	}
	fresh, hash := file{ID: newID(), Name: name}, sha256.New()
	err := e.programs.Write(fresh.ID, func(w io.Writer) error {
		_, err := io.Copy(io.MultiWriter(w, hash), io.NewSectionReader(content, 0, content.Size()))
		return err
	})
	if err != nil {
		return glados.File{}, unavailable(err)
	}
	fresh.Digest = hash.Sum(nil)
	var kept file
	err = e.mutate(func() error {
		if kept = e.earlierCopy(fresh); kept.ID != fresh.ID {
			return nil
		}
		return e.commit(e.files.Put(fresh.ID, fresh))
	})
	if err != nil || kept.ID != fresh.ID {
		_ = e.programs.Remove(fresh.ID) // it is sealed, and no row names it
	}
	if err != nil {
		return glados.File{}, err
	}
	return glados.File{ID: kept.ID, Name: kept.Name, Reuse: kept.ID != fresh.ID}, nil
}

// earlierCopy returns a stored file with the same bytes whose blob still opens, or else f.
func (e *Engine) earlierCopy(f file) file {
	for old := range e.files.Newest() {
		if !bytes.Equal(old.Digest, f.Digest) {
			continue
		}
		if blob, err := e.programs.Open(old.ID); err == nil {
			_ = blob.Close()
			return old
		}
	}
	return f
}
