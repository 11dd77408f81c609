package tools

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/glados"
	"glados-agent/internal/manifest"
)

// Output is HIGH, held for the operator, unless each field has a written
// argument for being LOW. That argument is the field's low tag. A test refuses
// a field without one, and the tool reference prints them.

// Encode gives the JSON of a reply or of Args.
func Encode[T any](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // these types always encode; the broker contains a panic
	}
	return data
}

// Access is get_access's reply.
type Access struct {
	Agent    string   `json:"agent" low:"The caller's own name."`
	Paired   bool     `json:"paired" low:"The caller's own standing."`
	LoggedIn bool     `json:"logged_in" low:"One bit of the operator's setup; it names no account. Logged out, the embedded engine serves."`
	Server   string   `json:"server" low:"One of embedded, stock and glados-agent; never an address."`
	Supports []string `json:"supports" low:"Which of update, cancel, delete and remote_audit the server has; fixed by its kind."`
	Degraded bool     `json:"degraded" low:"Whether mutations are refused now, which any mutation would show."`
	Preset   string   `json:"preset" low:"The operator's policy, which binds the caller."`
	Pairing  string   `json:"pairing" low:"The operator's policy, which binds the caller."`
	Granted  []string `json:"granted" low:"The capabilities that the operator has granted the caller."`
	Budgets  Budgets  `json:"budgets" low:"Limits less counts of agents' own requests. The space left for artifacts is withheld: it would show their sizes."`
}

// Budgets is what is left of each limit.
type Budgets struct {
	CallsPerSecond      int64  `json:"calls_per_second" low:"A limit."`
	TrialsPerExperiment int64  `json:"trials_per_experiment" low:"A limit."`
	TrialsToday         int64  `json:"trials_left_today" low:"A limit less the trial counts, which get_experiment shows."`
	ServerCalls         *int64 `json:"server_calls_left_this_hour,omitzero" low:"A limit less a count of requests. The embedded engine has none."`
	RunningExperiments  int64  `json:"running_experiments_left" low:"A limit less a count that list_experiments shows."`
	HeldArtifacts       int64  `json:"held_artifacts_left" low:"A limit less a count of requests."`
}

// Bundles is list_bundles's reply.
type Bundles struct {
	Bundles    []Bundle `json:"bundles" low:"What the operator staged for agents."`
	NextCursor string   `json:"next_cursor,omitzero" low:"A position in this list."`
}

// Bundle is one staged program. One with very many parameters or values takes several entries.
type Bundle struct {
	ID            string           `json:"bundle_id" low:"Random."`
	Name          string           `json:"name" low:"The manifest's name, shown to the operator as what the agent is told."`
	Revision      int              `json:"revision" low:"Counts stagings; it is no digest."`
	Uploaded      bool             `json:"uploaded" low:"The effect of an agent's own call."`
	SourceChanged bool             `json:"source_changed" low:"One bit: the operator edited the source. Not where or how."`
	Parameters    []manifest.Offer `json:"parameters" low:"Names, types, ranges, defaults and values of the swept parameters, shown to the operator as what the agent is told. No constants, groups' values or template."`
}

// BundleRef is upload_bundle's reply.
type BundleRef struct {
	ID string `json:"bundle_id" low:"The caller's own argument."`
}

// ExperimentRef is the reply of the tools that change an experiment.
type ExperimentRef struct {
	ID string `json:"experiment_id" low:"24 hex digits, chosen before any trial runs."`
}

// Experiments is list_experiments's reply.
type Experiments struct {
	Experiments []Experiment `json:"experiments" low:"Rows of queryExp, cut to the fields below."`
	NextCursor  string       `json:"next_cursor,omitzero" low:"A position in this list."`
}

// Experiment is the allowlisted part of a queryExp row. A field that the server did not send soundly is left out.
type Experiment struct {
	ID        string         `json:"id" low:"24 hex digits, chosen before any trial runs."`
	Name      *string        `json:"name,omitzero" low:"Bounded text, written by the submitter and not by the program."`
	Tags      *[]string      `json:"tags,omitzero" low:"Bounded text, written by the submitter and not by the program."`
	Status    *glados.Status `json:"status,omitzero" low:"CREATED, RUNNING, COMPLETED, FAILED, CANCELLED or ARCHIVED. Failure is a narrow channel that the threat model accepts."`
	StartedOn *int64         `json:"started_on,omitzero" low:"Unix milliseconds, fixed before any trial runs."`
	Current   *int64         `json:"current_permutation,omitzero" low:"Trials ended, passed or not. Progress is a narrow channel that the threat model accepts."`
	Total     *int64         `json:"total_permutations,omitzero" low:"Follows from the parameters alone."`
}

