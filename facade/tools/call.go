package tools

import (
	"crypto/ed25519"
	"crypto/sha256"
)

// Identity is what a transport has established about a caller. The broker
// checks it against the pairings and bearers on every call.
type Identity struct {
	// Name is the name that a socket peer claims. It is empty over HTTP.
	Name string
	// Key is set only if the peer signed this connection's challenge with it.
	Key ed25519.PublicKey
	// Bearer is the SHA-256 of the bearer secret. It is zero on the socket.
	Bearer [sha256.Size]byte
	// Web is set, in place of Bearer, for the holder of a good OAuth access token.
	Web WebIdentity
	// Event is the id that another machine's audit log has for the call, and CallKey is the same for a
	// call and for its repeat after a lost answer. Both are empty for an agent of this machine.
	Event, CallKey string
}

// Limits of one call.
const (
	MaxArguments = 64 << 10
	MaxReply     = 8000
)

// Code is the kind of a failure.
type Code string

// The codes.
const (
	InvalidArgument   Code = "invalid_argument"
	NotFound          Code = "not_found"
	NotAvailable      Code = "not_available"
	Denied            Code = "denied"
	ApprovalRequired  Code = "approval_required"
	PairingRequired   Code = "pairing_required"
	LoginRequired     Code = "login_required"
	RateLimited       Code = "rate_limited"
	OverBudget        Code = "over_budget"
	DegradedMode      Code = "degraded_mode"
	OutcomeUnknown    Code = "outcome_unknown"
	Unsupported       Code = "unsupported"
	Unavailable       Code = "unavailable"
	ConsoleNotRunning Code = "console_not_running"
	Internal          Code = "internal"
)

// Failure is the only error that an agent reads. Advice is fixed text: it may
// name a declared field, but never echoes a value or a server's words.
type Failure struct {
	Code   Code
	Advice string
}

func (f *Failure) Error() string { return string(f.Code) + ": " + f.Advice }

// Fail makes a Failure.
func Fail(code Code, advice string) *Failure { return &Failure{code, advice} }

// ErrInternal stands for every fault whose cause the agent may not read.
var ErrInternal = Fail(Internal, "the call failed inside glados-agent; ask the operator to look at the console")

// Wrap returns an error that reads as cause to the operator, and as f to an agent.
func (f *Failure) Wrap(cause error) error { return wrapped{cause, f} }

type wrapped struct {
	error
	failure *Failure
}

func (w wrapped) Unwrap() []error { return []error{w.failure, w.error} }
