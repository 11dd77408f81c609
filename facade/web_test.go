package facade_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/gateway"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/internal/test/issuertest"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// webScene is a broker with an issuer in its policy, and its HTTP listener.
type webScene struct {
	*rig.Rig
	issuer *issuertest.Issuer
	addr   string
}

func onTheWeb(t *testing.T) *webScene {
	t.Parallel()
	s := &webScene{Rig: rig.New(t), issuer: issuertest.Start(t)}
	s.Policy(func(p *policy.Policy) { p.OAuth = s.issuer.Policy })
	s.listen()
	return s
}

func (s *webScene) listen() {
	server, err := gateway.ServeHTTP("127.0.0.1:0", gateway.Info{Catalog: rig.Catalog}, s.Gate.Calls)
	s.Must(err)
	s.Cleanup(func() { _ = server.Close() })
	s.addr = server.Addr()
}

func (s *webScene) token(subject, client string) string {
	return s.issuer.Sign(s.issuer.Claims(subject, client))
}

// send makes a request as the proxy would, and returns the status, the challenge and the body as one text.
func (s *webScene) send(method, path string, headers ...string) string {
	r, err := http.NewRequest(method, "http://"+s.addr+path, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_access"}}`))
	s.Must(err)
	headers = append([]string{"Host", "lab.example.test", "Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers...)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	r.Host = r.Header.Get("Host")
	reply, err := http.DefaultClient.Do(r)
	s.Must(err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	s.Must(err)
	return fmt.Sprintf("%d %s %s", reply.StatusCode, reply.Header.Get("WWW-Authenticate"), body)
}

func (s *webScene) call(token string, headers ...string) string {
	return s.send(http.MethodPost, "/mcp", append(headers, "Authorization", "Bearer "+token)...)
}

func (s *webScene) want(reply, status string, parts ...string) {
	s.Helper()
	if !strings.HasPrefix(reply, status+" ") || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(reply, part) }) {
		s.Errorf("got %s\nwant %s with %q", reply, status, parts)
	}
}

func (s *webScene) wantWaiting(n int) {
	s.Helper()
	if items := s.Gate.Queue.Items(); len(items) != n {
		s.Fatalf("want %d items, got %v", n, items)
	}
}

// open prepares the admission of the token's holder, and returns the name that it would get.
func (s *webScene) open(token string) (*facade.Confirmation, string) {
	s.Helper()
	s.want(s.call(token), "200", "pairing_required")
	c, err := s.Gate.Queue.Open(s.Item(facade.WebItem).ID)
	s.Must(err)
	s.Cleanup(c.Close)
	return c, c.Facts[0].Value
}

func (s *webScene) admit(token string) string {
	s.Helper()
	c, name := s.open(token)
	s.Confirm(c, nil)
	return name
}

func (s *webScene) wantRecord(detail string) {
	s.Helper()
	testkit.Eventually(s, "the record "+detail, func() bool {
		return slices.ContainsFunc(s.Gate.Recent(100), func(r audit.Record) bool { return strings.Contains(r.Detail, detail) })
	})
}

func agentIs(name string) string { return `"agent":"` + name + `"` }

func TestWebClientsAreToldWhereToSignIn(t *testing.T) {
	const metadata = "/.well-known/oauth-protected-resource"
	s := onTheWeb(t)
	s.Policy(func(p *policy.Policy) {
		p.OAuth.PublicURL, p.OAuth.Scope = "https://lab.example.test/ada/mcp", "lab run"
	})
	for _, path := range []string{metadata, metadata + "/ada/mcp"} {
		s.want(s.send(http.MethodGet, path), "200", `"resource":"https://lab.example.test/ada/mcp"`, `"authorization_servers":["`+s.issuer.URL+`"]`, `["lab","run"]`)
	}
	for _, path := range []string{"/mcp", "/ada/mcp"} {
		s.want(s.send(http.MethodPost, path), "401", `resource_metadata="https://lab.example.test`+metadata+`/ada/mcp"`, `scope="lab run"`)
	}
	s.want(s.send(http.MethodGet, metadata+"/other"), "404")
	s.want(s.send(http.MethodPost, "/mcp", "Host", "LAB.example.test:443", "Origin", "https://LAB.example.test"), "401")
	for _, header := range [][]string{{"Host", "lab.example.test:81"}, {"Host", "a.lab.example.test"}, {"Origin", "http://lab.example.test"}, {"Origin", "https://other.test"}} {
		s.want(s.send(http.MethodPost, "/mcp", header...), "403")
	}
	s.Policy(func(p *policy.Policy) { p.OAuth = policy.OAuth{} })
	s.want(s.send(http.MethodGet, metadata), "403")
	s.want(s.send(http.MethodGet, metadata, "Host", s.addr), "404")
}

func TestAWebIdentityIsAdmittedKeptAndRevoked(t *testing.T) {
	s := onTheWeb(t)
	s.Policy(func(p *policy.Policy) { p.Pairing = policy.PairingAlways })
	token := s.token("ada", "chat")
	c, name := s.open(token)
	if c.Confirm("AAAA-AAAA", facade.Attention{}) == nil {
		t.Fatal("a wrong token admitted it")
	}
	s.want(s.call(token), "200", "pairing_required")
	s.wantWaiting(1)
	s.Confirm(c, nil)
	s.wantWaiting(0)

	s.Restart()
	s.listen()
	s.want(s.call(token), "200", agentIs(name))
	s.Must(s.Gate.Secrets.Set(policy.OAuthSecret, keys.NewSecret(issuertest.ClientSecret)))
	s.want(s.call(s.issuer.Opaque(s.issuer.Claims("ada", "chat"))), "200", agentIs(name))
	s.want(s.call(s.token("eve", "chat")), "200", "pairing_required")
	s.want(s.call(s.token("ada", "other")), "200", "pairing_required")
	s.wantRecord(`a new web identity waits: subject "eve"`)

	connected := s.Agent("")
	connected.Identity, _ = s.Gate.Calls.AdmitToken(t.Context(), keys.NewSecret(token))
	s.Must(s.Gate.Agents.Revoke(name))
	connected.Refused(tools.Denied, tools.GetAccess, "{}")
	s.want(s.call(token), "403", "revoked")
	s.wantWaiting(2)
	s.Must(s.Gate.Agents.Readmit(name))
	if again := s.admit(token); again == name {
		t.Errorf("it got the name %s back", name)
	}
}

func TestAWebAgentsNameIsItsOwn(t *testing.T) {
	s := onTheWeb(t)
	token := s.token("ada", "chat")
	c, taken := s.open(token)
	s.Agent(taken).Call(tools.GetAccess, "{}")
	if c.Confirm(c.Token(), facade.Attention{}) == nil {
		t.Fatal("it took the name of an agent that had called")
	}
	second, _ := s.open(token)
	name := s.admit(token)
	if second.Confirm(second.Token(), facade.Attention{}) == nil {
		t.Error("one identity got two names")
	}
	s.Agent(name).Refused(tools.PairingRequired, tools.GetAccess, "{}")
	if _, err := s.Gate.Agents.IssueBearer(name); err == nil {
		t.Error("the name was given a bearer")
	}
	pairing, err := s.Gate.Queue.Pair(name)
	s.Must(err)
	defer pairing.Close()
	if len(pairing.Warnings) != 1 || pairing.Warnings[0].Short != "replaces a web client" {
		t.Errorf("pairing the name warns of %v", pairing.Warnings)
	}
}

func TestFewWebIdentitiesWait(t *testing.T) {
	s := onTheWeb(t)
	for n := range 20 {
		s.call(s.token("eve", fmt.Sprint(n)))
	}
	s.wantWaiting(2)
	for n := range 20 {
		s.call(s.token(fmt.Sprint(n), "chat"))
	}
	s.wantWaiting(5)
	s.want(s.call(s.token("ada", "chat")), "429", "too many new clients")

	s.Must(s.Gate.Queue.Deny([]string{s.Gate.Queue.Items()[0].ID}, "not mine"))
	s.want(s.call(s.token("eve", "0")), "403", "not mine")
	c, _ := s.open(s.token("ada", "chat"))
	s.Must(s.Gate.Queue.Deny([]string{s.Item(facade.WebItem).ID}, ""))
	if c.Confirm(c.Token(), facade.Attention{}) == nil {
		t.Error("a denied identity was admitted")
	}
	s.Advance(time.Hour)
	s.wantWaiting(0)
	s.admit(s.token("ada", "chat"))
}

func TestBadTokensAreRefusedAndRecordedInFewRecords(t *testing.T) {
	s := onTheWeb(t)
	s.admit(s.token("ada", "chat"))
	before := s.Gate.Status().Records
	good := func() issuertest.Claims { return s.issuer.Claims("ada", "chat") }
	var sent []testkit.Needle
	for n := range 20 {
		for reason, token := range map[string]string{
			"another audience": s.issuer.Sign(good().With("aud", fmt.Sprint(n))),
			"another issuer":   s.issuer.Sign(good().With("iss", fmt.Sprint(n))),
			"has expired":      s.issuer.Sign(good().With("exp", n+1)),
			"not signed":       "eyJhbGciOiJub25lIn0." + strings.Split(s.issuer.Sign(good()), ".")[1] + ".", // {"alg":"none"}
		} {
			s.want(s.call(token), "401", `error="invalid_token"`, "resource_metadata=", reason)
			s.wantRecord(reason)
			sent = append(sent, testkit.Needle(token))
		}
	}
	s.wantWaiting(0)
	s.Restart()
	if n := s.Gate.Status().Records - before; n > 15 {
		t.Errorf("%d refusals took %d records", len(sent), n)
	}
	if found := testkit.Search(t, string(s.Dir), sent[:4]...); found != nil {
		t.Errorf("a token is in %v", found)
	}
}

func TestLocalBearersNeverReachTheIssuer(t *testing.T) {
	s := onTheWeb(t)
	s.Must(s.Gate.Secrets.Set(policy.OAuthSecret, keys.NewSecret(issuertest.ClientSecret)))
	old, err := s.Gate.Agents.IssueBearer("notebook")
	s.Must(err)
	bearer, err := s.Gate.Agents.IssueBearer("notebook")
	s.Must(err)
	s.want(s.call(bearer.Reveal(), "Host", s.addr), "200", agentIs("notebook"))
	for _, wrong := range []string{old.Reveal(), `"` + bearer.Reveal() + `"`, bearer.Reveal()[:20]} {
		s.want(s.call(wrong), "401")
	}
	if requests := s.issuer.Requests(); requests != nil {
		t.Errorf("the issuer got %v", requests)
	}
}

func TestAnIssuerThatCannotBeAskedRefusesOnlyWebClients(t *testing.T) {
	s := onTheWeb(t)
	token := s.token("ada", "chat")
	name := s.admit(token)
	s.want(s.call("opaque"), "503")
	s.wantRecord("secret set " + policy.OAuthSecret)

	s.issuer.Handle(issuertest.MetadataPath, issuertest.Drop)
	s.Restart()
	s.listen()
	s.want(s.call(token), "503", "try again")
	s.wantRecord("the issuer failed")
	s.Agent("local").Call(tools.GetAccess, "{}")
	s.issuer.Handle(issuertest.MetadataPath, nil)
	s.want(s.call(token), "200", agentIs(name))
}

func TestAnotherIssuerInThePolicyHoldsAtOnce(t *testing.T) {
	s := onTheWeb(t)
	token := s.token("ada", "chat")
	s.admit(token)
	connected := s.Agent("")
	connected.Identity, _ = s.Gate.Calls.AdmitToken(t.Context(), keys.NewSecret(token))
	c, _ := s.open(s.token("bob", "chat"))

	s.issuer = issuertest.Start(t)
	s.Policy(func(p *policy.Policy) { p.OAuth = s.issuer.Policy })
	s.wantWaiting(0)
	if c.Confirm(c.Token(), facade.Attention{}) == nil {
		t.Error("an identity of the earlier issuer was admitted")
	}
	connected.Refused(tools.PairingRequired, tools.GetAccess, "{}")
	s.want(s.call(token), "401", "another issuer")
	s.want(s.call(s.token("ada", "chat")), "200", "pairing_required")
}

func TestADamagedHomeAsksNoIssuer(t *testing.T) {
	s := onTheWeb(t)
	s.Close()
	s.Must(os.Remove(filepath.Join(string(s.Dir), audit.HeadFileName)))
	s.Open()
	s.listen()
	s.want(s.call(s.token("ada", "chat")), "503", "integrity")
	s.Confirm(s.Gate.Queue.Open(s.Item(facade.RepairItem).ID))
	s.want(s.call(s.token("ada", "chat"), "Host", s.addr), "401")
	if requests := s.issuer.Requests(); requests != nil {
		t.Errorf("the issuer got %v", requests)
	}
}
