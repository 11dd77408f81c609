package resources

import (
	"context"
	"errors"
	"sync"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/state"
)

// ChangeItem is the queue's word for a proposed change.
const ChangeItem facade.ItemKind = "change"

// ChangeState is the operator's decision on a change.
type ChangeState string

// The states.
const (
	Pending ChangeState = "pending"
	Written ChangeState = "written"
	Denied  ChangeState = "denied"
	Undone  ChangeState = "undone"
)

// Change is one proposal. Its row is changed only while no call can commit.
type Change struct {
	ID       string `json:"id"`
	Agent    string `json:"agent"`
	Resource string `json:"resource"`
	Version  string `json:"version"` // of the resource
	Action   string `json:"action"`
	FileID   string `json:"file_id,omitzero"`
	Name     string `json:"name,omitzero"`
	Edits    []edit `json:"edits,omitempty"`
	Reason   string `json:"reason"`
	Key      string `json:"key"` // with FileID and Name, the same for a repeat

	State ChangeState `json:"state"`
	Note  string      `json:"note,omitzero"`
	At    time.Time   `json:"at"` // when it came to that state
	// Write is set from just before the file is written.
	Write write `json:"write,omitzero"`

	// Title is set for the operator's lists.
	Title string `json:"-"`
}

func (c Change) ids() facade.IDs { return facade.IDs{Resource: c.Resource, Approval: c.ID} }

// Changes keeps the proposals, and what is needed to undo them. Its exported methods are the operator's.
type Changes struct {
	host     *facade.Host
	rows     state.Table[Change]
	drafter  *drafter
	writer   *writer
	findings sync.Map // by id, the last finding
}

// finding is what the last look at a pending change's file showed. Only the operator learns of it.
type finding struct {
	conflict error
	warnings []view.Warning
}

func openChanges(host *facade.Host, catalog *Catalog, files *files) (*Changes, error) {
	s := &Changes{host: host}
	s.drafter = &drafter{host: host, catalog: catalog, files: files, rows: &s.rows}
	s.writer = &writer{host: host, files: files, rows: &s.rows}
	if err := s.rows.Open(host.DB, "changes"); err != nil {
		return nil, err
	}
	return s, s.writer.open()
}

// resume settles the writes that a crash cut short, and forgets old changes.
func (s *Changes) resume() (err error) {
	for c := range s.rows.All() {
		switch {
		case c.Write.Unsettled:
			err = errors.Join(err, s.writer.settle(c))
		case c.State != Pending && s.host.Now().Sub(c.At) > keptFor:
			err = errors.Join(err, s.host.DB.Commit(s.rows.Delete(c.ID)))
		}
		if c, _ = s.rows.Get(c.ID); c.State == Pending {
			s.assessSoon(c)
		}
	}
	return err
}

// assessSoon looks at the change's file in the background, for the queue's sake.
func (s *Changes) assessSoon(c Change) {
	s.host.Changed()
	s.host.Go(func(ctx context.Context) { _, _, _ = s.assess(ctx, c) })
}

func (s *Changes) assess(ctx context.Context, c Change) (d draft, warnings []view.Warning, err error) {
	if d, err = s.drafter.draft(ctx, c); err == nil {
		warnings = s.drafter.callouts(d)
	}
	s.findings.Store(c.ID, finding{err, warnings})
	s.host.Changed()
	return d, warnings, err
}

func (s *Changes) title(c Change) string {
	title := c.Action + " " + s.drafter.files.title(s.drafter.catalog.title(c.Resource), c.FileID)
	if c.Name != "" {
		title += "/" + c.Name
	}
	return title
}

func (s *Changes) entries() (entries []facade.Entry) {
	for c := range s.rows.All() {
		if c.State != Pending {
			continue
		}
		item := facade.Item{ID: c.ID, Kind: ChangeItem, Agent: c.Agent, Title: s.title(c), Reason: c.Reason, At: c.At}
		stored, _ := s.findings.Load(c.ID)
		found, _ := stored.(finding)
		if item.Warnings = found.warnings; found.conflict != nil {
			item.Problem, item.Detail = "conflict", found.conflict.Error()
		}
		entries = append(entries, facade.Entry{
			Item: item, IDs: c.ids(),
			Prepare: func() (*facade.Request, error) { return s.request(c) },
			Deny:    func(note string) error { return s.deny(c.ID, note) },
		})
	}
	return entries
}

func (s *Changes) deny(id, note string) error {
	c, _ := s.rows.Get(id)
	if c.State != Pending {
		return facade.ErrGone
	}
	c.State, c.Note, c.At, c.Edits = Denied, note, s.host.Now(), nil
	s.findings.Delete(id)
	return s.host.DB.Commit(s.rows.Put(id, c))
}

func (s *Changes) revoke(match func(agent string) bool) (changes []state.Change) {
	for c := range s.rows.All() {
		if match(c.Agent) && (c.State == Pending || c.State == Denied) {
			changes = append(changes, s.rows.Delete(c.ID))
		}
	}
	return changes
}

// Recent returns the last n changes that were written, newest first. Some may have been undone.
func (s *Changes) Recent(n int) (changes []Change) {
	for c := range s.rows.Newest() {
		if len(changes) == n {
			break
		}
		if c.State == Written || c.State == Undone {
			c.Title = s.title(c)
			changes = append(changes, c)
		}
	}
	return changes
}

// report lists the agent's changes among its approvals.
func (s *Changes) report(agent string, pager *tools.Pager, reply *tools.Activity) {
	var ids []string
	for c := range s.rows.All() {
		if c.Agent == agent {
			ids = append(ids, c.ID)
		}
	}
	tools.Fill(pager, &reply.Approvals, ids, func(id string) (tools.ApprovalEntry, bool) {
		c, ok := s.rows.Get(id)
		e := tools.ApprovalEntry{ID: id, Tool: ProposeChange, Name: c.Name, State: string(c.State), Note: c.Note}
		switch c.State {
		case Written:
			e.State = "approved"
		case Undone:
			e.State, e.Note = string(Denied), "the operator undid it"
		}
		return e, ok
	})
}
