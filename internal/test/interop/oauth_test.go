//go:build interop

package interop

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/audit"
	"glados-agent/facade/policy"
	"glados-agent/internal/test/interop/scratch"
	"glados-agent/internal/test/testkit"
)

const (
	issuerURL      = "https://127.0.0.1:7718"
	otherIssuerURL = "https://127.0.0.1:7719"
	brokerClient   = "the-broker"
	brokerSecret   = "a secret: with+signs"
)

// webSetup is a console behind a reverse proxy that speaks TLS, with oidc-provider as its issuer.
type webSetup struct {
	*testing.T
	home    testkit.Home
	console *testkit.Terminal
	user    *scratch.User
	proxy   *httptest.Server
	format  string // of access tokens: jwt or opaque
	url     string
}

func startWeb(t *testing.T, format string) *webSetup {
	s := &webSetup{T: t, home: testkit.NewHome(t), user: newScriptUser(t), format: format}
	s.proxy = httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: consoleAddr}))
	t.Cleanup(s.proxy.Close)
	s.url = s.proxy.URL + "/mcp"
	cert, _ := asPEM(t, s.proxy.TLS.Certificates[0])
	ca, rules := filepath.Join(s.user.Home, "ca.pem"), filepath.Join(t.TempDir(), "policy.yml")
	must(t, os.WriteFile(ca, []byte(cert), 0o600))
	s.user.Env = append(s.user.Env, "NODE_EXTRA_CA_CERTS="+ca)
	const text = "pairing: always\noauth: {issuer: %q, public_url: %q, scope: lab, client_id: %s, ca: %q}\n"
	must(t, os.WriteFile(rules, fmt.Appendf(nil, text, issuerURL, s.url, brokerClient, cert), 0o600))
	store := s.home.Command("secret", "set", policy.OAuthSecret)
	store.Stdin = strings.NewReader(brokerSecret)
	must(t, store.Run())

	s.console = s.home.Console("--stage", addNums, "--listen", consoleAddr, "--policy", rules)
	s.startIssuer(issuerURL) // after the broker, which starts without it
	return s
}

func asPEM(t *testing.T, c tls.Certificate) (cert, key string) {
	der, err := x509.MarshalPKCS8PrivateKey(c.PrivateKey)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func (s *webSetup) startIssuer(address string) {
	cert, key := asPEM(s.T, s.proxy.TLS.Certificates[0])
	options := map[string]string{"issuer": address, "format": s.format, "cert": cert, "key": key, "client": brokerClient, "secret": brokerSecret}
	var output testkit.Output
	issuer := s.user.Command(scratch.Node(), "issuer.mjs", encode(s, options))
	issuer.Stdout, issuer.Stderr = &output, os.Stderr
	start(s, issuer)
	testkit.Eventually(s, "the issuer", func() bool { return strings.Contains(output.String(), "listening") })
}

type tokens struct {
	Access string `json:"access_token"`
	ID     string `json:"id_token"`
}

// signIn registers a client of that name, and signs in with it.
func (s *webSetup) signIn(issuer, resource, user, name string) (t tokens) {
	options := map[string]string{"issuer": issuer, "resource": resource, "user": user, "name": name}
	must(s, json.Unmarshal([]byte(s.user.Run(scratch.Node(), "signin.mjs", encode(s, options))), &t))
	return t
}

// wantRefused makes a call with the token, and checks the status and the audit log.
func (s *webSetup) wantRefused(token string, status int, recorded string) {
	s.Helper()
	r, err := http.NewRequest(http.MethodPost, s.url, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_bundles"}}`))
	must(s, err)
	r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	reply, err := s.proxy.Client().Do(r)
	must(s, err)
	defer reply.Body.Close()
	whole, err := httputil.DumpResponse(reply, true)
	must(s, err)
	if reply.StatusCode != status || strings.Contains(string(whole), "bundle_id") {
		s.Errorf("want %d and the record %q, got %s", status, recorded, whole)
	}
	testkit.Eventually(s, "the record "+recorded, func() bool {
		log, err := os.ReadFile(filepath.Join(string(s.home.Dir), audit.FileName))
		return err == nil && strings.Contains(string(log), recorded)
	})
	if found := testkit.Search(s, string(s.home.Dir), testkit.Needle(token)); found != nil {
		s.Errorf("the token is in %v", found)
	}
}

func TestTypeScriptSDKSignsInAndRunsTheWholeJob(t *testing.T) {
	for major, format := range map[int]string{1: "jwt", 2: "opaque"} {
		t.Run(fmt.Sprintf("v%d/%s", major, format), func(t *testing.T) {
			s := startWeb(t, format)
			finish := startJob(t, s.user, jobOptions{Major: major, URL: s.url, SignInAs: "ada"})
			s.console.WaitFor("admit ada through")
			s.console.Confirm()
			finish(s.console)

			// Introspection cannot say why a token is not active.
			because := func(reason string) string { return map[string]string{"jwt": reason, "opaque": "not active"}[format] }
			s.startIssuer(otherIssuerURL)
			brief := s.signIn(issuerURL, s.url, "ada", "brief")
			expired := time.After(2 * time.Second)
			s.wantRefused(s.signIn(issuerURL, s.proxy.URL+"/other", "ada", "chat").Access, http.StatusUnauthorized, "another audience")
			s.wantRefused(s.signIn(otherIssuerURL, s.url, "ada", "chat").Access, http.StatusUnauthorized, because("another issuer"))
			eve := s.signIn(issuerURL, s.url, "eve", "chat")
			s.wantRefused(eve.Access, http.StatusOK, `subject \"eve\"`)
			s.wantRefused(eve.ID, http.StatusUnauthorized, "another audience")
			if parts := strings.Split(eve.Access, "."); format == "jwt" {
				s.wantRefused("eyJhbGciOiJub25lIn0."+parts[1]+".", http.StatusUnauthorized, "not signed") // {"alg":"none"}
			}
			<-expired
			s.wantRefused(brief.Access, http.StatusUnauthorized, because("has expired"))
		})
	}
}
