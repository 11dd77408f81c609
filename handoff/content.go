package handoff

import (
	"context"
	"io"

	"glados-agent/handoff/view"
	"glados-agent/internal/state"
)

// Fill seals body as the artifact's content. If body fails before its end, nothing of it is kept.
func (s *Store) Fill(id string, body io.Reader) error {
	file := state.NewID("content")
	var size int64
	err := s.blobs.Write(file, func(w io.Writer) (err error) {
		size, err = io.Copy(w, body)
		return err
	})
	if err != nil {
		return err
	}
	err = s.update(id, func(a *Artifact) error {
		a.Content, a.Facts, a.Inspected = file, view.Facts{Bytes: size}, false
		return nil
	})
	if err != nil {
		s.removeFile(file)
	}
	return err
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

// Inspect reads the artifact once, and stores the facts that its warnings come from.
func (s *Store) Inspect(ctx context.Context, id string, secrets []string) error {
	a, _ := s.Get(id)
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
		a.Facts, a.Inspected = facts, true
		return nil
	})
}
