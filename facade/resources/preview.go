package resources

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"glados-agent/facade"
	"glados-agent/facade/resources/folder"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/tree"
)

// Preview is what a change, or its undoing, would do. It is the Detail of the confirmation.
type Preview struct {
	Reason string // the agent's words
	Diff   []view.DiffLine
	// Restagings are those that the same token confirms.
	Restagings []Restaging
}

// Restaging is the staging of a bundle whose source has the file.
type Restaging struct {
	*facade.Request
	of bundle.Bundle
}

// Close frees the restagings.
func (p *Preview) Close() (err error) {
	for _, r := range p.Restagings {
		err = errors.Join(err, r.Detail.Close())
	}
	return err
}

// request prepares the confirmation of a pending change.
func (s *Changes) request(c Change) (*facade.Request, error) {
	ctx, cancel := s.host.Bind(context.Background())
	defer cancel()
	d, warnings, err := s.assess(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("it cannot be applied: %w. The agent has not been told; deny it, with a note", err)
	}
	r := s.confirmation(c, d, func() (draft, error) { return s.drafter.draft(context.Background(), c) })
	r.Verb, r.Title, r.Action.Name = "apply", "Apply this change: "+s.title(c), "apply_change"
	r.Done = "applied" + r.Done + "; the Resources tab can undo it"
	r.Warnings = append(warnings, r.Warnings...)
	r.Detail.(*Preview).Reason = c.Reason
	return r, nil
}

// Undo prepares the confirmation that restores the file of a written change.
func (s *Changes) Undo(id string) (*facade.Confirmation, error) {
	c, _ := s.rows.Get(id)
	if c.State != Written {
		return nil, errors.New("that change is not in force")
	}
	d, err := s.writer.reverse(c.Write)
	if err != nil {
		return nil, err
	}
	r := s.confirmation(c, d, func() (draft, error) { return s.writer.reverse(c.Write) })
	r.Verb, r.Title, r.Done, r.Action.Name = "undo", "Undo: "+s.title(c), "undone"+r.Done, "undo_change"
	return s.host.Ask(r), nil
}

// confirmation writes the draft, if redraft still gives the same one then, and restages the bundles that have its file.
func (s *Changes) confirmation(c Change, d draft, redraft func() (draft, error)) *facade.Request {
	p, bundles := &Preview{Diff: d.diff()}, s.drafter.catalog.bundles
	r := &facade.Request{
		Prompt: facade.Prompt{Detail: p, Facts: []facade.Fact{{Label: "Agent", Value: c.Agent}, {Label: "File", Value: d.path()}}},
		Action: facade.Action{Detail: c.Action, Agent: c.Agent, IDs: c.ids()},
	}
	for _, b := range bundles.Staged() {
		if !holds(b.Scope(), d.path()) {
			continue
		}
		restage, err := bundles.Restage(b, bundle.Edit{Path: d.path(), Content: d.after.Data, Delete: !d.after.Exists})
		if err != nil {
			long := fmt.Sprintf("%s cannot be restaged with this, so agents would go on with revision %d: %v", b.Name, b.Revision, err)
			r.Warnings = append(r.Warnings, view.Warning{Short: "not restaged", Long: long})
			continue
		}
		p.Restagings, r.Warnings = append(p.Restagings, Restaging{restage, b}), append(r.Warnings, restage.Warnings...)
		r.Facts, r.Done = append(r.Facts, facade.Fact{Label: "Also", Value: restage.Title}), ", and restaged"
	}
	r.Commit = func() error {
		now, _ := s.rows.Get(c.ID)
		if now.State != c.State {
			return facade.ErrGone
		}
		if again, err := redraft(); err != nil {
			return err
		} else if again.path() != d.path() || again.before.Digest() != d.before.Digest() || again.before.Mode != d.before.Mode {
			return folder.ErrChanged
		}
		if slices.ContainsFunc(p.Restagings, func(r Restaging) bool { return r.isStale(bundles) }) {
			return errors.New("its bundle was staged or unstaged in the meantime; open it again")
		}
		if err := s.writer.write(now, d); err != nil {
			return err
		}
		s.findings.Delete(c.ID)
		return p.restage(s.host)
	}
	return r
}

func (r Restaging) isStale(bundles Bundles) bool {
	return !slices.ContainsFunc(bundles.Staged(), func(b bundle.Bundle) bool { return b.Blob == r.of.Blob })
}

func (p *Preview) restage(host *facade.Host) (err error) {
	for _, r := range p.Restagings {
		if failed := host.Do(r.Action, r.Commit); failed != nil {
			err = errors.Join(err, fmt.Errorf("the file is written, but %s was not restaged: %w", r.of.Name, failed))
		}
	}
	return err
}

func holds(s bundle.Scope, path string) bool {
	return tree.Within(path, s.Folder) && s.Holds(strings.TrimPrefix(path, s.Folder+"/"))
}

// diff shows every byte that would be written, whatever it is. Only a binary file's deletion goes unshown.
func (d draft) diff() []view.DiffLine {
	heading := d.name
	switch {
	case !d.before.Exists:
		heading += " (new)"
	case !d.after.Exists:
		heading += fmt.Sprintf(" (removed, %s)", view.Size(int64(len(d.before.Data))))
	}
	lines := view.TextDiff(heading, string(d.before.Data), string(d.after.Data))
	if lines == nil || !d.after.Exists && bytes.Contains(d.before.Data, []byte{0}) {
		return []view.DiffLine{{Op: view.Heading, Text: heading}, {Op: view.Note, Text: "it is empty or binary"}}
	}
	return lines
}
