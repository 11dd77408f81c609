package handoff

import (
	"cmp"
	"context"
	"errors"
	"io"

	"glados-agent/handoff/view"
	"glados-agent/internal/state"
)

// Completion says what is missing from data and can be filled in, and how to write the whole. If nothing, write is nil.
type Completion func(data *io.SectionReader) (note string, write func(io.Writer) error)

// Fill seals body as the artifact's content. If body fails before its end, nothing of it is kept.
// What complete writes, if anything, becomes the content, and body is kept as its original.
func (s *Store) Fill(id string, body io.Reader, complete Completion) error {
	filled, err := s.seal(func(w io.Writer) error {
		_, err := io.Copy(w, body)
		return err
	}, complete)
	if err == nil {
		err = s.update(id, func(a *Artifact) error { return a.fill(filled) })
	}
	if err != nil {
		for _, file := range filled.files() {
			s.removeFile(file)
		}
	}
	return err
}

// seal returns the files that it made, even with an error.
func (s *Store) seal(write func(io.Writer) error, complete Completion) (Artifact, error) {
	a := Artifact{Content: state.NewID("content")}
	if err := s.blobs.Write(a.Content, write); err != nil {
		return a, err
	}
	blob, err := s.blobs.Open(a.Content)
	if err != nil {
		return a, err
	}
	defer blob.Close()
	if a.Facts.Bytes = blob.Size(); complete == nil {
		return a, nil
	}
	note, writeWhole := complete(blob.SectionReader)
	if writeWhole == nil {
		return a, nil
	}
	whole, err := s.seal(writeWhole, nil)
	whole.Filled, whole.Original = note, a.Content
	return whole, err
}

func (a *Artifact) fill(from Artifact) error {
	if a.State == Denied {
		return ErrDecided
	}
	a.Content, a.Facts, a.Inspected, a.Missing = from.Content, from.Facts, from.Inspected, ""
	a.Filled, a.Original = from.Filled, from.Original
	return nil
}

var errNoCopy = errors.New("no artifact has this output")

// Reuse gives the artifact the content of any that has the same output, and reports whether there was one.
func (s *Store) Reuse(id string) (bool, error) {
	err := s.update(id, func(a *Artifact) error {
		for other := range s.sameOutput(*a) {
			if content, err := s.Open(other, nil); err == nil { // a lost or damaged file is downloaded again
				_ = content.Close()
				return a.fill(other)
			}
		}
		return errNoCopy
	})
	if errors.Is(err, errNoCopy) {
		return false, nil
	}
	return err == nil, err
}

// MarkMissing notes why a held artifact did not arrive. It does nothing to one that has been decided or removed.
func (s *Store) MarkMissing(id, why string) error {
	if a, _ := s.Get(id); a.State != Held {
		return nil
	}
	return s.update(id, func(a *Artifact) error {
		a.Missing = why
		return nil
	})
}

// Opened is an artifact's content, for the operator's eyes.
type Opened struct {
	view.Source
	io.Closer
}

// Open unseals an artifact. Any view of it has the secrets masked.
func (s *Store) Open(a Artifact, secrets []string) (Opened, error) {
	if a.Content == "" {
		return Opened{}, ErrIncomplete
	}
	blob, err := s.blobs.Open(a.Content)
	if err != nil {
		return Opened{}, err
	}
	return Opened{view.Source{Kind: a.Kind, Data: blob.SectionReader, Parameters: a.Columns, Trials: a.Trials, Secrets: secrets}, blob}, nil
}

// OpenOriginal unseals an artifact as it came, with nothing filled in or masked.
func (s *Store) OpenOriginal(a Artifact) (Opened, error) {
	a.Content = cmp.Or(a.Original, a.Content)
	return s.Open(a, nil)
}

// Inspect stores the facts that the artifact's warnings come from, unless it has them.
func (s *Store) Inspect(ctx context.Context, id string, secrets []string) error {
	a, ok := s.Get(id)
	if !ok {
		return ErrGone
	}
	if a.Inspected {
		return nil
	}
	content, err := s.Open(a, secrets)
	if err != nil {
		return err
	}
	defer content.Close()
	facts, err := view.Inspect(ctx, content.Source)
	if err != nil {
		return err
	}
	return s.update(id, func(a *Artifact) error {
		a.Facts, a.Inspected, a.Missing = facts, true, ""
		return nil
	})
}
