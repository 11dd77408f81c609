// Package remote is the server side's audit log: a capped MongoDB collection
// that every replica appends to and none can change (S-8).
package remote

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

const (
	// Collection holds the records.
	Collection = "agent_audit"
	// Role can insert into and read Collection, and nothing else.
	Role = "agent_audit_writer"

	formatVersion = 1
)

// Result is how an action went.
type Result string

// The results. Pending is an intent; its outcome has the same event id.
const (
	Pending Result = "pending"
	Success Result = "success"
	Failure Result = "failure"
)

// Actions of the log itself. A request's action is named by its route.
const (
	ActionCreated  = "log_created"
	ActionStart    = "server_start"
	ActionAlive    = "server_alive"
	ActionStop     = "server_stop"
	ActionDegraded = "degraded_mode"
	ActionRollOver = "roll_over"
	ActionFlood    = "refusals_summarised"
	ActionDropped  = "records_dropped"
	ActionHead     = "audit_head"
	ActionRollback = "audit_rollback"
)

// Record is one event. It holds ids and fixed words, never content or a token.
// The log fills in ID, Version, Replica, and EventID and Time if they are empty.
type Record struct {
	ID      bson.ObjectID `bson:"_id" json:"-"`
	Version int32         `bson:"v" json:"-"`
	EventID string        `bson:"event_id" json:"event_id"`
	UserID  string        `bson:"user_id" json:"user_id"`
	Time    time.Time     `bson:"timestamp" json:"timestamp"`
	Action  string        `bson:"action_type" json:"action_type"`
	Result  Result        `bson:"action_result" json:"action_result"`
	// Agent is the name that the caller claims, and empty when no agent was named.
	Agent string `bson:"agent_id" json:"agent_id"`

	Error        string `bson:"error,omitempty" json:"error,omitzero"`
	ExperimentID string `bson:"experiment_id,omitempty" json:"experiment_id,omitzero"`
	FileID       string `bson:"file_id,omitempty" json:"file_id,omitzero"`
	// GitHubID names a caller who has a good token and is not a known GLADOS user.
	GitHubID string `bson:"github_id,omitempty" json:"github_id,omitzero"`
	Detail   string `bson:"detail,omitempty" json:"detail,omitzero"`
	Count    int64  `bson:"count,omitempty" json:"count,omitzero"`
	// Since begins the period that the record is about, which ends at Time.
	Since time.Time `bson:"since,omitempty" json:"since,omitzero"`
	Head  Head      `bson:"head,omitempty" json:"head,omitzero"`
	// Replica names one run of one server process.
	Replica string `bson:"replica,omitempty" json:"replica,omitzero"`
}

// Head is the end of an operator's local audit log.
type Head struct {
	Log string `bson:"log" json:"log"`
	Seq int64  `bson:"seq" json:"seq"`
	MAC string `bson:"mac" json:"mac"`
}

// IsZero lets the BSON encoder leave out an empty Head.
func (h Head) IsZero() bool { return h == Head{} }

// NewEventID returns an id for an intent and its outcome to share.
func NewEventID() string { return bson.NewObjectID().Hex() }

// stamped returns r ready to insert. Its ID makes a repeated insert harmless.
func (r Record) stamped(replica string) Record {
	r.ID, r.Version, r.Replica = bson.NewObjectID(), formatVersion, replica
	if r.EventID == "" {
		r.EventID = r.ID.Hex()
	}
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	return r
}
