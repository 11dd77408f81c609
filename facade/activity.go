package facade

import (
	"context"
	"slices"

	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
)

// listActivity pages through approvals, then artifacts, then submissions. The cursor is the id of the page's first entry.
func (b *Broker) listActivity(_ context.Context, c *call) ([]byte, error) {
	var reply tools.Activity
	name, scope := c.agent.Name, c.backend.scope
	var approvals []string
	for a := range b.approvals.All() {
		if a.Agent == name && a.Scope == scope {
			approvals = append(approvals, a.ID)
		}
	}
	p := &activityPage{seeking: c.args.Cursor}
	fill(p, &reply.Approvals, approvals, func(id string) (tools.ApprovalEntry, bool) {
		a, _ := b.approvals.Get(id)
		return tools.ApprovalEntry{
			ID: id, Tool: a.Tool, BundleID: a.Args.BundleID, ExperimentID: a.Args.ExperimentID, Name: a.Args.Name, State: string(a.State), Note: a.Note,
		}, b.current(a)
	})
	fill(p, &reply.Artifacts, b.artifacts.IDsOf(name), func(id string) (tools.ArtifactEntry, bool) {
		a, _ := b.artifacts.Get(id)
		return tools.ArtifactEntry{ID: id, ExperimentID: a.ExperimentID, Kind: glados.Kind(a.Kind), State: string(a.State)}, a.Scope == scope
	})
	fill(p, &reply.Submissions, b.live.submittedBy(submitter{scope, name}), func(id string) (tools.SubmissionEntry, bool) {
		s, ok := b.submission(scope, id)
		return tools.SubmissionEntry{
			ExperimentID: id, BundleID: s.BundleID, Revision: s.Revision, Name: s.Name, RequestID: s.RequestID,
			Parameters: s.Parameters, Started: s.Started, Abandoned: s.Abandoned,
		}, ok && !s.Deleted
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

// fill adds to list, newest first, those of ids that belong on this page and that entry still shows.
func fill[Entry any](p *activityPage, list *[]Entry, ids []string, entry func(id string) (e Entry, shown bool)) {
	if p.seeking != "" {
		if ids = ids[:slices.Index(ids, p.seeking)+1]; len(ids) > 0 {
			p.seeking = ""
		}
	}
	for i := len(ids) - 1; i >= 0 && p.next == ""; i-- {
		if e, shown := entry(ids[i]); shown && !tools.Add(&p.Page, list, e) {
			p.next = ids[i]
		}
	}
}
