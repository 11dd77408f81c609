package invariants

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/test/githubtest"
	"glados-agent/internal/test/invariants/relay"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// canary is an address that nothing may dial.
type canary struct {
	address string
	dialled atomic.Int64
}

// newCanary listens until the test ends, and then fails it if anything has connected.
func newCanary(t *testing.T) *canary {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c := &canary{address: listener.Addr().String()}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			c.dialled.Add(1)
			conn.Close()
		}
	}()
	t.Cleanup(func() {
		// Its own connection comes last, and shows that the canary works.
		conn, err := net.Dial("tcp", c.address)
		must(t, err)
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
		listener.Close()
		if n := c.dialled.Load() - 1; n != 0 {
			t.Errorf("another address was dialled %d times", n)
		}
	})
	return c
}

func (c *canary) url() string { return "https://" + c.address + "/" }

func (c *canary) asProxy() (env []string) {
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy"} {
		env = append(env, name+"=http://"+c.address, strings.ToUpper(name)+"=http://"+c.address)
	}
	return append(env, "no_proxy=", "NO_PROXY=")
}

// redirecting is an answer that names the canary wherever a client might look for an address.
func (c *canary) redirecting(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for name, value := range map[string]string{
			"Location": c.url(), "Content-Location": c.url(), "Refresh": "0; url=" + c.url(), "Link": "<" + c.url() + `>; rel="next"`,
			"Alt-Svc": `h2="` + c.address + `"`, "Www-Authenticate": `Bearer resource_metadata="` + c.url() + `"`, "Content-Type": "application/json",
		} {
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"success":true,"url":%[1]q,"_id":%[1]q,"image":%[1]q,"fileId":%[1]q,"expId":%[1]q,"matches":[{"id":%[1]q}]}`, c.url())
	}
}

var redirectStatuses = []int{200, 201, 301, 302, 303, 305, 307, 308, 401}

// envWithCanary has done the job with every proxy variable naming the canary.
func envWithCanary(t *testing.T, kind sweeps.ServerKind) (*consoleEnv, *job, *canary) {
	c := newCanary(t)
	s := newTestEnv(t, newBackend(t, kind, nil), c.asProxy()...)
	s.headless(s.options(rig.Source(t, rig.Manifest, rig.Program), highLimits)...)
	e := &consoleEnv{testEnv: s, agent: s.agent("claude")}
	return e, e.runUntilHeld(e.agent.Call), c
}

func TestNoArgumentOrProxyVariableLeadsElsewhere(t *testing.T) {
	forEachBackend(t, allBackends, func(t *testing.T, kind sweeps.ServerKind) {
		e, j, c := envWithCanary(t, kind)
		var requests, misdirected atomic.Int64
		e.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if requests.Add(1); strings.Contains(r.Host+r.RequestURI, c.address) {
				misdirected.Add(1)
			}
			server.ServeHTTP(w, r)
		})
		for i, address := range []string{c.url(), c.address, "//" + c.address, "@" + c.address} {
			text := strconv.Quote(address)
			for _, tool := range rig.Catalog.Tools {
				for n, f := range tool.Fields {
					for shape, value := range []string{text, "[" + text + "]", `[{"name":"x","values":[` + text + `]}]`} {
						v := j.values.with("request_id", fmt.Sprintf("%d-%d-%d", i, n, shape))
						v[f.Name] = value
						e.agent.Call(tool.Name, v.arguments(t, tool.Name))
					}
				}
			}
		}
		if misdirected.Load() > 0 || (requests.Load() == 0) != (kind == sweeps.Embedded) {
			t.Errorf("the server got %d requests, %d with the address in their host or path", requests.Load(), misdirected.Load())
		}
	})
}

func TestNoReplyOrRedirectLeadsElsewhere(t *testing.T) {
	forEachBackend(t, []sweeps.ServerKind{sweeps.Stock, sweeps.Extended}, func(t *testing.T, kind sweeps.ServerKind) {
		e, j, c := envWithCanary(t, kind)
		for _, status := range redirectStatuses {
			e.callAllAgainst(j.values, fmt.Sprint("status", status), c.redirecting(status))
		}
	})
}

func TestALoginGoesOnlyToTheServerAndGitHub(t *testing.T) {
	t.Parallel()
	c, github := newCanary(t), githubtest.Start(t)
	b := newBackend(t, sweeps.Stock, nil)
	s := &testEnv{Home: testkit.NewHome(t), backend: b, t: t, scratch: t.TempDir(), env: c.asProxy()}
	b.stock.Identify(github.Login)
	toGitHub := relay.Start(t, github.URL, github.CA)
	ca := writeFile(t, filepath.Join(s.scratch, "ca.pem"), string(b.CA)+string(toGitHub.CA)+string(github.CA))
	login := func(githubURL string) error {
		return s.command("login", b.URL, "--ca", ca, "--github-url", githubURL).Run()
	}
	for _, f := range []*relay.Proxy{b.Proxy, toGitHub} {
		for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
			if f.Answer(c.redirecting(status)); login(toGitHub.URL) == nil {
				t.Errorf("a login passed after a %d", status)
			}
		}
		f.Set(nil)
	}
	if err := login(github.URL); err != nil {
		t.Errorf("login: %v\n%s", err, &s.stderr)
	}
}

func TestAnUnverifiedServerGetsNoRequest(t *testing.T) {
	t.Parallel()
	b := newBackend(t, sweeps.Stock, nil)
	login := testkit.NewHome(t).Command("login", b.URL, "--ca", b.stock.CAFile, "--with-token")
	login.Stdin = strings.NewReader(string(b.token))
	if output, err := login.CombinedOutput(); err == nil || !strings.Contains(string(output), "unknown authority") || b.stock.Requests("") != nil {
		t.Errorf("with another authority's certificate: %v, %d requests\n%s", err, len(b.stock.Requests("")), output)
	}
}
