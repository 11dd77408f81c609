package tools

import (
	"github.com/go-json-experiment/json"

	"glados-agent/internal/experiment"
)

// Output is HIGH, held for the operator, unless each field has a written
// argument for being LOW. That argument is the field's low tag. A test refuses
// a field without one, and the tool reference prints them.

// Encode gives the JSON of a reply or of Args.
func Encode[T any](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // these types always encode; the gate recovers from a panic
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
	Nodes    []string `json:"nodes" low:"The operator's names for the other machines that node can name; never an address."`
	Budgets  Budgets  `json:"budgets" low:"Limits less counts of agents' own requests. The space left for artifacts is withheld: it would show their sizes."`
}

// Budgets is what is left of each limit.
type Budgets struct {
	CallsPerSecond      int64  `json:"calls_per_second" low:"A limit."`
	TrialsPerExperiment int64  `json:"trials_per_experiment" low:"A limit."`
	TrialsToday         int64  `json:"trials_left_today" low:"A limit less the trial counts, which get_experiment shows."`
	ServerCalls         *int64 `json:"server_calls_left_this_hour,omitzero" low:"A limit less a count of requests. The embedded engine has none."`
	RunningExperiments  int64  `json:"running_experiments_left" low:"A limit less a count that list_experiments shows."`
	Unreviewed          int64  `json:"unreviewed_experiments_left" low:"A limit less a count of starts since the operator's last release."`
	HeldArtifacts       int64  `json:"held_artifacts_left" low:"A limit less a count of requests."`
}

// ArtifactRef is request_artifact's reply.
type ArtifactRef struct {
	ID    string `json:"artifact_id" low:"Random; it owes nothing to the content."`
	State string `json:"state" low:"Always held, whatever the content or its size, and whether or not there will be any."`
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
	ExperimentID string                `json:"experiment_id" low:"An earlier reply to the caller."`
	BundleID     string                `json:"bundle_id" low:"The caller's own argument."`
	Revision     int                   `json:"revision" low:"As list_bundles showed it."`
	Name         string                `json:"name" low:"The caller's own argument, or the name that list_experiments has shown since."`
	RequestID    string                `json:"request_id,omitzero" low:"The caller's own argument."`
	Parameters   []experiment.Override `json:"parameters" low:"The caller's own argument."`
	Started      bool                  `json:"started" low:"The effect of the caller's own call."`
	Abandoned    bool                  `json:"abandoned,omitzero" low:"The operator's decision to give up on it."`
}

// ArtifactEntry is one artifact that the caller requested.
type ArtifactEntry struct {
	ID           string `json:"artifact_id" low:"An earlier reply to the caller."`
	ExperimentID string `json:"experiment_id,omitzero" low:"The caller's own argument."`
	ResourceID   string `json:"resource_id,omitzero" low:"The caller's own argument."`
	JobID        string `json:"job_id,omitzero" low:"An earlier reply to the caller."`
	Kind         string `json:"kind" low:"The caller's own argument, or output for a job's."`
	State        string `json:"state" low:"The operator's decision."`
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
