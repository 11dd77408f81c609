package facade

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/internal/panics"
	"glados-agent/internal/state"
	"glados-agent/keys"
	"glados-agent/keys/trust"
)

// Failures that any tool can give.
var (
	errClosing    = tools.Fail(tools.ConsoleNotRunning, "the console is closing; ask the operator to start glados-agent again")
	errNoTool     = tools.Fail(tools.InvalidArgument, "there is no such tool; list the tools again")
	errTooFast    = tools.Fail(tools.RateLimited, "too many calls; wait a second, and use wait_seconds in place of polling")
	errStillGoing = tools.Fail(tools.OutcomeUnknown, "the server is slow and the call goes on; repeat the same call in a minute, which is safe")
	errDamaged    = tools.Fail(tools.DegradedMode, "stored state failed its integrity check; ask the operator to look at the console")
	errNoAudit    = tools.Fail(tools.DegradedMode, "the audit log cannot be written, so nothing was changed; reads still work; tell the operator")
	errOversized  = errors.New("the reply is too large")
)

// failureOf picks the fixed words for an error. Nothing of err's own text gets through.
func failureOf(err error) *tools.Failure {
	switch failure, ok := errors.AsType[*tools.Failure](err); {
	case errors.Is(err, state.ErrDamaged):
		return errDamaged
	case ok:
		return failure
	case errors.Is(err, audit.ErrDegraded):
		return errNoAudit
	}
	return tools.ErrInternal
}

// actionCode names an action's failure in the audit log.
func actionCode(err error) tools.Code {
	switch {
	case errors.Is(err, ErrGone), errors.Is(err, handoff.ErrGone):
		return tools.NotFound
	case errors.Is(err, keys.ErrPassphrase), errors.Is(err, errAgentChanged):
		return tools.Denied
	case errors.As(err, new(syscall.Errno)):
		return tools.Unavailable
	}
	return failureOf(err).Code
}

// Cause is what the audit log says of an error beyond its code. It is fixed text too (S-5).
func Cause(err error) string {
	if p, ok := errors.AsType[panics.Error](err); ok {
		return string(p)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	for _, known := range []error{keys.ErrForged, fs.ErrNotExist, trust.ErrUnknownCA, errOversized} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	if failure, ok := errors.AsType[*tools.Failure](err); ok {
		what, _, _ := strings.Cut(failure.Advice, ";")
		return what
	}
	return ""
}
