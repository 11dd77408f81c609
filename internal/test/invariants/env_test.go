package invariants

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/test/invariants/hooked"
	"glados-agent/internal/test/invariants/relay"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

var allBackends = []sweeps.ServerKind{sweeps.Embedded, sweeps.Stock, sweeps.Extended}

func forEachBackend(t *testing.T, kinds []sweeps.ServerKind, test func(*testing.T, sweeps.ServerKind)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// backend is what a home logs in to. The embedded engine has a login too, set aside by --local, so that there is a token to leak.
type backend struct {
	*relay.Proxy
	kind  sweeps.ServerKind
	token testkit.Needle
	// failpoints, if set, has every process but the gateways run the hooked build.
	failpoints *hooked.Failpoints

	stock      *stocktest.Server      // unless Extended
	deployment *servertest.Deployment // if Extended
	stderr     testkit.Output         // of glados-agent server
}

func newBackend(t *testing.T, kind sweeps.ServerKind, failpoints *hooked.Failpoints) *backend {
	b := &backend{kind: kind, failpoints: failpoints}
	if kind == sweeps.Extended {
		b.startServer(t)
		return b
	}
	b.stock, b.token = stocktest.Start(t), testkit.NewNeedle("token")
	b.stock.Identify(func(token string) string { return map[string]string{string(b.token): stocktest.Login}[token] })
	b.Proxy = relay.Start(t, b.stock.URL, b.stock.CA)
	return b
}

func (b *backend) startServer(t *testing.T) {
	d := servertest.New(t)
	b.deployment, b.token = d, testkit.Needle(d.Alice.Token)
	cmd := b.build(d.ServeCommand("--github-api", d.Issuer.GitHubAPI))
	cmd.Env = append(cmd.Env, "GLADOS_CLIENT_ID="+servertest.ClientID, "GLADOS_CLIENT_SECRET="+servertest.ClientSecret)
	cmd.Stdout, cmd.Stderr = &b.stderr, &b.stderr
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	var address string
	testkit.Eventually(t, "the server to be ready", func() (ready bool) {
		_, rest, _ := strings.Cut(b.stderr.String(), "msg=ready url=")
		address, _, ready = strings.Cut(rest, "\n")
		return ready
	})
	b.Proxy = relay.Start(t, address, d.CA)
}

func (b *backend) build(cmd *exec.Cmd) *exec.Cmd {
	if b.failpoints == nil {
		return cmd
	}
	return b.failpoints.Use(cmd)
}

// testEnv is a home that is logged in to a back end, and all that its processes print.
type testEnv struct {
	testkit.Home
	*backend
	t *testing.T
	// scratch is each process's TMPDIR, HOME and working folder.
	scratch string
	env     []string
	stderr  testkit.Output
}

func newTestEnv(t *testing.T, b *backend, env ...string) *testEnv {
	s := &testEnv{Home: testkit.NewHome(t), backend: b, t: t, scratch: t.TempDir(), env: env}
	login := s.command("login", b.URL, "--ca", b.CAFile, "--with-token")
	login.Stdin, login.Stdout = strings.NewReader(string(b.token)), &s.stderr
	if err := login.Run(); err != nil {
		t.Fatalf("login: %v\n%s", err, &s.stderr)
	}
	return s
}

func (s *testEnv) command(args ...string) *exec.Cmd {
	cmd := s.Command(args...)
	cmd.Dir, cmd.Stderr = s.scratch, &s.stderr
	cmd.Env = append(append(cmd.Environ(), "TMPDIR="+s.scratch, "HOME="+s.scratch, "GOTRACEBACK=all"), s.env...)
	return cmd
}

// highLimits lifts the limits that a test would meet by its speed alone.
const highLimits = `limits:
  calls_per_second: 100000
  server_calls_per_hour: 100000
  running_experiments: 100
  unreviewed_experiments: 100000
`

// options stages the source under the policy.
func (s *testEnv) options(source, policy string) []string {
	return []string{"--stage", source, "--policy", writeFile(s.t, filepath.Join(s.t.TempDir(), "policy.yml"), policy)}
}

func (s *testEnv) serve(args ...string) *exec.Cmd {
	if s.kind == sweeps.Embedded {
		args = append(args, "--local")
	}
	return s.build(s.command(append(args, "--listen", "127.0.0.1:0")...))
}

func (s *testEnv) console(args ...string) *testkit.Terminal {
	s.t.Helper()
	console := testkit.StartTerminal(s.t, s.serve(args...), 100, 30)
	console.WaitFor("Audit stream")
	return console
}

func (s *testEnv) headless(args ...string) *testkit.Headless {
	s.t.Helper()
	return serveHeadless(s.t, s.serve(append(args, "--headless")...), &s.stderr)
}

func serveHeadless(t *testing.T, cmd *exec.Cmd, stderr *testkit.Output) *testkit.Headless {
	t.Helper()
	h, before := &testkit.Headless{Cmd: cmd}, len(stderr.String())
	cmd.Stdout, cmd.Stderr = stderr, stderr
	must(t, cmd.Start())
	t.Cleanup(h.Kill)
	testkit.Eventually(t, "the facade to be ready", func() bool {
		printed := stderr.String()[before:]
		if strings.Contains(printed, "error: ") {
			t.Fatal(printed)
		}
		return strings.Contains(printed, "ready: ")
	})
	return h
}

func (s *testEnv) agent(name string) *testkit.Agent {
	s.t.Helper()
	return testkit.Connect(s.t, s.command("mcp", "--agent", name))
}

// selectNewest moves to the newest item of the console's queue, once that has the title.
func selectNewest(console *testkit.Terminal, title string) {
	console.WaitUntil("the newest item to be "+title, func(screen string) bool {
		if strings.Contains(selectedLine(screen), title) {
			return true
		}
		console.Press("end")
		return false
	})
}

func selectedLine(screen string) string {
	_, rest, _ := strings.Cut(screen, "▸")
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

// inProcess opens the broker of a home that no process is using, until the test ends or closes it.
func inProcess(t *testing.T, h testkit.Home) *rig.Rig {
	t.Helper()
	r := &rig.Rig{TB: t, Home: h}
	r.Open()
	t.Cleanup(r.Close)
	return r
}
