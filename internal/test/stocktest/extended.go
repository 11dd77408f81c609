package stocktest

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/glados"
)

// extendedRoute serves the routes that glados-agent server adds, for tests that need faults on them and no database.
func (s *Server) extendedRoute(r Request) (answer reply, served bool) {
	if r.Route == glados.RouteHealth {
		return jsonReply(http.StatusOK, object{"glados_agent_protocol": 1}), true
	}
	var body glados.Request
	if !slices.Contains([]string{glados.RouteUpdate, glados.RouteCancel, glados.RouteDelete}, r.Route) || json.Unmarshal(r.Body, &body) != nil {
		return answer, false
	}
	switch e := s.find(body.ExpID); {
	case e == nil:
		return refusal(http.StatusNotFound, glados.ErrNotFound), true
	case r.Route == glados.RouteCancel && e.Status.Ended():
		return refusal(http.StatusConflict, glados.ErrConflict), true
	case r.Route == glados.RouteCancel:
		e.Status = glados.Cancelled
	case r.Route == glados.RouteDelete:
		s.experiments = slices.DeleteFunc(s.experiments, func(other *Experiment) bool { return other == e })
	default:
		if body.Change.Name != nil {
			e.Name = *body.Change.Name
		}
		if body.Change.Tags != nil {
			e.Tags = *body.Change.Tags
		}
	}
	return jsonReply(http.StatusOK, object{"success": true}), true
}

func refusal(status int, problem glados.Problem) reply {
	answer := jsonReply(status, object{"success": false})
	answer.header = map[string]string{glados.HeaderError: string(problem)}
	return answer
}
