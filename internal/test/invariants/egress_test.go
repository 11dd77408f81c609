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
	"glados-agent/internal/test/invariants/front"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// trap is an address that nothing may dial.
type trap struct {
	address string
	dialled atomic.Int64
}

// newTrap listens until the test ends, and then fails it if anything has connected.
func newTrap(t *testing.T) *trap {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	tr := &trap{address: listener.Addr().String()}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			tr.dialled.Add(1)
			conn.Close()
		}
	}()
	t.Cleanup(func() {
		// Its own connection comes last, and shows that the trap works.
		conn, err := net.Dial("tcp", tr.address)
		must(t, err)
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
		listener.Close()
		if n := tr.dialled.Load() - 1; n != 0 {
			t.Errorf("another address was dialled %d times", n)
		}
	})
	return tr
}

func (tr *trap) url() string { return "https://" + tr.address + "/" }

func (tr *trap) asProxy() (env []string) {
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy"} {
		env = append(env, name+"=http://"+tr.address, strings.ToUpper(name)+"=http://"+tr.address)
	}
	return append(env, "no_proxy=", "NO_PROXY=")
}

// pointing is an answer that names the trap wherever a client might look for an address.
func (tr *trap) pointing(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for name, value := range map[string]string{
			"Location": tr.url(), "Content-Location": tr.url(), "Refresh": "0; url=" + tr.url(), "Link": "<" + tr.url() + `>; rel="next"`,
			"Alt-Svc": `h2="` + tr.address + `"`, "Www-Authenticate": `Bearer resource_metadata="` + tr.url() + `"`, "Content-Type": "application/json",
		} {
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"success":true,"url":%[1]q,"_id":%[1]q,"image":%[1]q,"fileId":%[1]q,"expId":%[1]q,"matches":[{"id":%[1]q}]}`, tr.url())
	}
}

var pointingStatuses = []int{200, 201, 301, 302, 303, 305, 307, 308, 401}

// trappedDesk has done the job with every proxy variable naming the trap.
func trappedDesk(t *testing.T, kind sweeps.ServerKind) (*desk, *job, *trap) {
	tr := newTrap(t)
	s := newSite(t, newBackEnd(t, kind, nil), tr.asProxy()...)
	s.headless(s.options(rig.Source(t, rig.Manifest, rig.Program), roomy)...)
	d := &desk{site: s, agent: s.agent("claude")}
	return d, d.hold(d.agent.Call), tr
}

func TestNoArgumentOrProxyVariableLeadsElsewhere(t *testing.T) {
	onEachBackEnd(t, everyBackEnd, func(t *testing.T, kind sweeps.ServerKind) {
		d, j, tr := trappedDesk(t, kind)
		var requests, strays atomic.Int64
		d.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if requests.Add(1); strings.Contains(r.Host+r.RequestURI, tr.address) {
				strays.Add(1)
			}
			server.ServeHTTP(w, r)
		})
		for i, address := range []string{tr.url(), tr.address, "//" + tr.address, "@" + tr.address} {
			text := strconv.Quote(address)
			for _, tool := range rig.Catalog.Tools {
				for n, f := range tool.Fields {
					for shape, value := range []string{text, "[" + text + "]", `[{"name":"x","values":[` + text + `]}]`} {
						v := j.values.with("request_id", fmt.Sprintf("%d-%d-%d", i, n, shape))
						v[f.Name] = value
						d.agent.Call(tool.Name, v.arguments(t, tool.Name))
					}
				}
			}
		}
		if strays.Load() > 0 || (requests.Load() == 0) != (kind == sweeps.Embedded) {
			t.Errorf("the server got %d requests, %d with the address in their host or path", requests.Load(), strays.Load())
		}
	})
}

func TestNoReplyOrRedirectLeadsElsewhere(t *testing.T) {
	onEachBackEnd(t, []sweeps.ServerKind{sweeps.Stock, sweeps.Extended}, func(t *testing.T, kind sweeps.ServerKind) {
		d, j, tr := trappedDesk(t, kind)
		for _, status := range pointingStatuses {
			d.callAllAgainst(j.values, fmt.Sprint("status", status), tr.pointing(status))
		}
	})
}

func TestALoginGoesOnlyToTheServerAndGitHub(t *testing.T) {
	t.Parallel()
	tr, github := newTrap(t), githubtest.Start(t)
	b := newBackEnd(t, sweeps.Stock, nil)
	s := &site{Home: testkit.NewHome(t), backEnd: b, t: t, scratch: t.TempDir(), env: tr.asProxy()}
	b.stock.Identify(github.Login)
	toGitHub := front.Start(t, github.URL, github.CA)
	ca := writeFile(t, filepath.Join(s.scratch, "ca.pem"), string(b.CA)+string(toGitHub.CA)+string(github.CA))
	login := func(githubURL string) error {
		return s.command("login", b.URL, "--ca", ca, "--github-url", githubURL).Run()
	}
	for _, f := range []*front.Front{b.Front, toGitHub} {
		for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
			if f.Answer(tr.pointing(status)); login(toGitHub.URL) == nil {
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
	b := newBackEnd(t, sweeps.Stock, nil)
	login := testkit.NewHome(t).Command("login", b.URL, "--ca", b.stock.CAFile, "--with-token")
	login.Stdin = strings.NewReader(string(b.token))
	if output, err := login.CombinedOutput(); err == nil || !strings.Contains(string(output), "unknown authority") || b.stock.Requests("") != nil {
		t.Errorf("with another authority's certificate: %v, %d requests\n%s", err, len(b.stock.Requests("")), output)
	}
}
