package facade

import (
	"errors"
	"fmt"

	"glados-agent/internal/glados"
	"glados-agent/keys/github"
)

// Explain puts an error of the server or the login in words for the operator, with the next step.
func Explain(err error) error {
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
			return errors.New(known.words)
		}
	}
	if errors.Is(err, glados.ErrUnavailable) {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	return err
}
