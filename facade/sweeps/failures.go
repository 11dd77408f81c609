package sweeps

import (
	"errors"
	"fmt"

	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/keys/github"
)

// Failures that more than one tool gives.
var (
	errBusy       = tools.Fail(tools.Unavailable, "an earlier call is still waiting for the server; nothing was done; try again shortly")
	errNoBundle   = tools.Fail(tools.NotFound, "no staged bundle has this bundle_id; call list_bundles")
	errNoRun      = tools.Fail(tools.NotFound, "no experiment on this server has this experiment_id; call list_experiments")
	errSignIn     = tools.Fail(tools.LoginRequired, "the operator's login has ended; ask them to log in again in the console")
	errNotOnStock = tools.Fail(tools.Unsupported, "this server cannot do that over its API; the operator can in the GLADOS web app")
	errEngine     = tools.Fail(tools.Unavailable, "the embedded engine cannot do this now, and nothing was changed; ask the operator to check that the program's runtime is installed and the disk has room")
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

// failureFor picks an agent's words for a back end's error, or returns nil if it names no Problem.
func failureFor(err error, t glados.Traits) *tools.Failure {
	problem, _ := errors.AsType[glados.Problem](err)
	switch {
	case errors.Is(err, github.ErrSignIn):
		return errSignIn
	case problem == glados.ErrUnavailable && !t.Remote:
		return errEngine
	}
	return problems[problem]
}

// forOperator puts an error of the server or the login in words for the operator, with the next step.
func forOperator(err error) error {
	if err == nil {
		return nil
	}
	for _, known := range []struct {
		err   error
		words string
	}{
		{glados.ErrUnknownCA, "the server's certificate is signed by an unknown authority; log in with --ca FILE, the certificate of its CA"},
		{github.ErrSignIn, "the GitHub login has ended; log in again"},
		{glados.ErrBadToken, "the server refused the token; log in again"},
		{glados.ErrUnverified, "the server could not confirm the token: it is bad, or GitHub is limiting requests, or the database is down; try later, or log in again"},
		{glados.ErrRateLimited, "the server or GitHub is limiting requests; try again in a minute"},
		{glados.ErrDenied, "the server does not let this account do that; ask its administrator"},
		{glados.ErrDegraded, "the server cannot write its audit log, and refuses changes; try again later"},
		{glados.ErrUnsupported, "this server cannot do that over its API"},
		{glados.ErrNotFound, "the server has no such experiment"},
		{glados.ErrConflict, "the experiment's status does not allow that"},
		{glados.ErrUnknown, "the request was sent, but no answer came"},
	} {
		if errors.Is(err, known.err) {
			return reworded{known.words, err}
		}
	}
	if errors.Is(err, glados.ErrUnavailable) && !errors.Is(err, errEngine) {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	return err
}

// reworded is an error in other words.
type reworded struct {
	words string
	cause error
}

func (r reworded) Error() string { return r.words }
func (r reworded) Unwrap() error { return r.cause }
