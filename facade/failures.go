package facade

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"glados-agent/audit"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/panics"
	"glados-agent/internal/state"
	"glados-agent/keys"
	"glados-agent/keys/github"
)

// Failures that more than one tool gives.
var (
	errClosing    = tools.Fail(tools.ConsoleNotRunning, "the console is closing; ask the operator to start glados-agent again")
	errNoTool     = tools.Fail(tools.InvalidArgument, "there is no such tool; list the tools again")
	errTooFast    = tools.Fail(tools.RateLimited, "too many calls; wait a second, and use wait_seconds in place of polling")
	errBusy       = tools.Fail(tools.Unavailable, "an earlier call is still waiting for the server; nothing was done; try again shortly")
	errStillGoing = tools.Fail(tools.OutcomeUnknown, "the server is slow and the call goes on; repeat the same call in a minute, which is safe")
	errDamaged    = tools.Fail(tools.DegradedMode, "stored state failed its integrity check; ask the operator to look at the console")
	errNoAudit    = tools.Fail(tools.DegradedMode, "the audit log cannot be written, so nothing was changed; reads still work; tell the operator")
	errNoBundle   = tools.Fail(tools.NotFound, "no staged bundle has this bundle_id; call list_bundles")
	errNoRun      = tools.Fail(tools.NotFound, "no experiment on this server has this experiment_id; call list_experiments")
	errSignIn     = tools.Fail(tools.LoginRequired, "the operator's login has ended; ask them to log in again in the console")
	errNotOnStock = tools.Fail(tools.Unsupported, "this server cannot do that over its API; the operator can in the GLADOS web app")
	errOversized  = errors.New("the reply is too large")
)

var problems = map[glados.Problem]*tools.Failure{
	glados.ErrInvalid:  tools.Fail(tools.InvalidArgument, "the server refused the request as malformed; tell the operator"),
	glados.ErrBadToken: errSignIn,
	glados.ErrUnverified: tools.Fail(tools.Unavailable, "the server could not confirm the operator's login, as happens with an ended login, "+
		"a GitHub rate limit or a database outage; try again in a few minutes, then ask the operator to log in again"),
	glados.ErrRateLimited:  tools.Fail(tools.RateLimited, "the server or GitHub is limiting requests; try again in a minute"),
	glados.ErrDenied:       tools.Fail(tools.Denied, "the server does not let the operator's account do this; tell the operator"),
	glados.ErrNotFound:     errNoRun,
	glados.ErrNotAvailable: tools.Fail(tools.NotAvailable, "the server has no such output; check with get_experiment that the run has ended"),
	glados.ErrConflict:     tools.Fail(tools.NotAvailable, "the experiment's status does not allow this; see get_experiment"),
	glados.ErrDegraded:     tools.Fail(tools.DegradedMode, "the server cannot write its audit log, so nothing was changed; try again later"),
	glados.ErrUnsupported:  errNotOnStock,
	glados.ErrUnavailable:  tools.Fail(tools.Unavailable, "the server did not answer, and nothing was changed; try again later, or tell the operator"),
	glados.ErrUnknown:      tools.Fail(tools.OutcomeUnknown, "the request was sent but no answer came; repeat the same call in a minute, which is safe"),
}

// explain picks the fixed words for an error. Nothing of err's own text gets through.
func (be *backend) explain(err error) *tools.Failure {
	if failure, ok := errors.AsType[*tools.Failure](err); ok {
		return failure
	}
	problem, _ := errors.AsType[glados.Problem](err)
	switch {
	case errors.Is(err, audit.ErrDegraded):
		return errNoAudit
	case errors.Is(err, state.ErrDamaged):
		return errDamaged
	case errors.Is(err, github.ErrSignIn):
		return errSignIn
	case problem == glados.ErrUnavailable && be.local():
		return tools.Fail(tools.Unavailable, "the embedded engine cannot do this now, and nothing was changed; ask the operator to check that the program's runtime is installed and the disk has room")
	case problems[problem] != nil:
		return problems[problem]
	}
	return tools.ErrInternal
}

// cause is what the audit log says of an error beyond its code. It is fixed text too (S-5).
func cause(err error) string {
	if p, ok := errors.AsType[panics.Error](err); ok {
		return string(p)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	for _, known := range []error{keys.ErrForged, fs.ErrNotExist, glados.ErrUnknownCA, errOversized} {
		if errors.Is(err, known) {
			return known.Error()
		}
	}
	if failure, ok := errors.AsType[*tools.Failure](err); ok {
		what, _, _ := strings.Cut(failure.Advice, ";")
		return what
	}
	problem, _ := errors.AsType[glados.Problem](err)
	return string(problem)
}
