package facade

import (
	"context"
	"iter"

	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/internal/glados"
)

// listActivity pages through approvals, then artifacts, then submissions. The cursor is the id of the page's first entry.
func (b *Broker) listActivity(_ context.Context, c *call) ([]byte, error) {
	var reply tools.Activity
	name, scope := c.agent.Name, c.backend.scope
	p := &activityPage{seeking: c.args.Cursor}
	fill(p, &reply.Approvals, b.approvals.Newest(), func(a approval) (string, tools.ApprovalEntry, bool) {
		return a.ID, tools.ApprovalEntry{
			ID: a.ID, Tool: a.Tool, BundleID: a.Args.BundleID, ExperimentID: a.Args.ExperimentID, Name: a.Args.Name, State: string(a.State), Note: a.Note,
		}, a.Agent == name && a.Scope == scope && b.now().Before(a.Expires)
	})
	fill(p, &reply.Artifacts, b.artifacts.Newest(), func(a handoff.Artifact) (string, tools.ArtifactEntry, bool) {
		return a.ID, tools.ArtifactEntry{ID: a.ID, ExperimentID: a.ExperimentID, Kind: glados.Kind(a.Kind), State: string(a.State)},
			a.Agent == name && a.Scope == scope
	})
	fill(p, &reply.Submissions, b.submissions.Newest(), func(s Submission) (string, tools.SubmissionEntry, bool) {
		return s.ID, tools.SubmissionEntry{
			ExperimentID: s.ID, BundleID: s.BundleID, Revision: s.Revision, Name: s.Name, RequestID: s.RequestID,
			Parameters: s.Parameters, Started: s.Started, Abandoned: s.Abandoned,
		}, s.Agent == name && s.Scope == scope && !s.Deleted
	})
	if p.seeking != "" {
		return nil, tools.ErrCursor
	}
	reply.NextCursor = p.next
	return tools.Encode(reply), nil
}

type activityPage struct {
	tools.Page
	seeking string // the cursor, until it is met
	next    string
}

// fill adds to list the caller's own rows that belong on this page.
func fill[Row, Entry any](p *activityPage, list *[]Entry, rows iter.Seq[Row], own func(Row) (id string, e Entry, ok bool)) {
	for row := range rows {
		if p.next != "" {
			return
		}
		id, entry, ok := own(row)
		if !ok || p.seeking != "" && p.seeking != id {
			continue
		}
		p.seeking = ""
		if !tools.Add(&p.Page, list, entry) {
			p.next = id
		}
	}
}
