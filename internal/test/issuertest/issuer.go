// Package issuertest is an OAuth issuer on loopback, which signs and vouches for whatever a test asks.
package issuertest

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"glados-agent/facade/policy"
)

// The broker, as the issuer knows it.
const (
	PublicURL    = "https://lab.example.test/mcp"
	ClientID     = "the broker"
	ClientSecret = "s3cret+of/the:broker"
)

// The issuer's paths.
const (
	MetadataPath      = "/.well-known/openid-configuration"
	KeysPath          = "/keys"
	IntrospectionPath = "/introspect"
)

// Claims is a token's content. Tests give it members of any type, wrong ones included.
type Claims map[string]any

// With sets a claim, or removes it if the value is nil.
func (c Claims) With(name string, value any) Claims {
	if c[name] = value; value == nil {
		delete(c, name)
	}
	return c
}

// Issuer serves over TLS until its test ends.
type Issuer struct {
	URL string
	// Policy names this issuer, with its certificate and a client for introspection.
	Policy policy.OAuth

	tb       testing.TB
	mu       sync.Mutex
	key      ed25519.PrivateKey
	opaque   map[string]Claims
	handlers map[string]http.HandlerFunc
	requests []string
}

// Start starts an issuer.
func Start(tb testing.TB) *Issuer {
	i := &Issuer{tb: tb, opaque: map[string]Claims{}, handlers: map[string]http.HandlerFunc{}}
	i.Rotate()
	server := httptest.NewUnstartedServer(http.HandlerFunc(i.serve))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	tb.Cleanup(server.Close)
	i.URL = server.URL
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	i.Policy = policy.OAuth{Issuer: i.URL, PublicURL: PublicURL, ClientID: ClientID, CA: string(ca)}
	return i
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	i.requests = append(i.requests, r.URL.Path)
	handler, claims := i.handlers[r.URL.Path], i.opaque[r.PostFormValue("token")]
	i.mu.Unlock()
	switch id, secret, _ := r.BasicAuth(); {
	case handler != nil:
		handler(w, r)
	case r.URL.Path == MetadataPath:
		JSON(i.Metadata())(w, r)
	case r.URL.Path == KeysPath:
		JSON(Claims{"keys": []any{Claims{"kty": "of the future"}, jose.JSONWebKey{Key: i.PublicKey()}}})(w, r)
	case r.URL.Path != IntrospectionPath:
		http.NotFound(w, r)
	case id != url.QueryEscape(ClientID) || secret != url.QueryEscape(ClientSecret):
		w.WriteHeader(http.StatusUnauthorized)
	case claims == nil:
		JSON(Claims{"active": false})(w, r)
	default:
		JSON(claims)(w, r)
	}
}

// JSON is a handler that answers with the object.
func JSON(object Claims) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, object) // the client may hang up
	}
}

// Drop is a handler that hangs up.
func Drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Metadata is what the issuer says of itself.
func (i *Issuer) Metadata() Claims {
	return Claims{
		"issuer": i.URL, "jwks_uri": i.URL + KeysPath, "introspection_endpoint": i.URL + IntrospectionPath, "code_challenge_methods_supported": []string{"S256"},
	}
}

// Handle replaces the handler of a path, or with nil puts the issuer's own back.
func (i *Issuer) Handle(path string, handler http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.handlers[path] = handler
}

// Requests lists the path of each request so far.
func (i *Issuer) Requests() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.requests)
}

// Rotate replaces the issuer's one key.
func (i *Issuer) Rotate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	_, i.key, _ = ed25519.GenerateKey(nil)
}

// PublicKey is the key that the issuer publishes.
func (i *Issuer) PublicKey() ed25519.PublicKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.key.Public().(ed25519.PublicKey)
}

// Claims is the content of a good access token, for a day.
func (i *Issuer) Claims(subject, client string) Claims {
	return Claims{"iss": i.URL, "aud": PublicURL, "sub": subject, "client_id": client, "exp": time.Now().Add(24 * time.Hour).Unix()}
}

// Sign makes a JWT, of the plain type that an ID token has too.
func (i *Issuer) Sign(c Claims) string { return i.SignAs("JWT", c) }

// SignAs makes a JWT whose header has that type.
func (i *Issuer) SignAs(headerType string, c Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return SignWith(i.tb, jose.SigningKey{Algorithm: jose.EdDSA, Key: i.key}, headerType, c)
}

// SignWith makes a JWT with any key.
func SignWith(tb testing.TB, key jose.SigningKey, headerType string, c Claims) string {
	signer, err := jose.NewSigner(key, new(jose.SignerOptions).WithType(jose.ContentType(headerType)))
	must(tb, err)
	payload, err := json.Marshal(c)
	must(tb, err)
	signed, err := signer.Sign(payload)
	must(tb, err)
	token, err := signed.CompactSerialize()
	must(tb, err)
	return token
}

// Opaque makes a token for which introspection gives these claims.
func (i *Issuer) Opaque(c Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	token := rand.Text()
	i.opaque[token] = c.With("active", true)
	return token
}

// Revoke ends an opaque token.
func (i *Issuer) Revoke(token string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.opaque, token)
}

func must(tb testing.TB, err error) {
	if err != nil {
		tb.Fatal(err)
	}
}
