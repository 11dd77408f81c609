package sweeps

import (
	"slices"
	"strings"

	"glados-agent/facade/tools"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

// BundleList is list_bundles's reply.
type BundleList struct {
	Bundles    []BundleEntry `json:"bundles" low:"What the operator staged for agents."`
	NextCursor string        `json:"next_cursor,omitzero" low:"A position in this list."`
}

// BundleEntry is one staged program. One with very many parameters or values takes several entries.
type BundleEntry struct {
	ID            string             `json:"bundle_id" low:"Random."`
	Name          string             `json:"name" low:"The manifest's name, shown to the operator as what the agent is told."`
	Description   string             `json:"description,omitzero" low:"Shown to the operator at staging as what the agent is told, as are the next four."`
	Method        experiment.Method  `json:"method,omitzero" low:"The bundle's own."`
	Metric        string             `json:"metric,omitzero" low:"A name, and no value."`
	Goal          experiment.Goal    `json:"goal,omitzero" low:"The bundle's own."`
	Trials        int64              `json:"trials,omitzero" low:"The bundle's own budget."`
	Revision      int                `json:"revision" low:"Counts stagings; it is no digest."`
	Uploaded      bool               `json:"uploaded" low:"The effect of an agent's own call."`
	SourceChanged bool               `json:"source_changed" low:"One bit: the operator edited the source. Not where or how."`
	Parameters    []experiment.Offer `json:"parameters" low:"Names, types, ranges, defaults and values of the swept parameters, shown to the operator as what the agent is told. No constants, groups' values or template."`
}

// BundleRef is upload_bundle's reply.
type BundleRef struct {
	ID string `json:"bundle_id" low:"The caller's own argument."`
}

// ExperimentRef is the reply of the other tools that change an experiment.
type ExperimentRef struct {
	ID string `json:"experiment_id" low:"24 hex digits, chosen before any trial runs."`
}

// Submitted is submit_experiment's reply.
type Submitted struct {
	ID       string `json:"experiment_id" low:"24 hex digits, chosen before any trial runs."`
	Trials   int64  `json:"trials" low:"The most that it will run. Follows from the arguments and the bundle alone."`
	Replayed bool   `json:"replayed,omitzero" low:"The caller made this submission before."`
}

// ExperimentList is list_experiments's reply.
type ExperimentList struct {
	Experiments []Row  `json:"experiments" low:"Rows of queryExp, cut to the fields below."`
	NextCursor  string `json:"next_cursor,omitzero" low:"A position in this list."`
}

// Row is the allowlisted part of a queryExp row. A field that the server did not send soundly is left out.
type Row struct {
	ID        string         `json:"id" low:"24 hex digits, chosen before any trial runs."`
	Name      *string        `json:"name,omitzero" low:"Bounded text, written by the submitter and not by the program."`
	Tags      *[]string      `json:"tags,omitzero" low:"Bounded text, written by the submitter and not by the program."`
	Status    *glados.Status `json:"status,omitzero" low:"CREATED, RUNNING, COMPLETED, CANCELLED or ARCHIVED. A run that has ended is COMPLETED however its trials fared, and the engine shows that only at its next checkpoint."`
	StartedOn *int64         `json:"started_on,omitzero" low:"Unix milliseconds, fixed before any trial runs."`
	Current   *int64         `json:"current_permutation,omitzero" low:"Trials ended, passed or not: on the engine, as of its last checkpoint. For a completed run, the total."`
	Total     *int64         `json:"total_permutations,omitzero" low:"Follows from the parameters alone."`
}

// project drops from a row what the agent may not see, and invents nothing (I-3).
func project(e glados.Experiment) Row {
	if e.Status == glados.Failed {
		e.Status = glados.Completed
	}
	if e.Status == glados.Completed || e.Status == glados.Archived {
		// GLADOS stops at a failed first trial, so how far a run got would tell that it failed.
		e.Current = e.Total
		if slices.Contains(e.Dropped, "total_permutations") {
			e.Dropped = append(slices.Clone(e.Dropped), "current_permutation")
		}
	}
	row := Row{
		ID: e.ID, Name: sent(e, "name", e.Name), Tags: sent(e, "tags", e.Tags), Status: sent(e, "status", e.Status),
		StartedOn: sent(e, "started_on", e.StartedOn), Current: sent(e, "current_permutation", e.Current), Total: sent(e, "total_permutations", e.Total),
	}
	// A row must fit a page whatever the web app let its user type.
	const maxText = tools.MaxEntry / 8 // JSON's escapes can take six bytes for one
	if len(e.Name) > maxText {
		row.Name = nil
	}
	if len(e.Name)+len(strings.Join(e.Tags, ",")) > maxText && len(tools.Encode(row)) >= tools.MaxEntry {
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
