package resources

import (
	"context"
	"errors"
	"fmt"
	"path"

	"glados-agent/facade"
	"glados-agent/facade/resources/folder"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/state"
)

// draft is a file as it is, and as it would be.
type draft struct {
	scope         bundle.Scope
	name          string
	before, after folder.File
}

func (d draft) path() string { return d.scope.Path(d.name) }

// drafter holds a change against its file. Its errors are conflicts, and are for the operator alone.
type drafter struct {
	host    *facade.Host
	catalog *Catalog
	files   *files
	rows    *state.Table[Change]
}

func (x *drafter) draft(ctx context.Context, c Change) (d draft, err error) {
	r, err := x.catalog.current(c.Resource, c.Version)
	if err != nil {
		return d, err
	}
	d.scope = r.scope()
	f, err := x.files.open(d.scope)
	if err != nil {
		return d, err
	}
	defer f.Close()
	if d.name, err = x.files.name(ctx, r, f, c.FileID); err != nil {
		return d, err
	}
	d.name = path.Join(d.name, c.Name)
	switch d.before, err = f.Read(d.name); {
	case err != nil:
		return d, err
	case c.Action == actionCreate && d.before.Exists:
		return d, fmt.Errorf("%s already exists", d.name)
	case c.Action != actionCreate && !d.before.Exists:
		return d, fmt.Errorf("%s no longer exists", d.name)
	}
	if d.after, err = x.result(c, d); err == nil {
		err = d.after.Check()
	}
	return d, err
}

func (x *drafter) result(c Change, d draft) (after folder.File, err error) {
	if c.Action == actionCreate {
		if after.Exists = true; len(c.Edits) > 0 {
			after.Data = []byte(c.Edits[0].New)
		}
		return after, nil
	}
	sources, err := x.sources(c, d)
	if err != nil || c.Action == actionDelete {
		return after, err
	}
	if sources == nil {
		return after, errors.New("the release that it was written from has been revoked or pruned")
	}
	after = d.before
	after.Data, err = apply(c.Edits, d.before.Data, sources)
	return after, err
}

// sources returns the releases of the file as it is now, or as it was before the agent's own changes.
// It fails if there are only others.
func (x *drafter) sources(c Change, d draft) (sources []source, err error) {
	excerpts, err := excerptsOf(x.host, c.Agent, c.Resource, c.FileID)
	if err != nil || excerpts == nil {
		return nil, err
	}
	known := map[string]bool{d.before.Digest(): true}
	for grew := true; grew; {
		grew = false
		for own := range x.rows.Newest() {
			if w := own.Write; own.Agent == c.Agent && own.State == Written && own.FileID == c.FileID && known[w.After] && !known[w.Before] {
				known[w.Before], grew = true, true
			}
		}
	}
	for _, e := range excerpts {
		s, err := e.source()
		if err != nil {
			return nil, err
		}
		if known[s.digest()] {
			sources = append(sources, s)
		}
	}
	if sources == nil {
		return nil, fmt.Errorf("%s has changed since it was released to %s", d.name, c.Agent)
	}
	return sources, nil
}
