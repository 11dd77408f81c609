package glados

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
)

var (
	errBadID      = because(ErrInvalid, errors.New("an id is 24 hex digits"))
	errUnsendable = errors.New("the request cannot be encoded unchanged")
	errUnreadable = errors.New("the reply is not one that GLADOS gives")
	errTooLong    = errors.New("the reply is too long")
	errRedirect   = errors.New("the server redirects, and no redirect is followed; log in with its exact address")
)

// problems are the values of HeaderError that are believed.
var problems = []Problem{
	ErrInvalid, ErrBadToken, ErrUnverified, ErrRateLimited, ErrDenied, ErrNotFound,
	ErrNotAvailable, ErrConflict, ErrDegraded, ErrUnsupported, ErrUnavailable, ErrUnknown,
}

var ownRoutes = []string{RouteHealth, RouteUpdate, RouteCancel, RouteDelete, RouteHead}

// refusal judges any answer but a 200. It never looks at the body.
func (r *call) refusal(response *http.Response) error {
	_, _ = io.CopyN(io.Discard, response.Body, maxReply) // keeps the connection usable
	if p := Problem(response.Header.Get(HeaderError)); slices.Contains(problems, p) {
		return p
	}
	status := response.StatusCode
	switch {
	case r.noOutput(response):
		return ErrNotAvailable
	case status == http.StatusNotFound && slices.Contains(ownRoutes, r.route):
		return ErrUnsupported
	}
	cause := fmt.Errorf("HTTP status %d", status)
	switch status {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return because(ErrUnavailable, errRedirect)
	case http.StatusFound, http.StatusSeeOther: // these may follow an effect
		return r.inDoubt(errRedirect)
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		return because(ErrInvalid, cause)
	case http.StatusUnauthorized, http.StatusForbidden:
		return because(ErrDenied, cause)
	case http.StatusTooManyRequests:
		return ErrRateLimited
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return because(ErrUnavailable, cause)
	}
	// A gateway's 502, 503 or 504 says nothing of what happened behind it. Nor does
	// stock's own 500, which it also gives when its database or backend acted and the answer was lost.
	return r.inDoubt(cause)
}

// noOutput recognises stock GLADOS saying that it has no such output. With its
// database down it gives a bare 500 instead, and for an unknown route an HTML 404.
func (r *call) noOutput(response *http.Response) bool {
	switch r.kind {
	case Results:
		return response.StatusCode == http.StatusInternalServerError && mediaType(response) != ""
	case Logs, Archive:
		return response.StatusCode == http.StatusNotFound && mediaType(response) != "text/html"
	}
	return false
}

func mediaType(response *http.Response) string {
	name, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return name
}
