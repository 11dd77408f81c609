package resources

import (
	"fmt"
	"time"

	"glados-agent/internal/engine"
)

// Status is how a job stands.
type Status string

// The statuses.
const (
	Running   Status = "RUNNING"
	Completed Status = "COMPLETED"
	Cancelled Status = "CANCELLED"
	// Unknown is a job that was shown as running when the broker stopped. It is never run again.
	Unknown Status = "UNKNOWN"
)

// Job is one run of a command, or one action on a unit or a project. Its row is written
// before it begins, and is changed only while no call can commit.
type Job struct {
	ID         string     `json:"id"`
	Agent      string     `json:"agent"`
	Resource   string     `json:"resource"`
	Version    string     `json:"version"` // of the resource
	Action     string     `json:"action"`
	Parameters []Argument `json:"parameters,omitempty"` // by name
	RequestID  string     `json:"request_id,omitzero"`
	CallKey    string     `json:"call_key,omitzero"` // see facade.Call.Key
	// Target is what it holds. Two names for one unit have the same.
	Target     string    `json:"target"`
	ArtifactID string    `json:"artifact_id"`
	Started    time.Time `json:"started"`
	Cancelled  bool      `json:"cancelled,omitzero"`

	// End is zero while it runs. It has a row of its own.
	End End `json:"-"`
}

// End is what came of a job, for the operator alone.
type End struct {
	At     time.Time `json:"at"`
	Words  string    `json:"words"`
	Failed bool      `json:"failed,omitzero"`
	// Unshown is set until agents may know of the end.
	Unshown bool `json:"unshown,omitzero"`
	// Interrupted says that the broker stopped while agents saw the job as running, whether or not it still ran.
	Interrupted bool `json:"interrupted,omitzero"`
}

// Title says what the job does.
func (j Job) Title() string {
	if j.Action != actionRun {
		return j.Action + " " + j.Resource
	}
	title := j.Resource
	for _, p := range j.Parameters {
		title += fmt.Sprintf(" %s=%s", p.Name, *p.Value)
	}
	return title
}

// endShown reports whether agents may know that the job is over. How long it took is a result,
// so they learn that only at the fixed moments, or from the next broker.
func (j Job) endShown(now time.Time) bool {
	if !j.End.Unshown {
		return !j.End.At.IsZero()
	}
	return !j.End.Interrupted && !now.Before(j.shownAt())
}

func (j Job) shownAt() time.Time { return engine.NextMoment(j.Started, j.End.At) }

// status is the job as agents see it.
func (j Job) status(now time.Time) Status {
	switch {
	case j.Cancelled:
		return Cancelled
	case !j.endShown(now):
		return Running
	case j.End.Interrupted:
		return Unknown
	}
	return Completed
}

// holds reports whether the job keeps others from its target. A cancelled command dies at once,
// but a daemon goes on with what it was asked.
func (j Job) holds(now time.Time) bool {
	return !j.endShown(now) && (!j.Cancelled || j.Action != actionRun)
}
