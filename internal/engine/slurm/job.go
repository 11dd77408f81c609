package slurm

import (
	"cmp"
	"strings"
	"time"
)

// Job is a batch job, for the operator alone. Its text is outside text.
type Job struct {
	ID     string `json:"id,omitzero"` // empty until Slurm has confirmed the job
	State  string `json:"state"`       // Slurm's, in lower case, or "submitted"
	Node   string `json:"node,omitzero"`
	Reason string `json:"reason,omitzero"` // Slurm's, for a pending job
}

// Running reports whether the job has a node.
func (j Job) Running() bool { return j.State == "running" }

// plainReasons are the usual reasons for which a job is pending.
var plainReasons = map[string]string{
	"Resources": "its CPUs, memory or GPUs are in use", "Priority": "other jobs come first", "BeginTime": "it may not start yet",
	"JobHeldUser": "you hold it", "JobHeldAdmin": "an administrator holds it", "PartitionDown": "the partition is down",
}

// String is a line such as "job 12 running on n1".
func (j Job) String() string {
	text := strings.TrimSpace("job "+j.ID) + " " + j.State
	if j.Node != "" {
		text += " on " + j.Node
	}
	if plain := plainReasons[j.Reason]; plain != "" {
		return text + ": " + plain + " (" + j.Reason + ")"
	} else if j.Reason != "" {
		return text + ": " + j.Reason
	}
	return text
}

// job is what a Cluster knows of a batch job.
type job struct {
	status
	name, run string
	noted     note
	leaving   bool      // it has been asked to
	unwanted  bool      // it is to be cancelled
	ending    time.Time // when it said that it ends, or was cancelled
	missed    bool      // squeue has once not listed it
	over      bool      // Slurm has confirmed its end, so its place is free
}

// working reports whether the job takes, or will take, more work.
func (j *job) working() bool { return !j.over && !j.leaving && !j.unwanted && j.ending.IsZero() }

func (j *job) shown() Job {
	shown := Job{ID: j.id, State: strings.ToLower(cmp.Or(j.state, "submitted"))}
	if j.state != "PENDING" {
		shown.Node = j.node
	} else if j.reason != "None" {
		shown.Reason = j.reason
	}
	return shown
}

// Fate is what has become of a worker.
type Fate struct {
	// Ended says that it writes no more. What it wrote may not show yet.
	Ended bool
	// Killed is the state in which Slurm ended or requeued it, if that is known.
	Killed string
	// Suspect says that this can be the doing of the trial that it ran.
	Suspect bool
}

// fate takes a nil job for one that ended before this broker started.
func (j *job) fate(restarts int) Fate {
	switch {
	case j == nil:
		return Fate{Ended: true}
	case restarts < j.restarts:
		return Fate{Ended: true, Killed: "REQUEUED"}
	case j.ended() && j.state != "COMPLETED" && !j.noted.Ended:
		bySignal := j.state == "FAILED" && j.exitCode == 0
		return Fate{Ended: true, Killed: j.state, Suspect: bySignal || j.state == "OUT_OF_MEMORY" || j.state == "TIMEOUT"}
	}
	return Fate{Ended: j.over || j.noted.Ended}
}
