package resources

import (
	"context"
	"fmt"
	"path"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/state"
)

var (
	errNoChanges   = tools.Fail(tools.Denied, "this resource takes no changes; see its actions in list_resources")
	errEditArgs    = tools.Fail(tools.InvalidArgument, "an edit takes file_id and edits, each with an old that is not empty and a new that differs, and no name")
	errCreateArgs  = tools.Fail(tools.InvalidArgument, "create takes name and at most one edit, with the content as new and no old")
	errDeleteArgs  = tools.Fail(tools.InvalidArgument, "delete takes file_id, and neither name nor edits")
	errLeftOutName = tools.Fail(tools.InvalidArgument, "name is of a kind that is always left out, such as a key's or .env; choose another")
	errManyChanges = tools.Fail(tools.OverBudget, "too many changes already wait for the operator; wait for them to be answered")
)

const (
	// These keep a flood from burying the queue.
	maxPendingPerAgent = 10
	maxPending         = 30
	// repeatWindow is how long a repeat of a change that was written is taken for the same one.
	repeatWindow = time.Hour
)

// proposer serves propose_change. It never looks at a folder.
type proposer struct {
	host    *facade.Host
	catalog *Catalog
	changes *Changes
}

func (s *proposer) plan(_ context.Context, c *facade.Call, args *changeArgs) (p facade.Plan[ChangeRef], err error) {
	r, ok := s.catalog.find(args.ResourceID)
	if !ok {
		return p, errNoResource
	}
	c.IDs.Resource = r.ID
	if !r.Changes {
		return p, errNoChanges
	}
	if err := args.check(); err != nil {
		return p, err
	}
	if args.FileID != "" && !s.changes.drafter.files.ids(r).Valid(args.FileID) {
		return p, errNoFileID
	}
	change, err := s.newChange(c.Agent, r, args)
	if err != nil {
		return p, err
	}
	if first, found := s.earlier(change); found {
		c.IDs = first.ids()
		return facade.Replay(ChangeRef{first.ID}), nil
	}
	c.IDs = change.ids()
	p.Begin = func() ([]state.Change, error) {
		if _, err := s.catalog.current(r.ID, change.Version); err != nil {
			return nil, err
		}
		return []state.Change{s.changes.rows.Put(change.ID, change)}, s.checkRoom(c.Agent)
	}
	p.Act = func() (ChangeRef, error) {
		s.changes.assessSoon(change)
		return ChangeRef{change.ID}, nil
	}
	return p, nil
}

func (a *changeArgs) check() error {
	switch a.Action {
	case actionEdit:
		for _, e := range a.Edits {
			if e.Old == "" || e.Old == *e.New {
				return errEditArgs
			}
		}
		if a.FileID == "" || a.Name != "" || len(a.Edits) == 0 {
			return errEditArgs
		}
	case actionCreate:
		if a.Name == "" || len(a.Edits) > 1 || len(a.Edits) == 1 && a.Edits[0].Old != "" {
			return errCreateArgs
		}
		// A name such as pyvenv.cfg would have its whole folder left out.
		marks := func(marker string) bool { return path.Base(marker) == a.Name }
		if (bundle.Rules{}).Exclusion(a.Name, true, marks) != "" {
			return errLeftOutName
		}
	case actionDelete:
		if a.FileID == "" || a.Name != "" || len(a.Edits) > 0 {
			return errDeleteArgs
		}
	}
	return nil
}

// newChange holds each edit against the bytes that were released to the agent, and against nothing else.
func (s *proposer) newChange(agent string, r Resource, args *changeArgs) (Change, error) {
	change := Change{
		ID: state.NewID("apr"), Agent: agent, Resource: r.ID, Version: r.version(), Action: args.Action,
		FileID: args.FileID, Name: args.Name, Reason: args.Reason, State: Pending, At: s.host.Now(),
	}
	excerpts, err := excerptsOf(s.host, agent, r.ID, args.FileID)
	if err != nil {
		return change, err
	}
	for i, given := range args.Edits {
		e, released := edit{given.Old, *given.New}, true
		if args.Action == actionEdit {
			e, released = e.asReleased(excerpts)
		}
		if !released {
			return change, tools.Fail(tools.InvalidArgument,
				fmt.Sprintf("the old of edit %d is not in what was released to you of this file; inspect the file, and copy the text exactly", i+1))
		}
		change.Edits = append(change.Edits, e)
	}
	var newest string
	if len(excerpts) > 0 {
		newest = excerpts[0].ID
	}
	change.Key = facade.Digest(change.Version, change.Action, string(tools.Encode(change.Edits)), newest)
	return change, nil
}

// earlier finds the same change, if it waits, or was written lately and is the agent's last of that resource.
func (s *proposer) earlier(change Change) (Change, bool) {
	last := true
	for other := range s.changes.rows.Newest() {
		if other.Agent != change.Agent || other.Resource != change.Resource {
			continue
		}
		fresh := other.State == Pending || last && other.State == Written && s.host.Now().Sub(other.At) < repeatWindow
		if fresh && other.Key == change.Key && other.FileID == change.FileID && other.Name == change.Name {
			return other, true
		}
		last = false
	}
	return Change{}, false
}

func (s *proposer) checkRoom(agent string) error {
	var all, mine int
	for other := range s.changes.rows.All() {
		if other.State == Pending {
			if all++; other.Agent == agent {
				mine++
			}
		}
	}
	if all >= maxPending || mine >= maxPendingPerAgent {
		return errManyChanges
	}
	return nil
}
