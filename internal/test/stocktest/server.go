// Package stocktest is a stand-in for stock GLADOS over TLS, with its recorded
// behaviour, faults included. It really runs Python programs, with no sandbox.
//
// Its GitHub knows every token "tok-NAME" as the user NAME, who has no public
// email if NAME begins with "noemail". Only Token's user has logged in before.
package stocktest

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"glados-agent/internal/glados"
	"glados-agent/keys"
)

// Token is a good token of Login, who has a public email.
const (
	Login = "alice"
	Token = "tok-" + Login
)

// Server is one stand-in. Its methods are safe for concurrent use.
type Server struct {
	URL    string
	CA     []byte // PEM
	CAFile string

	tb   testing.TB
	ctx  context.Context // done when the test ends
	jobs sync.WaitGroup

	mu          sync.Mutex
	ids         int
	users       map[string]string // login to id
	files       []file
	experiments []*Experiment
	requests    []Request
	githubCalls int
	identify    func(token string) (login string)
	runner      Runner
	faults      map[Fault]bool
	hooks       map[string][]hook
	gates       map[Stage]chan struct{}
}

// Request is one that arrived. For a start, Route is glados.RouteStart and ID is the rest of the path.
type Request struct {
	Route, ID string
	Header    http.Header
	Body      []byte
}

// Start serves until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{tb: tb, ctx: ctx, faults: map[Fault]bool{}, hooks: map[string][]hook{}, gates: map[Stage]chan struct{}{}, runner: runPython}
	s.users = map[string]string{Login: s.newID()}
	web := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.StartTLS()
	s.URL, s.CAFile = web.URL, filepath.Join(tb.TempDir(), "ca.pem")
	s.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
	tb.Cleanup(func() {
		cancel()
		web.CloseClientConnections()
		web.Close()
		s.jobs.Wait()
	})
	if err := os.WriteFile(s.CAFile, s.CA, 0o600); err != nil {
		tb.Fatal(err)
	}
	return s
}

// Client returns a client of the stand-in that sends the token.
func (s *Server) Client(token string) *glados.Client {
	client, err := glados.New(glados.Config{URL: s.URL, CA: s.CA, Token: func(context.Context) (keys.Secret, error) { return keys.NewSecret(token), nil }})
	if err != nil {
		s.tb.Fatal(err)
	}
	return client
}

// Identify replaces GitHub's say on whose a token is; "" is a bad token. githubtest's Login fits.
func (s *Server) Identify(login func(token string) string) { s.locked(func() { s.identify = login }) }

// Requests returns those that arrived at the route, dropped ones too, or all for "".
func (s *Server) Requests(route string) (found []Request) {
	s.locked(func() {
		for _, r := range s.requests {
			if route == "" || r.Route == route {
				found = append(found, r)
			}
		}
	})
	return found
}

// GitHubCalls is how many of the users' GitHub calls the stand-in has spent.
func (s *Server) GitHubCalls() (n int) {
	s.locked(func() { n = s.githubCalls })
	return n
}

func (s *Server) locked(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
}

func (s *Server) newID() string {
	s.ids++
	return fmt.Sprintf("6b38a305%016x", s.ids)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	request := Request{Route: r.URL.Path, Header: r.Header}
	if id, ok := strings.CutPrefix(request.Route, glados.RouteStart); ok {
		request.Route, request.ID = glados.RouteStart, id
	}
	var err error
	if request.Body, err = io.ReadAll(r.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(request.Body))
	next := hook(func(w http.ResponseWriter, _ *http.Request, handle func() reply) { handle().write(w) })
	s.locked(func() {
		s.requests = append(s.requests, request)
		if queue := s.hooks[request.Route]; len(queue) > 0 {
			next, s.hooks[request.Route] = queue[0], queue[1:]
		}
	})
	next(w, r, func() (answer reply) {
		s.locked(func() { answer = s.disguise(s.route(r.Method, request)) })
		return answer
	})
}

// user is what the server knows of a token: nothing for a bad one, and no id on a first login.
type user struct {
	login, id string
	inserted  string // the id that a first login was given
}

func (s *Server) authenticate(token string) user {
	s.githubCalls++
	login, good := strings.CutPrefix(token, "tok-")
	if s.identify != nil {
		login = s.identify(token)
		good = login != ""
	}
	if !good || s.faults[RateLimited] || s.faults[DatabaseDown] {
		return user{}
	}
	if id, known := s.users[login]; known {
		return user{login: login, id: id}
	}
	s.users[login] = s.newID()
	return user{inserted: s.users[login]}
}

func hasEmail(login string) bool { return login != "" && !strings.HasPrefix(login, "noemail") }
