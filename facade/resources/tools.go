package resources

import (
	"context"

	"glados-agent/facade"
	"glados-agent/facade/tools"
	"glados-agent/facade/work"
)

// The tools' names.
const (
	ListResources   = "list_resources"
	InspectResource = "inspect_resource"
	StartJob        = "start_job"
	GetJob          = "get_job"
	CancelJob       = "cancel_job"
	ProposeChange   = "propose_change"
)

// Instructions implements facade.Module.
func (*Module) Instructions() string {
	return `
To see or fix a program, call inspect_resource with its bundle_id for the listing, then for a file; read each with read_artifact;
then propose_change. list_resources has the other folders, commands and services that you may use.`
}

// Tools implements facade.Module.
func (m *Module) Tools() []facade.Handler {
	return []facade.Handler{
		facade.Read(tools.Tool{
			Name: ListResources, Title: "List resources",
			Description: "List the folders, commands, systemd units and Compose projects that the operator has named, and each staged bundle's files.",
		}, m.Catalog.page),
		facade.Handle(tools.Tool{
			Name: InspectResource, Title: "Inspect a resource", Idempotent: true,
			Description: "Ask the operator for a folder's listing or one of its files, or for a unit's or a project's status or recent logs. " +
				"You get only an id; the content is held for review. Then call read_artifact. A listing has the file_id of each file and folder.",
		}, inTurn(m.inspector.plan)),
		facade.Handle(tools.Tool{
			Name: StartJob, Title: "Start a job", Destructive: true,
			Description: "Run a command, or take one of a unit's or a project's actions. Its output, with the exit code, is held for review: " +
				"call read_artifact with wait_seconds. A resource takes one job at a time. The same request_id returns the first job.",
		}, inTurn(m.starter.plan)),
		facade.Read(tools.Tool{
			Name: GetJob, Title: "Get a job",
			Description: "Get a job's status. With wait_seconds it first waits for the job to end. COMPLETED does not say that it succeeded; its output does.",
		}, m.Jobs.show),
		facade.Handle(tools.Tool{
			Name: CancelJob, Title: "Cancel a job", Destructive: true, Idempotent: true,
			Description: "Stop one of your jobs. What systemd or Docker has already been asked to do is not taken back.",
		}, m.Jobs.planCancel),
		facade.Handle(tools.Tool{
			Name: ProposeChange, Title: "Propose a change", Idempotent: true,
			Description: "Propose an edit, a new file or a deletion. The operator sees a diff and decides; list_activity then shows the approval as approved, " +
				"which means written, or denied. Do not repeat the call. A changed bundle is restaged too: upload it again before you submit.",
		}, inTurn(m.proposer.plan)),
	}
}

// planner says what a call would do.
type planner[A, R any] = func(context.Context, *facade.Call, *A) (facade.Plan[R], error)

// inTurn takes one agent's calls of a tool one at a time, so that a duplicate finds the first.
func inTurn[A, R any](plan planner[A, R]) planner[A, R] {
	var turns work.KeyedMutex
	return func(ctx context.Context, c *facade.Call, args *A) (facade.Plan[R], error) {
		unlock, err := turns.Lock(ctx, c.Agent)
		if err != nil {
			return facade.Plan[R]{}, err
		}
		c.Defer(unlock)
		return plan(ctx, c, args)
	}
}

// ResourceList is list_resources's reply.
type ResourceList struct {
	Resources  []ResourceEntry `json:"resources" low:"The operator's policy, and what they have staged."`
	NextCursor string          `json:"next_cursor,omitzero" low:"A position in this list."`
}

// ResourceEntry is what an agent is told of a resource: never its path, command line, unit or project.
type ResourceEntry struct {
	ID          string           `json:"resource_id" low:"The name that the operator gave it, or a bundle_id."`
	Kind        string           `json:"kind" low:"One of folder, command, unit and compose."`
	Description string           `json:"description" low:"Written by the operator for agents, or the name that list_bundles shows."`
	Actions     []string         `json:"actions" low:"What the policy lets start_job or propose_change ask for."`
	Parameters  []ParameterEntry `json:"parameters" low:"Declared by the operator for agents: each has a name, and values or a type, min and max."`
}

// ParameterEntry is one parameter of a command.
type ParameterEntry struct {
	Name   string   `json:"name" low:"The operator's policy."`
	Values []string `json:"values,omitempty" low:"The operator's policy."`
	Type   string   `json:"type,omitzero" low:"The operator's policy: a range is integer or float."`
	Min    string   `json:"min,omitzero" low:"The operator's policy."`
	Max    string   `json:"max,omitzero" low:"The operator's policy."`
}

// JobRef is start_job's reply.
type JobRef struct {
	ID         string `json:"job_id" low:"Random."`
	ArtifactID string `json:"artifact_id" low:"Random; it owes nothing to the output."`
}

// JobStatus is the reply of get_job and cancel_job.
type JobStatus struct {
	ID     string `json:"job_id" low:"The caller's own argument."`
	Status Status `json:"status" low:"RUNNING, then COMPLETED at one of the fixed moments, whatever came of it. CANCELLED is the caller's or the operator's act; UNKNOWN, that the broker stopped meanwhile."`
}

// ChangeRef is propose_change's reply.
type ChangeRef struct {
	ID string `json:"approval_id" low:"Random. It is given whether or not the change can be made."`
}
