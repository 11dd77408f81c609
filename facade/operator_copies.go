package facade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/durable"
	"glados-agent/internal/glados"
)

// ExportName is a file name for the operator's copy. It holds no outside text.
func (o Operator) ExportName(id string) string {
	a, _ := o.b.artifacts.Get(id)
	return string(a.Kind) + "-" + a.ExperimentID + map[view.Kind]string{view.Results: ".csv", view.Logs: ".txt", view.Archive: ".zip"}[a.Kind]
}

// Export writes the operator's own copy, whole and unmasked. Unless overwrite is set, an existing file is fs.ErrExist.
func (o Operator) Export(id, path string, overwrite bool) error {
	a, ok := o.b.artifacts.Get(id)
	if !ok {
		return handoff.ErrGone
	}
	content, err := o.b.artifacts.Open(a, nil)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := os.Lstat(path); err == nil && !overwrite {
		return fmt.Errorf("%s: %w", path, fs.ErrExist)
	}
	d := artifactDeed("export", a)
	d.agent = ""
	return o.act(d, func() error {
		f, err := durable.Create(path)
		if err != nil {
			return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
		}
		defer f.Abort()
		if _, err := io.Copy(f, content.Data); err != nil {
			return err
		}
		if overwrite {
			return f.Commit()
		}
		return f.CommitNew()
	})
}

// Fetch gets an experiment's output for the operator alone, and returns its id for Review.
func (o Operator) Fetch(ctx context.Context, experimentID string, kind glados.Kind) (id string, err error) {
	b, be := o.b, o.b.backend.Load()
	for a := range b.artifacts.Of("") {
		if a.Content != "" && a.Scope == be.scope && a.ExperimentID == experimentID && a.Kind == view.Kind(kind) {
			return a.ID, nil
		}
	}
	a := b.newArtifact(be, experimentID, kind)
	a.State = handoff.Kept
	return a.ID, o.fetch(ctx, a, func(ctx context.Context) error {
		return b.dropIfCut(a, b.fetch(ctx, be, a, nil, func() error { return b.artifacts.Add(a) }))
	})
}

// Refetch downloads a stalled artifact, whatever held_mib says. If that fails, it stays stalled.
func (o Operator) Refetch(ctx context.Context, id string) error {
	b, be := o.b, o.b.backend.Load()
	if findTransfer(b.live.allTransfers(), id) != nil || !b.live.claim(id) {
		return errors.New("it is already arriving")
	}
	defer b.live.unclaim(id)
	a, ok := b.artifacts.Get(id)
	switch {
	case !ok || a.Content != "":
		return ErrGone
	case a.Scope != be.scope:
		return errors.New("it is on another server or account; log in there to fetch it")
	}
	return o.fetch(ctx, a, func(ctx context.Context) error { return b.fetch(ctx, be, a, nil, func() error { return nil }) })
}

// fetch records a download of the operator's, and words its failure.
func (o Operator) fetch(ctx context.Context, a handoff.Artifact, download func(context.Context) error) error {
	ctx, cancel := o.b.bound(ctx)
	defer cancel()
	err := o.act(artifactDeed("fetch", a), func() error { return download(ctx) })
	switch {
	case errors.Is(err, notAvailable[glados.Kind(a.Kind)]):
		return fmt.Errorf("the server has no %s for it: the run has not ended, or failed before making any", a.Kind)
	case errors.Is(err, errCut):
		return fmt.Errorf("the download did not finish (%s)", cause(err))
	}
	return Explain(err)
}
