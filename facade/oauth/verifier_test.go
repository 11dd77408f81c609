package oauth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/issuertest"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
	"glados-agent/keys/trust"
)

// fixture is a verifier with its issuer. Its clock moves only when the test moves it.
type fixture struct {
	*issuertest.Issuer
	t        *testing.T
	verifier *Verifier
	now      time.Time
	secret   string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Issuer: issuertest.Start(t), t: t, now: time.Now(), secret: issuertest.ClientSecret}
	f.configure(f.Policy)
	return f
}

func (f *fixture) configure(config policy.OAuth) {
	var err error
	f.verifier, err = NewVerifier(config, func() (keys.Secret, error) { return keys.NewSecret(f.secret), nil }, func() time.Time { return f.now })
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) good() issuertest.Claims { return f.Claims("ada", "chat") }

func (f *fixture) advance(d time.Duration) { f.now = f.now.Add(d) }

func (f *fixture) verify(token string) (Holder, error) {
	return f.verifier.Verify(f.t.Context(), keys.NewSecret(token))
}

func (f *fixture) want(what, token string, want error) {
	f.t.Helper()
	holder, err := f.verify(token)
	if !errors.Is(err, want) || err == nil && holder.WebIdentity != (tools.WebIdentity{Issuer: f.URL, Subject: "ada", Client: "chat"}) {
		f.t.Errorf("%s: got %v and %v, want %v", what, holder, err, want)
	}
}

func TestClaimsAreCheckedHoweverTheyArrive(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		claim string
		value any
		want  error
	}{
		{"aud", []string{"other", issuertest.PublicURL}, nil},
		{"aud", issuertest.PublicURL + "/", nil},
		{"aud", issuertest.PublicURL + "2", errAudience},
		{"aud", "https://lab.example.test", errAudience},
		{"aud", nil, errAudience},
		{"iss", f.URL + "/other", errIssuer},
		{"exp", f.now.Unix() - 1, errExpired},
		{"exp", nil, errExpired},
		{"nbf", f.now.Unix() + 50, nil},
		{"nbf", f.now.Unix() + 3600, errEarly},
		{"sub", nil, errNoIdentity},
		{"sub", strings.Repeat("x", maxName+1), errNoIdentity},
		{"client_id", nil, errNoIdentity},
		{"typ", "Bearer", nil},
		{"typ", "ID", errKind},
		{"token_use", "id", errKind},
		{"token_type", "refresh_token", errKind},
		{"cnf", issuertest.Claims{"jkt": "a key"}, errKind},
	} {
		f.advance(time.Second)
		f.want(fmt.Sprint("a JWT with ", c), f.Sign(f.good().With(c.claim, c.value)), c.want)
		f.want(fmt.Sprint("an opaque token with ", c), f.Opaque(f.good().With(c.claim, c.value)), c.want)
	}
	f.want("azp", f.Sign(f.good().With("client_id", nil).With("azp", "chat")), nil)
	f.want("a JWT with no issuer", f.Sign(f.good().With("iss", nil)), errIssuer)
	f.want("an answer with no issuer", f.Opaque(f.good().With("iss", nil)), nil)
	f.want("an expiry in words", f.Sign(f.good().With("exp", "never")), errMalformed)
	f.Handle(issuertest.IntrospectionPath, issuertest.JSON(f.good()))
	f.want("an answer without active", "token", errInactive)
}

func TestIDTokensAreRefused(t *testing.T) {
	f := newFixture(t)
	for _, claim := range []string{"nonce", "at_hash", "c_hash"} {
		f.want(claim, f.Sign(f.good().With(claim, "x")), errKind)
	}
	both := f.good().With("aud", []string{"chat", issuertest.PublicURL})
	f.want("for its own client", f.Sign(both), errKind)
	f.want("a logout token", f.SignAs("logout+jwt", f.good()), errKind)
	f.want("marked as an access token", f.SignAs("at+jwt", both), nil)
}

