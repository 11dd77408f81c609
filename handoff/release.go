package handoff

import (
	"context"
	"errors"
	"io"
	"time"

	"glados-agent/handoff/view"
	"glados-agent/internal/state"
)

// Draft is a view that is sealed but not released. The operator reads the same
// file that the agent would, so consent is bound to its bytes.
type Draft struct {
	store    *Store
	artifact Artifact
	release  Release
	// Text is exactly what the agent would get.
	Text *state.Blob
}

// View is how the draft is described to the agent.
func (d *Draft) View() string { return d.release.View }

// Draft renders a view of the artifact, whose content is src. Close the result when done with it.
func (s *Store) Draft(ctx context.Context, a Artifact, src view.Source, spec view.Spec) (*Draft, error) {
	id := state.NewID("release")
	if err := s.blobs.Write(id, func(w io.Writer) error { return view.Render(ctx, w, src, spec) }); err != nil {
		return nil, err
	}
	text, err := s.blobs.Open(id)
	if err != nil {
		s.removeFile(id)
		return nil, err
	}
	return &Draft{s, a, Release{ID: id, Spec: spec, View: Masked(spec.Of(a.Kind, spec.String()), src.Secrets), Bytes: text.Size()}, text}, nil
}

// Close deletes the draft, unless it was released.
func (d *Draft) Close() error {
	defer d.store.removeIfUnused(d.release.ID, d.artifact)
	return d.Text.Close()
}

// Release gives the draft to the artifact's agent, and commits any further changes with that.
func (s *Store) Release(d *Draft, now time.Time, further ...state.Change) error {
	return s.update(d.artifact.ID, func(a *Artifact) error {
		if a.Content == "" {
			return ErrDecided // it was denied after the draft was made
		}
		release := d.release
		release.Time = now
		a.State, a.Note, a.Releases = Released, "", append(a.Releases, release)
		return nil
	}, further...)
}

// Deny refuses a held artifact.
func (s *Store) Deny(id, note string) error {
	return s.update(id, func(a *Artifact) error {
		if a.State != Held {
			return ErrDecided
		}
		a.deny(note)
		return nil
	})
}

// Revoke takes back one release.
func (s *Store) Revoke(id, releaseID string) error {
	return s.update(id, func(a *Artifact) error {
		if !a.revoke(func(r Release) bool { return r.ID == releaseID }) {
			return errors.New("that release has already been revoked")
		}
		return nil
	})
}

const revokedNote = "the operator took it back"

// revoke reports whether any release matched.
func (a *Artifact) revoke(match func(Release) bool) (found bool) {
	for i, r := range a.Releases {
		if !r.Revoked && match(r) {
			a.Releases[i].Revoked, found = true, true
		}
	}
	if _, live := a.Latest(); found && !live {
		a.State, a.Note = Denied, revokedNote
	}
	return found
}

// TakeBack denies every held artifact, and revokes every release, of the agents
// that match. It hands the changes to commit, to be made together with the caller's own.
func (s *Store) TakeBack(match func(agent string) bool, commit func(...state.Change) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var revisions []revision
	for a := range s.All() {
		if (a.State == Held || a.State == Released) && match(a.Agent) {
			r := revise(a)
			if !r.after.revoke(func(Release) bool { return true }) {
				r.after.deny(revokedNote)
			}
			revisions = append(revisions, r)
		}
	}
	return s.save(commit, revisions...)
}

// ReadAt fills p from a release, starting at offset, and returns the part filled.
func (s *Store) ReadAt(r Release, p []byte, offset int64) ([]byte, error) {
	blob, err := s.blobs.Open(r.ID)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	p = p[:min(int64(len(p)), r.Bytes-offset)]
	if n, err := blob.ReadAt(p, offset); n < len(p) {
		return nil, err
	}
	return p, nil
}
