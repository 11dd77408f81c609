package facade_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/engine"
	"glados-agent/internal/glados"
	"glados-agent/internal/server"
	"glados-agent/internal/state"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// ours is our own handler over TLS, on an engine of another home: a server with
// the routes that stock GLADOS lacks, and with no need of a database.
type ours struct {
	handler http.Handler

	mu       sync.Mutex
	requests []stocktest.Request
	hooks    map[string]http.HandlerFunc // each for its route's next request
}

func onOurs(t *testing.T) (*scene, *ours) {
	s, h := onEngine(t), testkit.NewHome(t)
	db, err := state.Open(h.Dir.State(), h.Vault)
	s.Must(err)
	e, err := engine.Open(engine.Config{Home: h.Dir, Vault: h.Vault, DB: db})
	s.Must(err)
	o := &ours{handler: server.Local(e), hooks: map[string]http.HandlerFunc{}}
	web := httptest.NewTLSServer(o)
	t.Cleanup(func() {
		s.Close()
		web.Close()
		s.Must(errors.Join(e.Close(), db.Close()))
	})
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
	_, err = s.Sweeps.Logins.WithToken(t.Context(), sweeps.Server{URL: web.URL, CA: ca}, keys.NewSecret("a-token-for-ours"))
	s.Must(err)
	return s, o
}

func (o *ours) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := stocktest.Request{Route: r.URL.Path, Header: r.Header}
	if strings.HasPrefix(request.Route, glados.RouteStart) {
		request.Route = glados.RouteStart
	}
	request.Body, _ = io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(request.Body))
	o.mu.Lock()
	o.requests = append(o.requests, request)
	serve := o.hooks[request.Route]
	delete(o.hooks, request.Route)
	o.mu.Unlock()
	if serve == nil {
		serve = o.handler.ServeHTTP
	}
	serve(w, r)
}

// Requests, Intercept and Drop are as stocktest's.

func (o *ours) Requests(route string) []stocktest.Request {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.requests), func(r stocktest.Request) bool { return route != "" && r.Route != route })
}

func (o *ours) Intercept(route string, h http.HandlerFunc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.hooks[route] = h
}

func (o *ours) Drop(route string, when stocktest.Moment) {
	o.Intercept(route, func(w http.ResponseWriter, r *http.Request) {
		if when != stocktest.Before {
			o.handler.ServeHTTP(httptest.NewRecorder(), r)
		}
		if when == stocktest.After {
			_, _ = io.WriteString(w, "{")
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	})
}

// remote is either stand-in.
type remote interface {
	Requests(route string) []stocktest.Request
	Intercept(route string, h http.HandlerFunc)
	Drop(route string, when stocktest.Moment)
}

var notOnStock = []string{sweeps.UpdateExperiment, sweeps.CancelExperiment, sweeps.DeleteExperiment}

// onServerFor sets a scene on stock GLADOS if it has the tool's route, and else on ours.
func onServerFor(t *testing.T, tool tools.Tool) (*scene, remote) {
	if slices.Contains(notOnStock, tool.Name) {
		s, o := onOurs(t)
		s.grantAll()
		return s, o
	}
	s := onStock(t)
	return s, s.stock
}

// routeOf is the path of the request that the tool's sample makes.
func routeOf(tool tools.Tool) string {
	if tool.Name == sweeps.StartExperiment {
		return glados.RouteStart
	}
	first, _, _ := strings.Cut(tool.Route, ",")
	return "/api/cli/" + first
}
