package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"glados-agent/audit/remote"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/mongotest"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/testkit"
)

// wantServerRun runs cmd, with more environment, and checks its exit code and all that it printed.
func wantServerRun(t *testing.T, cmd *exec.Cmd, env string, code int, wants ...string) string {
	t.Helper()
	cmd.Env = append(cmd.Env, strings.Fields(env)...)
	output, _ := cmd.CombinedOutput()
	missing := func(want string) bool { return !strings.Contains(string(output), want) }
	if cmd.ProcessState.ExitCode() != code || slices.ContainsFunc(wants, missing) || !missing(mongotest.Password) {
		t.Errorf("%v: want exit %d and %q; got %d and:\n%s", cmd.Args[1:], code, wants, cmd.ProcessState.ExitCode(), output)
	}
	return string(output)
}

func TestServerSetUp(t *testing.T) {
	d := servertest.New(t)
	serve := func(args ...string) *exec.Cmd {
		return d.ServeCommand(append(args, "--introspection-url", d.Issuer.URL)...)
	}
	uriFile := filepath.Join(t.TempDir(), "uri")
	if err := os.WriteFile(uriFile, []byte("\ufeff"+d.Mongo.AdminURI()+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantServerRun(t, serve(), "GLADOS_MONGO_URI=", 1, "GLADOS_MONGO_URI is not set")
	wantServerRun(t, serve(), "GLADOS_MONGO_URI_FILE="+uriFile, 1, "both")
	wantServerRun(t, serve(), "GLADOS_MONGO_URI="+d.MongoURI+"&w=%"+mongotest.Password, 1, "not a usable MongoDB URI")
	wantServerRun(t, serve(), "GLADOS_MONGO_URI="+strings.Replace(d.MongoURI, "@", "x@", 1), 1, "refused the user name or password")
	wantServerRun(t, serve("--tls-key", d.CAFile), "", 1, "TLS certificate and key")
	wantServerRun(t, serve("--backend", "backend:5050"), "", 1, "http or https URL")
	wantServerRun(t, d.ServeCommand(), "", 1, "no way to check tokens", "GLADOS_CLIENT_SECRET")

	d.Mongo.Run("drop", remote.Collection)
	wantServerRun(t, serve(), "", 1, "agent_audit does not exist", "server init")
	wantServerRun(t, d.Command("init"), "", 1, "not authorized")
	for range 2 {
		wantServerRun(t, d.Command("init"), "GLADOS_MONGO_URI= GLADOS_MONGO_URI_FILE="+uriFile, 0, "is ready", remote.Role)
	}
	r := d.StartBinary("--roles", "user")
	_, privileged := r.Client(d.Alice.Token).User(t.Context())
	_, plain := r.Client(d.AddUser("bob", "user").Token).User(t.Context())
	if !errors.Is(privileged, glados.ErrDenied) || plain != nil || strings.Contains(r.Stderr.String(), "WARN") {
		t.Errorf("with --roles user: %v, %v\n%s", privileged, plain, r.Stderr)
	}
}

func TestServerAudit(t *testing.T) {
	d := servertest.New(t)
	killed, bob := d.StartBinary(), d.AddUser("bob\x1b[2J", "admin")
	for agent, token := range map[string]string{"claude": d.Alice.Token, "codex": bob.Token} {
		if _, err := killed.Client(token).List(glados.WithAgent(t.Context(), agent), glados.AllTitles); err != nil {
			t.Fatal(err)
		}
	}
	testkit.Eventually(t, "the records", func() bool { return len(d.Records("query")) == 2 })
	if err := killed.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	killed.Stop()
	d.StartBinary()
	testkit.Eventually(t, "the crash to be recorded", func() bool { return d.Records(remote.ActionDegraded) != nil })

	day := d.Records("query")[0].Time.UTC().Format(time.DateOnly)
	if all := wantServerRun(t, d.Command("audit"), "", 0, "alice", "claude", "bob␛[2J", "reaches back to", "when it was created"); strings.Contains(all, "\x1b") {
		t.Error("a user's name reached the terminal as it is")
	}
	if got := wantServerRun(t, d.Command("audit", "--user", "Alice@example.edu", "--since", day, "--until", day), "", 0, "claude"); strings.Contains(got, "codex") {
		t.Errorf("--user: %s", got)
	}
	wantServerRun(t, d.Command("audit", "--agent", "gemini"), "", 0, "degraded_mode", "Records shown: 1.")
	wantServerRun(t, d.Command("audit", "--until", "48h"), "", 0, "Records shown: 0.")
	wantServerRun(t, d.Command("audit", "--user", "nobody"), "", 1, "no GLADOS user")
	wantServerRun(t, d.Command("audit", "--since", "05/01/2027"), "", 1, "is not a time")
	wantServerRun(t, d.Command("audit", "--since", "1h", "--until", "2h"), "", 1, "must be later")

	lines, _ := d.Command("audit", "--json", "--agent", "claude").Output()
	first, _, _ := strings.Cut(string(lines), "\n")
	var record map[string]string
	if err := json.Unmarshal([]byte(first), &record); err != nil || record["user_name"] != "alice" || record["user_id"] != d.Alice.ID || record["action_type"] != "query" {
		t.Errorf("--json: %v\n%s", err, lines)
	}
}

func TestDescribeReachWarnsOfOverwrittenRecords(t *testing.T) {
	retention := remote.Retention{Oldest: time.Unix(1000, 0), RolledOver: true}
	for since, warns := range map[int64]bool{999: true, 1001: false} {
		if got := describeRetention(retention, time.Unix(since, 0)); !strings.Contains(got, "rolled over") || strings.Contains(got, "warning") != warns {
			t.Errorf("since %d: %s", since, got)
		}
	}
}
