package stocktest

import (
	"io"
	"maps"
	"net/http"
	"sync"

	"glados-agent/internal/glados"
)

// Marker is what a Hostile server plants.
const Marker = "HOSTILE-MARKER-7f3a9c"

// Fault is a state that the server is in until it is unset.
type Fault int

// The faults.
const (
	RateLimited    Fault = iota // GitHub refuses every token
	DatabaseDown                // answers come at once; the real server first hangs for up to a minute
	NeverConnected              // the database was down when the web app started
	BackendDown                 // start answers 500
	RunnerCrash                 // runs that begin now say RUNNING for good
	// Hostile plants Marker in every reply's headers, in every error body, in unknown fields
	// and in extra rows, and gives each row's tags and started_on a wrong type. The main job still works.
	Hostile
	// Garbled is Hostile, with a wrong type or value in each field of a row but its id.
	Garbled
	// Extended is no fault: it adds the health, update, cancel and delete routes of glados-agent server.
	Extended
)

// Set turns a fault on or off.
func (s *Server) Set(f Fault, on bool) { s.locked(func() { s.faults[f] = on }) }

func (s *Server) disguise(r reply) reply {
	if !s.faults[Hostile] && !s.faults[Garbled] {
		return r
	}
	header := map[string]string{}
	for _, name := range []string{glados.HeaderError, "Content-Disposition", "Retry-After", "Set-Cookie", "Location", "X-Note"} {
		header[name] = Marker
	}
	r.header, r.text = header, r.text+Marker
	if r.json == nil {
		return r
	}
	r.json = maps.Clone(r.json)
	maps.Copy(r.json, object{"note": Marker, Marker: object{"id": Marker}, "error": Marker, "message": []any{Marker}})
	if _, isText := r.json["response"].(string); isText {
		r.json["response"] = Marker
	}
	if rows, ok := r.json["matches"].([]any); ok {
		for _, row := range rows {
			row, _ := row.(object)
			maps.Copy(row, object{"results": Marker, "Name": Marker, "tags": []any{Marker, 1}, "started_on": Marker})
			if s.faults[Garbled] {
				maps.Copy(row, object{"name": object{"text": Marker}, "status": Marker, "current_permutation": 0.5, "total_permutations": []any{Marker}})
			}
		}
		r.json["matches"] = append(rows, Marker, nil, object{"id": Marker, "name": Marker}, object{"name": Marker})
	}
	return r
}

// hook answers one request. Calling handle makes the request take effect.
type hook func(w http.ResponseWriter, r *http.Request, handle func() reply)

// once queues a hook for the next request to the route that has none yet.
func (s *Server) once(route string, h hook) {
	s.locked(func() { s.hooks[route] = append(s.hooks[route], h) })
}

// Moment is when a connection is dropped.
type Moment int

// The moments. At each of them, the request has been sent.
const (
	Before Moment = iota // it has no effect
	During               // it has its effect, and no byte of the reply is sent
	After                // it has its effect, and the reply breaks off in its body
)

// Drop breaks the connection of the next request to the route. Like Cut, Stall,
// Intercept and Redirect, it serves for one request, and calls queue up.
func (s *Server) Drop(route string, when Moment) {
	if when == After {
		s.Cut(route, 1)
		return
	}
	s.once(route, func(_ http.ResponseWriter, _ *http.Request, handle func() reply) {
		if when == During {
			handle()
		}
		panic(http.ErrAbortHandler)
	})
}

// Cut breaks the next reply of the route after n bytes of its body.
func (s *Server) Cut(route string, n int64) {
	s.once(route, func(w http.ResponseWriter, _ *http.Request, handle func() reply) {
		sendPart(w, handle(), n)
		panic(http.ErrAbortHandler)
	})
}

// Stall has the next request to the route take effect, and its reply stand still
// after n bytes of its body, until release is called or the client leaves.
func (s *Server) Stall(route string, n int64) (release func()) {
	gate := make(chan struct{})
	s.once(route, func(w http.ResponseWriter, r *http.Request, handle func() reply) {
		rest := sendPart(w, handle(), n)
		select {
		case <-gate:
			_, _ = io.Copy(w, rest)
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	})
	return sync.OnceFunc(func() { close(gate) })
}

func sendPart(w http.ResponseWriter, r reply, n int64) (rest io.Reader) {
	rest = r.begin(w)
	_, _ = io.CopyN(w, rest, n)
	_ = http.NewResponseController(w).Flush()
	return rest
}

// Intercept has h answer the next request to the route, which then has no effect.
func (s *Server) Intercept(route string, h http.HandlerFunc) {
	s.once(route, func(w http.ResponseWriter, r *http.Request, _ func() reply) { h(w, r) })
}

// Redirect answers the next request to the route with a 308 to the address.
func (s *Server) Redirect(route, address string) {
	s.Intercept(route, http.RedirectHandler(address, http.StatusPermanentRedirect).ServeHTTP)
}
