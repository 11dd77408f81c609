package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"glados-agent/internal/experiment"
	"glados-agent/internal/state"
)

// ErrStale is Commit's answer to a draft whose bundle was staged or removed after Prepare.
var ErrStale = errors.New("the bundle changed in the meantime; stage it again")

// Draft is a source that is frozen and sealed, but not yet staged. Always Discard it in the end.
type Draft struct {
	Bundle
	Previous  *Bundle // the staged revision of the same source
	Unchanged bool    // nothing differs from Previous, and Bundle is Previous

	ownsBlob bool
}

// Prepare freezes a source. What happens to its files afterwards does not alter the draft.
func (s *Store) Prepare(path string, a Access) (*Draft, error) {
	return s.PrepareEdited(path, a, Edit{})
}

// PrepareEdited is Prepare for the source as it will be once the edit is written.
func (s *Store) PrepareEdited(path string, a Access, e Edit) (*Draft, error) {
	b, err := freeze(path, a, e, s.blobs.Write)
	if err != nil {
		return nil, err
	}
	d := &Draft{Bundle: b, ownsBlob: true}
	if previous, staged := s.bySource(d.Source); staged {
		s.succeed(d, previous)
	}
	return d, nil
}

// Freeze writes a source's zip to w, and describes it as staging would. It stores nothing.
func Freeze(path string, a Access, w io.Writer) (Bundle, error) {
	return freeze(path, a, Edit{}, func(_ string, write func(io.Writer) error) error { return write(w) })
}

func freeze(path string, a Access, e Edit, store func(blob string, write func(io.Writer) error) error) (Bundle, error) {
	source := &Source{listing: listing{edit: e}}
	defer source.close()
	if err := source.open(path); err != nil {
		return Bundle{}, err
	}
	access, err := source.Access(a)
	if err != nil {
		return Bundle{}, err
	}
	b := source.describe(access)
	if _, err := experiment.Parse(b.Manifest); err != nil {
		return Bundle{}, fmt.Errorf("%s, once written out in full: %w", source.ManifestPath, err)
	}
	err = store(b.Blob, func(w io.Writer) error { return source.writeZip(&b, w) })
	return b, err
}

func (s *Source) describe(access Access) Bundle {
	m := s.Manifest
	b := Bundle{
		ID: state.NewID("bundle"), Name: s.Name(), Revision: 1, Source: s.Path, Files: s.Files, LeftOut: s.LeftOut,
		Manifest: m.Marshal(), Offers: m.Offers(), Trials: m.Count(), Access: access, Notes: s.Notes,
		Kind: m.Kind, Description: m.Description, Search: &m.Search, Staged: time.Now(), Blob: state.NewID("zip"),
	}
	for _, w := range m.Warnings {
		b.Warnings = append(b.Warnings, w.String())
	}
	if len(access.Folders()) > 0 {
		b.Notes = append(b.Notes, "Data folders stay on this machine, so trials on a server cannot read them.")
	}
	return b
}

func (s *Source) writeZip(b *Bundle, w io.Writer) (err error) {
	hash, size := sha256.New(), measure(0)
	if b.Fingerprint, err = s.pack(io.MultiWriter(w, hash, &size)); err != nil {
		return err
	}
	if b.Digest, b.Size = hex.EncodeToString(hash.Sum(nil)), int64(size); b.Size > MaxSize {
		return s.tooLarge(b.Size)
	}
	return nil
}

// succeed makes d the successor of previous. A damaged zip is replaced under the same revision.
func (s *Store) succeed(d *Draft, previous Bundle) {
	d.Previous, d.ID, d.Revision = &previous, previous.ID, previous.Revision
	if !d.sameAs(previous) {
		d.Revision++
	} else if s.intact(previous) {
		s.Discard(d)
		d.Bundle, d.Unchanged = previous, true
	}
}

func (s *Store) intact(b Bundle) bool {
	zip, err := s.Zip(b)
	if err != nil {
		return false
	}
	defer zip.Close()
	_, err = io.Copy(io.Discard, zip)
	return err == nil
}

// Commit stages the draft, and deletes the zip of the revision before it.
func (s *Store) Commit(d *Draft) error {
	if err := s.commit(d); err != nil {
		return err
	}
	s.watch.recheck(d.ID)
	s.changed()
	return nil
}

func (s *Store) commit(d *Draft) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	current, staged := s.bySource(d.Source)
	if staged != (d.Previous != nil) || staged && current.Blob != d.Previous.Blob || !d.ownsBlob && !d.Unchanged {
		return ErrStale
	}
	if d.Unchanged {
		return nil
	}
	// A commit that reports failure may still have landed, so the zip is left for the next start to judge.
	d.ownsBlob = false
	if err := s.db.Commit(s.table.Put(d.ID, d.Bundle)); err != nil {
		return err
	}
	s.publish(d.ID)
	if staged {
		s.dropBlob(current)
	}
	return nil
}

// Discard deletes a draft's zip, unless the draft was committed. It may be called again.
func (s *Store) Discard(d *Draft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.ownsBlob {
		d.ownsBlob = false
		s.dropBlob(d.Bundle)
	}
}

// dropBlob need not succeed: Open removes what no bundle claims.
func (s *Store) dropBlob(b Bundle) { _ = s.blobs.Remove(b.Blob) }

func (s *Store) bySource(source string) (Bundle, bool) {
	all := s.List()
	if i := slices.IndexFunc(all, func(b Bundle) bool { return b.Source == source }); i >= 0 {
		return all[i], true
	}
	return Bundle{}, false
}
