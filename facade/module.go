package facade

import (
	"context"
	"io"
	"iter"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/home/inbox"
	"glados-agent/internal/state"
)

// Module is a feature behind the gate. It brings tools and tables of its own, and cannot
// authorize, audit or release. It may also implement any of the other interfaces in this file.
type Module interface {
	// Name is stored with its artifacts, so it never changes.
	Name() string
	// Instructions tells a model how the tools fit together. Like Tools, it works before Open.
	Instructions() string
	Tools() []Handler
	// Open loads the module's tables. It starts nothing: see Resumer.
	Open(*Host) error
	// Revoke returns the changes that take back whatever the matching agents hold in the
	// module. The gate commits them with its own, when it revokes an agent or repairs the state.
	Revoke(match func(agent string) bool) []state.Change
	Close() error
}

// Producer is a module that has outputs for Host.Hold. Its errors are for the operator.
type Producer interface {
	// Wait returns once the output is final.
	Wait(context.Context, handoff.Origin)
	// Download opens the output. The size is -1 if it is not known.
	Download(context.Context, handoff.Artifact) (body io.ReadCloser, size int64, err error)
	// Identify names the origin for the operator and for the audit log. It only reads memory.
	Identify(handoff.Origin) (name string, ids IDs)
	// Describe gives what the review shows beside the content.
	Describe(handoff.Artifact) Description
}

// Completer is a Producer that can fill in what an output's source left out.
type Completer interface {
	// Complete is a handoff.Completion for that artifact.
	Complete(a handoff.Artifact, data *io.SectionReader) (note string, write func(io.Writer) error)
}

// FailureReporter is a Producer whose work can fail in part and still have an output.
type FailureReporter interface {
	// Failure says in one line what went wrong, if anything. It only reads memory.
	Failure(handoff.Origin) string
}

// Description is what a Producer knows of an artifact.
type Description struct {
	Facts []Fact
	// Private, Log and Search are as in view.Source.
	Private []string
	Log     *io.SectionReader
	Search  view.Search
}

// Queuer is a module that has items of its own for the operator.
type Queuer interface {
	Queue() []Entry
	// Propose turns what a command left in the inbox into an entry, if it is for this module.
	Propose(inbox.Proposal) (Entry, bool)
}

// Reporter is a module that adds to the replies of get_access and list_activity.
type Reporter interface {
	// Scope names the server and account in use. list_activity leaves out what belongs to another.
	Scope() string
	ReportAccess(context.Context, *Call, *tools.Access)
	ReportActivity(*Call, *tools.Pager, *tools.Activity)
}

// Resumer is a module that works in the background.
type Resumer interface {
	// Resume is called at the start if the state is sound, and after each repair.
	Resume() error
	// ApplyPolicy is called when the policy has changed.
	ApplyPolicy(policy.Policy)
}

// SecretKeeper is a module that stores credentials.
type SecretKeeper interface {
	// Secrets lists what must be masked in anything that an agent is given.
	Secrets() []string
	// ForgetSecrets returns the changes with which a repair drops them.
	ForgetSecrets() []state.Change
}

// implementing yields the modules that are also a T.
func implementing[T any](modules []Module) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, m := range modules {
			if t, ok := m.(T); ok && !yield(t) {
				return
			}
		}
	}
}
