// Package githubtest is a stand-in for GitHub's device flow and token refresh, over TLS.
// It asks for one second between polls, the least that the protocol can say.
package githubtest

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/keys"
	"glados-agent/keys/github"
)

// What every login gets.
const (
	UserCode = "WDJB-MJHT"
	User     = "alice"
	// Marker is in the text of every refusal.
	Marker = "GITHUB-MARKER-51c0de"
)

// Answer is what the token endpoint says: one of these, or any other error code of GitHub's.
type Answer string

// The usual answers.
const (
	Pending  Answer = "authorization_pending"
	SlowDown Answer = "slow_down" // asks for SlowInterval
	Denied   Answer = "access_denied"
	Expired  Answer = "expired_token"
	Down     Answer = "502"
	Dropped  Answer = "dropped connection"
)

// SlowInterval is the seconds that a SlowDown asks for.
const SlowInterval = 10

const deviceCode = "device-code"

// Server is one stand-in. Unless told otherwise, its user enters each code at once.
type Server struct {
	URL    string
	CA     []byte // PEM
	CAFile string

	mu        sync.Mutex
	script    []Answer
	held      bool
	tokenLife time.Duration
	tokens    []github.Token // those still valid
	requests  []Request
}

// Request is one that arrived.
type Request struct {
	Path string
	Form url.Values
	Time time.Time
}

// Start serves until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{tokenLife: 8 * time.Hour, CAFile: filepath.Join(tb.TempDir(), "ca.pem")}
	web := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.StartTLS()
	tb.Cleanup(web.Close)
	s.URL, s.CA = web.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
	if err := os.WriteFile(s.CAFile, s.CA, 0o600); err != nil {
		tb.Fatal(err)
	}
	return s
}

// App points at the stand-in.
func (s *Server) App() github.App {
	return github.App{URL: s.URL, ClientID: github.DefaultClientID, CA: s.CA}
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// Script gives the next polls or refreshes these answers, one each.
func (s *Server) Script(answers ...Answer) {
	defer s.lock()()
	s.script = append(s.script, answers...)
}

// Hold keeps polls pending until enterCode is called.
func (s *Server) Hold() (enterCode func()) {
	defer s.lock()()
	s.held = true
	return func() {
		defer s.lock()()
		s.held = false
	}
}

// SetTokenLife sets how long later tokens last, in whole seconds. With 0 they last for good, and have no refresh token.
func (s *Server) SetTokenLife(d time.Duration) {
	defer s.lock()()
	s.tokenLife = d
}

// Issue makes a token as a login would.
func (s *Server) Issue() github.Token {
	defer s.lock()()
	return s.issue()
}

// Tokens returns those that have been neither refreshed nor revoked.
func (s *Server) Tokens() []github.Token {
	defer s.lock()()
	return slices.Clone(s.tokens)
}

// Revoke ends every token.
func (s *Server) Revoke() {
	defer s.lock()()
	s.tokens = nil
}

// Login is User for a valid access token, and otherwise "".
func (s *Server) Login(token string) string {
	for _, t := range s.Tokens() {
		if t.Access.Reveal() == token && (t.Expiry.IsZero() || time.Now().Before(t.Expiry)) {
			return User
		}
	}
	return ""
}

// Requests returns all that arrived.
func (s *Server) Requests() []Request {
	defer s.lock()()
	return slices.Clone(s.requests)
}

func (s *Server) issue() github.Token {
	t := github.Token{Access: keys.NewSecret("gho_" + (rand.Text() + rand.Text())[:36])}
	if s.tokenLife > 0 {
		t.Refresh, t.Expiry = keys.NewSecret("ghr_"+rand.Text()+rand.Text()), time.Now().Add(s.tokenLife)
	}
	s.tokens = append(s.tokens, t)
	return t
}

type reply struct {
	DeviceCode  string `json:"device_code,omitzero"`
	UserCode    string `json:"user_code,omitzero"`
	URI         string `json:"verification_uri,omitzero"`
	Interval    int    `json:"interval,omitzero"`
	ExpiresIn   int    `json:"expires_in,omitzero"`
	Access      string `json:"access_token,omitzero"`
	Refresh     string `json:"refresh_token,omitzero"`
	Error       Answer `json:"error,omitzero"`
	Description string `json:"error_description,omitzero"`
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm() // a malformed form has no client id
	defer s.lock()()
	s.requests = append(s.requests, Request{r.URL.Path, r.PostForm, time.Now()})
	var body reply
	switch {
	case r.PostForm.Get("client_id") == "":
		body.Error = "incorrect_client_credentials"
	case r.URL.Path == "/login/device/code":
		body = reply{DeviceCode: deviceCode, UserCode: UserCode, URI: s.URL + "/login/device", Interval: 1, ExpiresIn: 900}
	case r.URL.Path == "/login/oauth/access_token":
		body = s.grant(r.PostForm)
	default:
		http.NotFound(w, r)
		return
	}
	switch body.Error {
	case Dropped:
		panic(http.ErrAbortHandler)
	case Down:
		http.Error(w, Marker, http.StatusBadGateway)
		return
	case SlowDown:
		body.Interval = SlowInterval
	}
	if body.Error != "" {
		body.Description = Marker
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	_ = json.MarshalWrite(w, body) // refusals too are a 200
}

func (s *Server) grant(form url.Values) (body reply) {
	if len(s.script) > 0 {
		body.Error, s.script = s.script[0], s.script[1:]
		return body
	}
	switch form.Get("grant_type") {
	case "refresh_token":
		i := slices.IndexFunc(s.tokens, func(t github.Token) bool {
			return !t.Refresh.Empty() && t.Refresh.Reveal() == form.Get("refresh_token")
		})
		if i < 0 {
			return reply{Error: "bad_refresh_token"}
		}
		s.tokens = slices.Delete(s.tokens, i, i+1)
	case "urn:ietf:params:oauth:grant-type:device_code":
		if form.Get("device_code") != deviceCode {
			return reply{Error: "incorrect_device_code"}
		}
		if s.held {
			return reply{Error: Pending}
		}
	default:
		return reply{Error: "unsupported_grant_type"}
	}
	t := s.issue()
	return reply{Access: t.Access.Reveal(), Refresh: t.Refresh.Reveal(), ExpiresIn: int(s.tokenLife / time.Second)}
}
