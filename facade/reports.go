package facade

import (
	"context"

	"github.com/go-json-experiment/json"

	"glados-agent/facade/tools"
	"glados-agent/handoff"
)

var (
	getAccess = tools.Tool{
		Name: tools.GetAccess, Title: "Show access",
		Description: "Show whether the operator is logged in to a server, the policy preset, the budgets left, what the server supports, and the nodes: other machines, which any tool reaches with node.",
	}
	listActivity = tools.Tool{
		Name: tools.ListActivity, Title: "List my activity",
		Description: "List your own submissions with their parameters, your artifacts and your approvals, newest first. Use it to resume work.",
	}
)

// reports serves the two tools that tell an agent where it stands, across all modules.
type reports struct {
	*core
	agents    *Agents
	rules     *Rules
	approvals *approvals
	artifacts *handoff.Store
}

func (r *reports) access(ctx context.Context, c *Call, _ *tools.NoArgs) (tools.Access, error) {
	p := r.rules.Policy()
	access := tools.Access{
		Agent: c.Agent, Paired: r.agents.named(c.Agent).paired(), Degraded: r.log.Health() != nil || r.integrity.damaged(),
		Preset: string(p.Preset), Pairing: string(p.Pairing), Nodes: r.nodesFor(c.Agent),
		Budgets: tools.Budgets{CallsPerSecond: p.Limits.CallsPerSecond, HeldArtifacts: p.Limits.HeldArtifacts, Unreviewed: r.approvals.unreviewedLeft()},
	}
	for range r.artifacts.Held() {
		access.Budgets.HeldArtifacts = max(access.Budgets.HeldArtifacts-1, 0)
	}
	for _, capability := range r.agents.granted(c.Agent) {
		access.Granted = append(access.Granted, string(capability))
	}
	for m := range implementing[Reporter](r.modules) {
		m.ReportAccess(ctx, c, &access)
	}
	return access, nil
}

// activity pages through approvals, then artifacts, then what the modules add.
func (r *reports) activity(_ context.Context, c *Call, args *tools.PageArgs) (reply tools.Activity, err error) {
	inUse := map[string]bool{"": true}
	for m := range implementing[Reporter](r.modules) {
		inUse[m.Scope()] = true
	}
	var approvals []string
	for a := range r.approvals.table.All() {
		if a.Agent == c.Agent && inUse[a.Scope] {
			approvals = append(approvals, a.ID)
		}
	}
	pager := tools.NewPager(args.Cursor)
	tools.Fill(pager, &reply.Approvals, approvals, func(id string) (entry tools.ApprovalEntry, shown bool) {
		a, _ := r.approvals.table.Get(id)
		_ = json.Unmarshal(a.Args, &entry) // for the arguments that the entry repeats
		entry.ID, entry.Tool, entry.State, entry.Note = id, a.Tool, string(a.State), a.Note
		return entry, !r.approvals.expired(a)
	})
	tools.Fill(pager, &reply.Artifacts, r.artifacts.IDsOf(c.Agent), func(id string) (tools.ArtifactEntry, bool) {
		a, ok := r.artifacts.Get(id)
		_, ids := r.label(a)
		return tools.ArtifactEntry{ID: id, ExperimentID: ids.Experiment, ResourceID: ids.Resource, JobID: ids.Job, Kind: string(a.Kind), State: string(a.State)}, ok && inUse[a.Scope]
	})
	for m := range implementing[Reporter](r.modules) {
		m.ReportActivity(c, pager, &reply)
	}
	reply.NextCursor, err = pager.Next()
	return reply, err
}
