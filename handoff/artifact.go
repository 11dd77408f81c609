// Package handoff keeps artifacts sealed, and hands an agent only the views
// that the operator has confirmed.
package handoff

import (
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/handoff/view"
)

// State is the operator's decision on an artifact.
type State string

// The states. An artifact whose releases were all revoked is Denied.
const (
	Held     State = "held"
	Released State = "released"
	Denied   State = "denied"
	// Kept is an artifact that the operator fetched for themselves.
	Kept State = "kept"
)

// Origin says where an artifact came from. Only its module knows what the strings mean.
type Origin struct {
	Module string `json:"module"`
	Scope  string `json:"scope"`         // the server and account, if any
	ID     string `json:"experiment_id"` // of what made it, which need not be an experiment
	// Series groups the origins whose outputs are compared with each other. It may be empty.
	Series string    `json:"bundle_id"`
	Kind   view.Kind `json:"kind"`
	// Partial tells apart the copies that the operator took before the output was final. An agent's has none.
	Partial string `json:"partial,omitzero"`
}

// Output names an artifact's bytes. All artifacts of one Output share one sealed file.
type Output struct {
	module, scope, id, partial string
	kind                       view.Kind
}

// Output leaves out the series, which says nothing of the bytes.
func (o Origin) Output() Output { return Output{o.Module, o.Scope, o.ID, o.Partial, o.Kind} }

// Artifact is one output, fetched for one agent.
type Artifact struct {
	ID    string `json:"id"`
	Agent string `json:"agent"` // empty for the operator's own
	Origin
	Reason    string    `json:"reason"` // the agent's words
	Requested time.Time `json:"requested"`
	Columns   []string  `json:"columns"` // the results' parameter columns, if known
	Trials    int64     `json:"trials"`  // 0 if not known

	// Content is the sealed file's id. It is empty until the whole artifact has arrived, and after a denial.
	Content   string     `json:"content"`
	Facts     view.Facts `json:"facts"`
	Inspected bool       `json:"inspected"`        // until then Facts holds only the size
	Missing   string     `json:"missing,omitzero"` // why it did not arrive, for the operator
	// If its module filled in what was left out, Filled says what, and Original is the sealed file of the bytes that came.
	Filled   string `json:"filled,omitzero"`
	Original string `json:"original,omitzero"`

	State    State     `json:"state"`
	Note     string    `json:"note"`
	Releases []Release `json:"releases"` // oldest first; never removed, so cursors stay good
}

// UnmarshalJSONFrom gives the first module to a row that names none, as the first release wrote them.
func (a *Artifact) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type row Artifact
	a.Module = "sweeps"
	return json.UnmarshalDecode(decoder, (*row)(a))
}

// Reviewable reports whether the artifact has arrived and been inspected, or is known to be missing.
func (a Artifact) Reviewable() bool { return a.Inspected || a.Missing != "" }

// deny refuses a held artifact, and lets go of its content.
func (a *Artifact) deny(note string) {
	a.State, a.Note = Denied, note
	a.Content, a.Facts, a.Inspected, a.Missing = "", view.Facts{}, false, ""
	a.Filled, a.Original = "", ""
}

// Release is one view of an artifact, sealed apart as the exact bytes that the operator confirmed.
type Release struct {
	ID      string    `json:"id"` // also the sealed file's
	Spec    view.Spec `json:"spec"`
	View    string    `json:"view"` // what the agent is told of Spec
	Bytes   int64     `json:"bytes"`
	Time    time.Time `json:"time"`
	Revoked bool      `json:"revoked"`
}

// LiveBefore returns the index of the newest unrevoked release below end, or -1.
func (a Artifact) LiveBefore(end int) int {
	for end--; end >= 0 && a.Releases[end].Revoked; {
		end--
	}
	return end
}

// Latest is the newest unrevoked release.
func (a Artifact) Latest() (Release, bool) {
	if i := a.LiveBefore(len(a.Releases)); i >= 0 {
		return a.Releases[i], true
	}
	return Release{}, false
}

// Live yields the unrevoked releases, newest first.
func (a Artifact) Live() iter.Seq[Release] {
	return func(yield func(Release) bool) {
		for _, r := range slices.Backward(a.Releases) {
			if !r.Revoked && !yield(r) {
				return
			}
		}
	}
}

// files lists the sealed files that the artifact needs.
func (a Artifact) files() []string {
	var ids []string
	if a.Content != "" {
		ids = append(ids, a.Content)
	}
	if a.Original != "" {
		ids = append(ids, a.Original)
	}
	for r := range a.Live() {
		ids = append(ids, r.ID)
	}
	return ids
}