// Project drops from a row what the agent may not see, and invents nothing (I-3).
func Project(e glados.Experiment) Experiment {
	row := Experiment{
		ID: e.ID, Name: sent(e, "name", e.Name), Tags: sent(e, "tags", e.Tags), Status: sent(e, "status", e.Status),
		StartedOn: sent(e, "started_on", e.StartedOn), Current: sent(e, "current_permutation", e.Current), Total: sent(e, "total_permutations", e.Total),
	}
	// A row must fit a page whatever the web app let its user type.
	const maxText = MaxEntry / 8 // JSON's escapes can take six bytes for one
	if len(e.Name) > maxText {
		row.Name = nil
	}
	if len(e.Name)+len(strings.Join(e.Tags, ",")) > maxText && len(Encode(row)) >= MaxEntry {
		row.Tags = nil
	}
	return row
}

func sent[T any](e glados.Experiment, field string, value T) *T {
	if slices.Contains(e.Dropped, field) {
		return nil
	}
	return &value
}

// ArtifactRef is request_artifact's reply.
type ArtifactRef struct {
	ID    string `json:"artifact_id" low:"Random; it owes nothing to the content."`
	State string `json:"state" low:"Always held, whatever the content or its size."`
}

// ArtifactPage is read_artifact's reply.
type ArtifactPage struct {
	ID            string  `json:"artifact_id" low:"The caller's own argument."`
	State         string  `json:"state" low:"The operator's decision: held, released or denied."`
	Note          string  `json:"note,omitzero" low:"Typed by the operator for this agent."`
	View          string  `json:"view,omitzero" low:"Only after a release: which part the operator chose."`
	Content       *string `json:"content,omitzero" low:"Only after a release: the bytes that the operator confirmed."`
	NextCursor    string  `json:"next_cursor,omitzero" low:"A position in released content."`
	EarlierCursor string  `json:"earlier_view_cursor,omitzero" low:"The start of a view of this artifact that was released before this one."`
}

// Activity is list_activity's reply.
type Activity struct {
	Approvals   []ApprovalEntry   `json:"approvals" low:"The caller's own requests."`
	Artifacts   []ArtifactEntry   `json:"artifacts" low:"The caller's own requests."`
	Submissions []SubmissionEntry `json:"submissions" low:"The caller's own requests."`
	NextCursor  string            `json:"next_cursor,omitzero" low:"A position in these lists."`
}

// SubmissionEntry is one experiment that the caller submitted.
type SubmissionEntry struct {
	ExperimentID string              `json:"experiment_id" low:"An earlier reply to the caller."`
	BundleID     string              `json:"bundle_id" low:"The caller's own argument."`
	Revision     int                 `json:"revision" low:"As list_bundles showed it."`
	Name         string              `json:"name" low:"The caller's own argument."`
	RequestID    string              `json:"request_id,omitzero" low:"The caller's own argument."`
	Parameters   []manifest.Override `json:"parameters" low:"The caller's own argument."`
	Started      bool                `json:"started" low:"The effect of the caller's own call."`
	Abandoned    bool                `json:"abandoned,omitzero" low:"The operator's decision to give up on it."`
}

// ArtifactEntry is one artifact that the caller requested.
type ArtifactEntry struct {
	ID           string      `json:"artifact_id" low:"An earlier reply to the caller."`
	ExperimentID string      `json:"experiment_id" low:"The caller's own argument."`
	Kind         glados.Kind `json:"kind" low:"The caller's own argument."`
	State        string      `json:"state" low:"The operator's decision."`
}

// ApprovalEntry is one call that needed approval.
type ApprovalEntry struct {
	ID           string `json:"approval_id" low:"Random."`
	Tool         string `json:"tool" low:"The caller's own call."`
	BundleID     string `json:"bundle_id,omitzero" low:"The caller's own argument."`
	ExperimentID string `json:"experiment_id,omitzero" low:"The caller's own argument."`
	Name         string `json:"name,omitzero" low:"The caller's own argument."`
	State        string `json:"state" low:"The operator's decision: pending, approved, denied or used."`
	Note         string `json:"note,omitzero" low:"Typed by the operator for this agent."`
}
