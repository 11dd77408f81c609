package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"glados-agent/internal/glados"
)

// reply writes a success, after it has been recorded.
type reply func(http.ResponseWriter)

func jsonReply[T any](body T) reply {
	return func(w http.ResponseWriter) { writeJSON(w, http.StatusOK, body) }
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true)) // fails only if the caller has gone
}

// fileReply streams content. If that fails it breaks the connection, so that a part never passes for the whole.
func fileReply(content io.ReadCloser, size int64, contentType, name string) reply {
	return func(w http.ResponseWriter) {
		defer func() {
			if recover() != nil { // net/http would print any other value, which may hold content
				panic(http.ErrAbortHandler)
			}
		}()
		defer content.Close()
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
		w.Header().Set("Cache-Control", "no-store")
		if size >= 0 {
			w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		}
		if n, err := io.Copy(w, content); err != nil || size >= 0 && n != size {
			panic(http.ErrAbortHandler)
		}
	}
}

// explained is a Problem with a message that is safe to send to the caller.
type explained struct {
	glados.Problem
	words string
}

func (e explained) Unwrap() error { return e.Problem }

func invalid(words string) error { return explained{glados.ErrInvalid, words} }

func problemOf(err error) glados.Problem {
	problem, _ := errors.AsType[glados.Problem](err)
	return problem
}

// withProblem gives a Problem to an error that has none.
func withProblem(err error, mayHaveChanged bool) error {
	switch {
	case problemOf(err) != "":
		return err
	case mayHaveChanged:
		return fmt.Errorf("%w: %w", glados.ErrUnknown, err)
	}
	return fmt.Errorf("%w: %w", glados.ErrUnavailable, err)
}

var refusals = map[glados.Problem]struct {
	status int
	words  string
}{
	glados.ErrInvalid:      {http.StatusBadRequest, "the request is malformed"},
	glados.ErrBadToken:     {http.StatusUnauthorized, "the token is missing, expired, revoked, or was issued to another app"},
	glados.ErrDenied:       {http.StatusForbidden, "this account may not do that"},
	glados.ErrNotFound:     {http.StatusNotFound, "this account has nothing with that id"},
	glados.ErrNotAvailable: {http.StatusNotFound, "the experiment has no such output, or not yet"},
	glados.ErrUnsupported:  {http.StatusNotFound, "there is no such route"},
	glados.ErrConflict:     {http.StatusConflict, "the experiment's state does not allow that"},
	glados.ErrRateLimited:  {http.StatusTooManyRequests, "token checks are being rate limited; the token may be good"},
	glados.ErrDegraded:     {http.StatusServiceUnavailable, "the audit log cannot be written, so nothing was changed"},
	glados.ErrUnavailable:  {http.StatusServiceUnavailable, "a service that the server needs did not answer, and nothing was changed"},
	glados.ErrUnknown:      {http.StatusInternalServerError, "the request may or may not have taken effect"},
}

// refuse answers with err's Problem. A store's error text never reaches the caller.
func refuse(w http.ResponseWriter, err error) {
	problem := problemOf(err)
	refusal := refusals[problem]
	why, _ := errors.AsType[explained](err)
	response := string(problem)
	switch problem {
	case glados.ErrNotAvailable:
		response = "not_done"
	case glados.ErrBadToken:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set(glados.HeaderError, string(problem))
	// GLADOS's CLI looks for the cause under a different key on each route.
	writeJSON(w, cmp.Or(refusal.status, http.StatusInternalServerError), struct {
		glados.Reply
		Response string `json:"response"`
		Message  string `json:"message"`
	}{glados.Reply{Error: string(problem)}, response, cmp.Or(why.words, refusal.words)})
}