func TestOnlyTheIssuersSignatureCounts(t *testing.T) {
	f := newFixture(t)
	parts, others := strings.Split(f.Sign(f.good()), "."), strings.Split(f.Sign(f.Claims("eve", "chat")), ".")
	for _, name := range []string{"none", "NONE", ""} {
		f.want("alg "+name, base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"alg":%q}`, name))+"."+parts[1]+".", errUnsigned)
	}
	f.want("HMAC under the public key", issuertest.SignWith(t, jose.SigningKey{Algorithm: jose.HS256, Key: []byte(f.PublicKey())}, "JWT", f.good()), errUnsigned)
	if requests := f.Requests(); requests != nil {
		t.Errorf("unsigned tokens cost the issuer %v", requests)
	}
	f.want("no signature", parts[0]+"."+parts[1]+".", errSignature)
	f.want("another token's signature", parts[0]+"."+parts[1]+"."+others[2], errSignature)
	f.want("another issuer's key", issuertest.Start(t).Sign(f.good()), errSignature)
}

func TestTheCommonKindsOfKey(t *testing.T) {
	f := newFixture(t)
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 1024)
	ecKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.Handle(issuertest.KeysPath, issuertest.JSON(issuertest.Claims{"keys": []jose.JSONWebKey{
		{Key: f.PublicKey(), Use: "enc"}, {Key: []byte("a shared secret")}, {Key: rsaKey.Public()}, {Key: ecKey.Public()},
	}}))
	f.want("RSA", issuertest.SignWith(t, jose.SigningKey{Algorithm: jose.RS256, Key: rsaKey}, "JWT", f.good()), nil)
	f.want("ECDSA", issuertest.SignWith(t, jose.SigningKey{Algorithm: jose.ES256, Key: ecKey}, "JWT", f.good()), nil)
	f.want("a key for encryption", f.Sign(f.good()), errSignature)
}

func TestTheIssuersWordGrowsStale(t *testing.T) {
	f := newFixture(t)
	signed, opaque, brief := f.Sign(f.good()), f.Opaque(f.good()), f.Opaque(f.good().With("exp", f.now.Unix()+2))
	for range 5 {
		f.want("signed", signed, nil)
		f.want("opaque", opaque, nil)
		f.want("brief", brief, nil)
	}
	if requests := f.Requests(); len(requests) != 4 {
		t.Errorf("the issuer got %v, want its metadata, its keys and two introspections", requests)
	}
	f.advance(3 * time.Second)
	f.want("expired since its introspection", brief, errExpired)
	f.Rotate()
	signed = f.Sign(f.good())
	f.want("a new key", signed, nil)
	f.Rotate()
	f.Revoke(opaque)
	f.advance(freshFor)
	f.want("a withdrawn key", signed, errSignature)
	f.want("a revoked token", opaque, errInactive)
}

func TestAnOutageRefusesTokensUntilItEnds(t *testing.T) {
	f := newFixture(t)
	tokens := []string{f.Sign(f.good()), f.Opaque(f.good())}
	for range 2 {
		f.Handle(issuertest.MetadataPath, issuertest.Drop)
		f.advance(freshFor)
		for range 2 * fetchBurst {
			f.want("signed, in the outage", tokens[0], trust.ErrBroken)
			f.want("opaque, in the outage", tokens[1], trust.ErrBroken)
		}
		f.Handle(issuertest.MetadataPath, nil)
		f.advance(fetchPeriod)
		f.want("signed, after it", tokens[0], nil)
		f.want("opaque, after it", tokens[1], nil)
	}
}

func TestJunkCostsTheIssuerLittle(t *testing.T) {
	f := newFixture(t)
	atWork, forged := f.Opaque(f.good()), issuertest.Start(t).Sign(f.good())
	f.want("before the flood", atWork, nil)
	f.advance(freshFor)
	before := len(f.Requests())
	for n := range 100 {
		f.want("forged", forged, errSignature)
		if _, err := f.verify(fmt.Sprint("junk", n)); !errors.Is(err, errInactive) && !errors.Is(err, ErrBusy) {
			t.Fatal(err)
		}
	}
	if n := len(f.Requests()) - before; n > 2*fetchBurst+introspectionBurst {
		t.Errorf("the issuer got %d requests", n)
	}
	f.want("a client at work", atWork, nil)
	f.want("a new JWT", f.Sign(f.good()), nil)
}

func TestChecksDoNotPileUpBehindASilentIssuer(t *testing.T) {
	f := newFixture(t)
	f.Handle(issuertest.MetadataPath, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	f.verifier.checks.Store(maxChecks)
	f.want("one too many", f.Sign(f.good()), ErrBusy)
	f.verifier.checks.Store(0)
	var checks sync.WaitGroup
	for range 10 {
		checks.Go(func() { f.want("waiting", f.Sign(f.good()), trust.ErrTimeout) })
	}
	checks.Wait()
	if requests := f.Requests(); len(requests) > fetchBurst {
		t.Errorf("the issuer got %v", requests)
	}
}

func TestOnlyTheNamedIssuerIsAsked(t *testing.T) {
	f, other := newFixture(t), issuertest.Start(t)
	redirect := http.RedirectHandler(other.URL+issuertest.KeysPath, http.StatusTemporaryRedirect).ServeHTTP
	metadata := func(key, value string) http.HandlerFunc { return issuertest.JSON(f.Metadata().With(key, value)) }
	needle := testkit.NewNeedle("reply")
	for _, c := range []struct {
		path    string
		handler http.HandlerFunc
		want    error
	}{
		{issuertest.MetadataPath, redirect, statusError(http.StatusTemporaryRedirect)},
		{issuertest.KeysPath, redirect, statusError(http.StatusTemporaryRedirect)},
		{issuertest.IntrospectionPath, redirect, statusError(http.StatusTemporaryRedirect)},
		{issuertest.MetadataPath, metadata("jwks_uri", other.URL+issuertest.KeysPath), errElsewhere},
		{issuertest.MetadataPath, metadata("introspection_endpoint", other.URL+issuertest.IntrospectionPath), errElsewhere},
		{issuertest.MetadataPath, metadata("introspection_endpoint", strings.Replace(f.URL, "https", "http", 1)), errElsewhere},
		{issuertest.MetadataPath, metadata("introspection_endpoint", ""), errNoIntrospection},
		{issuertest.MetadataPath, metadata("issuer", string(needle)), errOtherIssuer},
		{issuertest.MetadataPath, metadata("padding", strings.Repeat("x", maxReply)), errBadReply},
		{issuertest.IntrospectionPath, issuertest.JSON(issuertest.Claims{"active": needle}), errBadReply},
	} {
		f.configure(f.Policy)
		f.Handle(c.path, c.handler)
		if _, err := f.verify(f.Opaque(f.good())); !errors.Is(err, c.want) || needle.In([]byte(err.Error())) {
			t.Errorf("%s: got %v, want %v", c.path, err, c.want)
		}
		f.Handle(c.path, nil)
	}
	config := other.Policy
	config.CA = ""
	f.configure(config)
	f.want("an unknown certificate", "token", trust.ErrUnknownCA)
	if requests := other.Requests(); requests != nil {
		t.Errorf("the other host got %v", requests)
	}
}

func TestAnIssuerWithoutOpenIDConnect(t *testing.T) {
	f := newFixture(t)
	f.Handle(issuertest.MetadataPath, http.NotFound)
	f.Handle("/.well-known/oauth-authorization-server", issuertest.JSON(f.Metadata()))
	f.want("signed", f.Sign(f.good()), nil)
}

func TestIntrospectionNeedsAClient(t *testing.T) {
	f := newFixture(t)
	f.secret = "wrong"
	f.want("a wrong secret", f.Opaque(f.good()), statusError(http.StatusUnauthorized))
	f.Policy.ClientID = ""
	f.configure(f.Policy)
	f.want("no client", f.Opaque(f.good()), errOpaque)
}
