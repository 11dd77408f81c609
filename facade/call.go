package facade

import (
	"context"
	"reflect"
	"time"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/state"
)

// Handler is a tool with the code that serves it. Handle and Read make one.
type Handler struct {
	tools.Tool
	plan   func(context.Context, *Call) (Plan[[]byte], error)
	module Module // nil for the gate's own
}

// argsOf is a pointer to A that lists A's fields.
type argsOf[A any] interface {
	*A
	tools.Args
}

// Handle declares a tool that takes an A and can reply only with an R.
// The plan function says what a call would do, and must itself change nothing.
func Handle[A, R any, P argsOf[A]](t tools.Tool, plan func(context.Context, *Call, P) (Plan[R], error)) Handler {
	return Handler{
		Tool: t.With(func() tools.Args { return P(new(A)) }, reflect.TypeFor[R]()),
		plan: func(ctx context.Context, c *Call) (Plan[[]byte], error) {
			p, err := plan(ctx, c, c.args.(P))
			return Plan[[]byte]{p.Terms, p.Replay, p.Check, p.Begin, func() ([]byte, error) {
				reply, err := p.Act()
				if err != nil {
					return nil, err
				}
				return tools.Encode(reply), nil
			}}, err
		},
	}
}

// Read is Handle for a read-only tool that needs no capability.
func Read[A, R any, P argsOf[A]](t tools.Tool, read func(context.Context, *Call, P) (R, error)) Handler {
	t.ReadOnly = true
	return Handle(t, func(ctx context.Context, c *Call, args P) (Plan[R], error) {
		return Plan[R]{Act: func() (R, error) { return read(ctx, c, args) }}, nil
	})
}

// Plan is what a call would do. The gate takes its steps in this order; only Act is required.
type Plan[R any] struct {
	Terms
	// Replay says that Act only repeats an earlier answer. The other steps are skipped.
	Replay bool
	// Check is for read-only questions to a server. It is called only for an authorized call.
	Check func() error
	// Begin makes the last checks, with no other call or change of permission between it and its
	// commit. The changes that it returns are made durable together with the spending of the approval.
	Begin func() ([]state.Change, error)
	// Act makes the one request, and stores what came of it.
	Act func() (R, error)
}

// Replay is the plan of a call that has been answered before.
func Replay[R any](reply R) Plan[R] {
	return Plan[R]{Replay: true, Act: func() (R, error) { return reply, nil }}
}

// Terms is what a call must be allowed, and how to ask the operator for that.
type Terms struct {
	Needs []policy.Capability
	// Starts counts the call against unreviewed_experiments.
	Starts bool
	// An approval holds only for the same arguments, Scope and Version. Subject is for Host.DropApprovals.
	Scope, Subject, Version string
	// Summary and Facts describe the call to the operator.
	// Unless Described says that they cover every argument, the arguments are shown too, as JSON.
	Summary   string
	Facts     []Fact
	Described bool
}

// Call is one tool call on its way through the gate.
type Call struct {
	// Agent is the caller's name.
	Agent string
	// IDs goes into the call's audit records.
	IDs IDs

	who     tools.Identity
	proven  bool // the caller showed a key or a bearer, and not just a name
	handler *Handler
	args    tools.Args
	record  audit.Record
	// event is the id that two machines' logs share. It is set on both, and forwarded on the first.
	event     string
	forwarded *Forwarded
	// recordKey, if set, has the first call with that key recorded on its own even in a flood.
	recordKey string
	cleanup   []func()
}

// Key is the same for another machine's call and for its repeat after a lost answer, and is otherwise empty.
// A tool that makes something new each time stores it with that, and answers a repeat as a replay.
func (c *Call) Key() string { return c.who.CallKey }

// Defer has the gate call f when the call is over.
func (c *Call) Defer(f func()) { c.cleanup = append(c.cleanup, f) }

// CallLimit keeps every call under the 45 s that the least patient client allows.
const CallLimit = 44 * time.Second

// Wait turns wait_seconds into a time that leaves room for one request after it.
func Wait(seconds int) time.Duration {
	return min(time.Duration(seconds)*time.Second, CallLimit-3*time.Second)
}
