package servertest

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
)

// The GitHub app that an Issuer knows.
const (
	ClientID     = "test-app"
	ClientSecret = "client-secret-91b4d2"
)

// Issuer checks tokens over TLS, both by RFC 7662 and as GitHub does.
type Issuer struct {
	URL, GitHubAPI string
	CA             []byte

	server *httptest.Server
	mu     sync.Mutex
	ids    map[string]string // by token
	issued int
	calls  int
	fault  http.HandlerFunc
}

// NewIssuer serves until the test ends.
func NewIssuer(tb testing.TB) *Issuer {
	i := &Issuer{ids: map[string]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /introspect", i.standard)
	mux.HandleFunc("POST /applications/"+ClientID+"/token", i.github)
	i.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		i.calls++
		fault := i.fault
		i.mu.Unlock()
		if fault == nil {
			fault = mux.ServeHTTP
		}
		fault(w, r)
	}))
	tb.Cleanup(i.server.Close)
	i.URL, i.GitHubAPI = i.server.URL+"/introspect", i.server.URL
	i.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.server.Certificate().Raw})
	return i
}

// Issue makes the token good, for a new GitHub user whose id it returns.
func (i *Issuer) Issue(token string) (githubID string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.issued++
	i.ids[token] = strconv.Itoa(1000 + i.issued)
	return i.ids[token]
}

// Revoke makes the token bad.
func (i *Issuer) Revoke(token string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.ids, token)
}

// Intercept has h answer every check, until it is called with nil.
func (i *Issuer) Intercept(h http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.fault = h
}

// Calls is how many checks have arrived.
func (i *Issuer) Calls() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.calls
}

func (i *Issuer) idOf(token string) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.ids[token]
}

func (i *Issuer) standard(w http.ResponseWriter, r *http.Request) {
	id := i.idOf(r.PostFormValue("token"))
	fmt.Fprintf(w, `{"active":%t,"sub":%q}`, id != "", id)
}

func (i *Issuer) github(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Token string `json:"access_token"`
	}
	user, password, _ := r.BasicAuth()
	if json.UnmarshalRead(r.Body, &body) != nil || user != ClientID || password != ClientSecret || i.idOf(body.Token) == "" {
		http.Error(w, `{"message":"Not Found"}`, http.StatusNotFound)
		return
	}
	fmt.Fprintf(w, `{"token":%q,"expires_at":null,"app":{"client_id":%q},"user":{"id":%s}}`, body.Token, ClientID, i.idOf(body.Token))
}
