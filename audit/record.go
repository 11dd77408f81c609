// Package audit keeps the local log of everything that agents and the operator do.
//
// The log is JSON Lines. Each line ends with an HMAC over the previous line's
// MAC and its own bytes, so no record can be changed, dropped or moved unseen.
// A second file, the head, names the last durable record, so that truncation
// shows too. Damage is never repaired out of sight: the log records it and goes
// on after it, and Verify reports it from then on.
package audit

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
)

// The files of a log, inside the home.
const (
	FileName     = "glados_audit.log"
	HeadFileName = "glados_audit.head"
)

// The actions that the log records by itself. Such records name no agent.
const (
	ActionDegraded = "degraded_mode" // an outage, from the record's Since to its Time
	ActionTampered = "log_tampered"  // the files were changed from outside
)

// maxField bounds each text of a record, in bytes. Longer ones are cut.
const maxField = 512

// Result is how an action ended.
type Result string

// An intent is Pending; its outcome is one of the others.
const (
	Pending Result = "pending"
	Success Result = "success"
	Failure Result = "failure"
)

// Record is one line of the log. The log fills in Seq, Time, Generation,
// Follows and MAC, and EventID if it is empty.
type Record struct {
	Seq      uint64    `json:"seq"`
	Time     time.Time `json:"datetime"`
	EventID  string    `json:"event_id"`
	Agent    string    `json:"agent_id"`
	Action   string    `json:"action_taken"`
	Approved bool      `json:"user_approval"`
	Result   Result    `json:"result"`
	Error    string    `json:"error"`

	BundleID     string `json:"bundle_id,omitzero"`
	ExperimentID string `json:"experiment_id,omitzero"`
	ArtifactID   string `json:"artifact_id,omitzero"`
	ApprovalID   string `json:"approval_id,omitzero"`
	ResourceID   string `json:"resource_id,omitzero"`
	JobID        string `json:"job_id,omitzero"`

	Detail       string    `json:"detail,omitzero"`        // short fixed text, never content
	Count        int       `json:"count,omitzero"`         // how many events this record stands for
	ReviewMillis int64     `json:"review_ms,omitzero"`     // how long a release was reviewed
	ShownPercent int       `json:"shown_percent,omitzero"` // how much of a release was on screen
	Since        time.Time `json:"since,omitzero"`         // when an outage began
	Generation   uint64    `json:"state,omitzero"`         // the state database's generation

	// Follows marks a report of tampering. It repeats the previous record's
	// MAC, so that the report can be checked even if that record is gone.
	Follows string `json:"follows,omitzero"`
	MAC     string `json:"mac,omitzero"`
}

// NewEventID returns an id for an intent and its outcome to share.
func NewEventID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

// Remarks describes what a record holds beyond its time, agent, action and result.
// The texts are as they were recorded, not yet escaped for a terminal.
func (r Record) Remarks() []string {
	remarks := []string{r.Error, r.BundleID, r.ExperimentID, r.ResourceID, r.JobID, r.ArtifactID, r.ApprovalID, r.Detail}
	if r.Approved {
		remarks = append(remarks, "approved")
	}
	if r.ReviewMillis > 0 {
		remarks = append(remarks, fmt.Sprintf("reviewed for %v, %d%% shown", time.Duration(r.ReviewMillis)*time.Millisecond, r.ShownPercent))
	}
	if r.Count > 0 {
		remarks = append(remarks, fmt.Sprintf("count %d", r.Count))
	}
	if !r.Since.IsZero() {
		remarks = append(remarks, "since "+r.Since.Local().Format(time.DateTime))
	}
	return slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
}

// texts lists the fields that a caller fills with text.
func (r *Record) texts() [12]*string {
	return [...]*string{&r.EventID, &r.Agent, &r.Action, (*string)(&r.Result), &r.Error,
		&r.BundleID, &r.ExperimentID, &r.ArtifactID, &r.ApprovalID, &r.ResourceID, &r.JobID, &r.Detail}
}

// clip keeps the record's line within maxLine.
func (r *Record) clip() {
	for _, text := range r.texts() {
		if len(*text) > maxField {
			*text = (*text)[:maxField] + "…"
		}
	}
}
