package stocktest

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/glados"
)

var objectID = regexp.MustCompile(`^[0-9a-f]{24}$`)

// fields is what the JSON routes read. They ignore the rest, and every header.
type fields struct {
	Token string `json:"token"`
	Title any    `json:"exp_title"` // stock takes any type this far
	ExpID string `json:"expID"`
	EID   string `json:"eid"`
}

func (s *Server) route(method string, r Request) reply {
	if s.faults[Extended] {
		if answer, served := s.extendedRoute(r); served {
			return answer
		}
	}
	handle := map[string]func(Request) reply{
		glados.RouteTokenAuth: takesJSON(s.tokenAuth),
		glados.RouteUpload:    s.upload,
		glados.RouteSubmit:    s.submit,
		glados.RouteStart:     s.start,
		glados.RouteQuery:     takesJSON(s.query),
		glados.RouteStatus:    takesJSON(s.status),
		glados.RouteResults:   takesJSON(func(f fields) reply { return s.download(f, glados.Results) }),
		glados.RouteLogs:      takesJSON(func(f fields) reply { return s.download(f, glados.Logs) }),
		glados.RouteArchive:   takesJSON(func(f fields) reply { return s.download(f, glados.Archive) }),
	}[r.Route]
	switch clean := path.Clean(r.Route); {
	case handle == nil && clean != r.Route:
		return reply{status: http.StatusPermanentRedirect, header: map[string]string{"Location": clean}, text: clean}
	case handle == nil && strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/"):
		return reply{status: http.StatusNotFound, contentType: "text/plain", text: "Server action not found."}
	case handle == nil:
		return reply{status: http.StatusNotFound, contentType: "text/html; charset=utf-8", text: "<!DOCTYPE html>"}
	case method == http.MethodOptions:
		return reply{status: http.StatusNoContent}
	case method != http.MethodPost:
		return reply{status: http.StatusMethodNotAllowed}
	case s.faults[NeverConnected]:
		return crashed
	}
	return handle(r)
}

func takesJSON(handle func(fields) reply) func(Request) reply {
	return func(r Request) reply {
		var f fields
		if json.Unmarshal(r.Body, &f) != nil {
			return crashed
		}
		return handle(f)
	}
}

var incomplete = textReply(http.StatusBadRequest, "Other")

func failure(word string) reply {
	return jsonReply(http.StatusOK, object{"success": false, "error": word})
}

func (s *Server) tokenAuth(f fields) reply {
	if f.Token == "" {
		return jsonReply(http.StatusOK, object{"error": "Other", "status": http.StatusBadRequest})
	}
	u := s.authenticate(f.Token)
	switch {
	case u.inserted != "":
		return jsonReply(http.StatusOK, object{"acknowledged": true, "insertedId": u.inserted})
	case u.id == "":
		return jsonReply(http.StatusOK, object{"response": "Missing User"})
	}
	body := object{"_id": u.id, "name": u.login, "email": nil, "image": "https://avatars.example/" + u.login, "role": "user"}
	if hasEmail(u.login) {
		body["email"] = u.login + "@example.edu"
	}
	return jsonReply(http.StatusOK, body)
}

func (s *Server) query(f fields) reply {
	if f.Token == "" || f.Title == nil || f.Title == "" {
		return incomplete
	}
	u := s.authenticate(f.Token)
	title, isText := f.Title.(string)
	switch {
	case u.inserted != "":
		return failure("auth_error")
	case u.id == "" || !isText:
		return failure("Other")
	}
	found := slices.DeleteFunc(slices.Clone(s.experiments), func(e *Experiment) bool {
		return !e.visibleTo(u) || title != glados.AllTitles && title != e.Name
	})
	slices.SortStableFunc(found, func(a, b *Experiment) int { return cmp.Compare(b.StartedOn, a.StartedOn) })
	matches := []any{}
	for _, e := range found {
		matches = append(matches, object{"id": e.ID, "name": e.Name, "tags": e.Tags, "status": e.Status,
			"started_on": e.StartedOn, "current_permutation": e.Current, "total_permutations": e.Total})
	}
	return jsonReply(http.StatusOK, object{"success": true, "matches": matches})
}

// status answers anyone, and loses an experiment that was ever shared.
func (s *Server) status(f fields) reply {
	if f.Token == "" || f.EID == "" {
		return incomplete
	}
	s.authenticate(f.Token)
	e := s.find(f.EID)
	switch {
	case !objectID.MatchString(f.EID) || s.faults[DatabaseDown]:
		return failure("Other")
	case e == nil || e.SharedWith != nil:
		return failure("not_found")
	}
	return jsonReply(http.StatusOK, object{"success": true, "status": e.Status, "current_permutation": e.Current, "total_permutations": e.Total})
}

var downloads = map[glados.Kind]struct {
	contentType     string
	missing, broken reply
}{
	glados.Results: {"text/csv; charset=utf-8", textReply(http.StatusInternalServerError, "not_found"), crashed},
	glados.Archive: {"application/zip", textReply(http.StatusNotFound, "Zip not found"), crashed},
	glados.Logs: {"text/plain; charset=utf-8", jsonReply(http.StatusNotFound, object{"response": "not_found"}),
		jsonReply(http.StatusInternalServerError, object{"response": "not_found"})},
}

func (s *Server) download(f fields, kind glados.Kind) reply {
	if f.Token == "" || f.ExpID == "" {
		return incomplete
	}
	u, e, d := s.authenticate(f.Token), s.find(f.ExpID), downloads[kind]
	switch {
	case s.faults[DatabaseDown] || kind == glados.Logs && !objectID.MatchString(f.ExpID):
		return d.broken
	case e == nil || !e.visibleTo(u) || e.Outputs[kind].Open == nil:
		return d.missing
	case kind == glados.Results && (e.Status != glados.Completed || e.failed):
		return d.missing
	}
	return reply{status: http.StatusOK, contentType: d.contentType, output: e.Outputs[kind]}
}

// start wants no token, and says yes to any id.
func (s *Server) start(r Request) reply {
	var body object
	if json.Unmarshal(r.Body, &body) != nil || body == nil {
		return jsonReply(http.StatusBadRequest, object{"response": "Invalid JSON body"})
	}
	if s.faults[BackendDown] {
		return jsonReply(http.StatusInternalServerError, object{"response": "Could not reach the server to request start of the experiment"})
	}
	if e := s.find(r.ID); e != nil && !s.faults[DatabaseDown] {
		e.Starts++
		if !e.jobExists {
			e.jobExists = true
			s.jobs.Go(func() { s.runJob(e) })
		}
	}
	return jsonReply(http.StatusOK, object{"response": object{}})
}
