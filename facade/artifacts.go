package facade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/durable"
	"glados-agent/internal/state"
)

// Artifacts is the operator's handle on outputs: held, released, denied, and their own copies.
type Artifacts struct {
	*core
	store     *handoff.Store
	holder    *holder
	agents    *Agents
	approvals *approvals
}

func (s *Artifacts) action(name string, a handoff.Artifact) Action {
	_, ids := s.label(a)
	return Action{Name: name, Detail: string(a.Kind), Agent: a.Agent, IDs: ids}
}

// entries lists the held artifacts that have arrived, or are known to be missing.
func (s *Artifacts) entries() (entries []Entry) {
	for a := range s.store.Held() {
		if !a.Reviewable() {
			continue
		}
		title, ids := s.label(a)
		item := Item{ID: a.ID, Kind: ArtifactItem, Agent: a.Agent, Title: title, Reason: a.Reason, At: a.Requested}
		if reporter, ok := s.module(a.Module).(FailureReporter); ok {
			item.Detail = reporter.Failure(a.Origin)
		}
		if a.Missing == "" {
			item.Warnings = warnings(a, s.store.Previous(a))
		} else {
			item.Problem, item.Question = "missing", "It did not arrive: "+a.Missing+". The agent sees only that it is held, until you release or deny it."
			item.Choices = []Choice{{Key: "f", Label: "fetch it now", Done: "fetched", Do: func(ctx context.Context) error { return s.fetch(ctx, a) }}}
		}
		entries = append(entries, Entry{Item: item, IDs: ids, Deny: func(note string) error { return s.store.Deny(a.ID, note) }})
	}
	return entries
}

// fetch downloads an artifact at the operator's wish, whatever held_mib says.
func (s *Artifacts) fetch(ctx context.Context, a handoff.Artifact) error {
	ctx, cancel := s.work.Bind(ctx)
	defer cancel()
	return s.audited(s.action("fetch", a), func() error { return s.holder.fetch(ctx, a.ID, nil) })
}

// keep returns the id of the operator's own copy of an output, and makes one if need be.
func (s *Artifacts) keep(ctx context.Context, a handoff.Artifact) (id string, err error) {
	var outdated []string
	for kept := range s.store.Of("") {
		if kept.Content != "" && kept.Output() == a.Output() {
			return kept.ID, nil
		}
		if kept.Partial != "" && kept.Content != "" {
			if kept.Partial = a.Partial; kept.Output() == a.Output() {
				outdated = append(outdated, kept.ID)
			}
		}
	}
	if err := s.store.Remove(outdated...); err != nil {
		return "", err
	}
	a.ID, a.State, a.Requested = state.NewID("art"), handoff.Kept, s.Now()
	if err := s.store.Add(a); err != nil {
		return "", err
	}
	if err := s.fetch(ctx, a); err != nil {
		return "", errors.Join(err, s.store.Remove(a.ID))
	}
	return a.ID, nil
}

// ExportName is a file name for the operator's copy. It holds no outside text.
func (s *Artifacts) ExportName(id string) string {
	a, _ := s.store.Get(id)
	extension := ".txt"
	if a.Kind.IsTable() {
		extension = ".csv"
	} else if a.Kind == view.Archive {
		extension = ".zip"
	}
	return string(a.Kind) + "-" + a.Origin.ID + extension
}

// Export writes the operator's own copy as it came, whole and unmasked. In a table, unless the path ends in .txt,
// what a spreadsheet would run as a formula is marked as text. Unless overwrite is set, an existing file is fs.ErrExist.
func (s *Artifacts) Export(id, path string, overwrite bool) error {
	a, ok := s.store.Get(id)
	if !ok {
		return handoff.ErrGone
	}
	content, err := s.store.OpenOriginal(a)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := os.Lstat(path); err == nil && !overwrite {
		return fmt.Errorf("%s: %w", path, fs.ErrExist)
	}
	a.Agent = ""
	return s.audited(s.action("export", a), func() error {
		f, err := durable.Create(path)
		if err != nil {
			return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
		}
		defer f.Abort()
		if a.Kind.IsTable() && filepath.Ext(path) != ".txt" {
			err = view.CopyForSpreadsheet(f, content.Data)
		} else {
			_, err = io.Copy(f, content.Data)
		}
		switch {
		case errors.Is(err, view.ErrNotTable):
			return fmt.Errorf("%w; for its exact bytes, give a name that ends in .txt", err)
		case err != nil:
			return err
		case overwrite:
			return f.Commit()
		}
		return f.CommitNew()
	})
}

// OlderThan lists the artifacts that are not held and were last used before cutoff, and the bytes of their content.
func (s *Artifacts) OlderThan(cutoff time.Time) (ids []string, bytes int64) {
	counted := map[string]bool{}
	for a := range s.store.All() {
		if release, _ := a.Latest(); a.State != handoff.Held && a.Requested.Before(cutoff) && release.Time.Before(cutoff) {
			if ids = append(ids, a.ID); !counted[a.Content] {
				counted[a.Content], bytes = true, bytes+a.Facts.Bytes
			}
		}
	}
	return ids, bytes
}

// Prune deletes, with their releases, those of shown that OlderThan still lists. The audit log keeps their history.
func (s *Artifacts) Prune(cutoff time.Time, shown []string) error {
	ids, _ := s.OlderThan(cutoff)
	shown = slices.Sorted(slices.Values(shown))
	ids = slices.DeleteFunc(ids, func(id string) bool {
		_, found := slices.BinarySearch(shown, id)
		return !found
	})
	return s.audited(Action{Name: "prune", Detail: fmt.Sprintf("%d artifacts", len(ids))}, func() error { return s.store.Remove(ids...) })
}

// Awaited counts the requests that have not reached the queue yet, since their run or download goes on.
func (s *Artifacts) Awaited() (n int) {
	for a := range s.store.Held() {
		if !a.Reviewable() {
			n++
		}
	}
	return n
}
