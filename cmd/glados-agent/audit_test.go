package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"glados-agent/audit"
	"glados-agent/internal/test/testkit"
)

// liveAuditLog returns a locked home whose log is open and holds three records.
func liveAuditLog(t *testing.T) (testkit.Home, *audit.Log) {
	h := testkit.NewHome(t)
	lock, err := h.Dir.Lock()
	if err != nil {
		t.Fatal(err)
	}
	log, err := audit.Open(string(h.Dir), h.Vault.AuditKey(), audit.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = log.Close(), lock.Close() })
	log.Note(audit.Record{Agent: "claude", Action: "list_bundles", Result: audit.Success})
	log.Note(audit.Record{Agent: "codex", Action: "start_experiment", Result: audit.Failure, Error: "over_budget"})
	if err := log.Commit(audit.Record{Agent: "claude", Action: "odd\x1b[2J\u202e\u009b", Result: audit.Failure}); err != nil {
		t.Fatal(err)
	}
	return h, log
}

func wantAuditRun(t *testing.T, cmd *exec.Cmd, code int, wants ...string) string {
	t.Helper()
	out, _ := cmd.CombinedOutput()
	for _, want := range wants {
		if !strings.Contains(string(out), want) || cmd.ProcessState.ExitCode() != code {
			t.Errorf("%v: %v, want %d and %q in:\n%s", cmd.Args[1:], cmd.ProcessState, code, want, out)
		}
	}
	return string(out)
}

func TestAuditVerify(t *testing.T) {
	h, log := liveAuditLog(t)
	wantAuditRun(t, h.Command("audit", "verify"), 0, "ok:", "records 3", log.Head().MAC)
	wantAuditRun(t, h.Command("audit", "verify", "--json"), 0, `{"ok":true,"records":3,`, `"faults":[]`)

	path := filepath.Join(string(h.Dir), audit.FileName)
	data, _ := os.ReadFile(path)
	if err := os.WriteFile(path, bytes.Replace(data, []byte("codex"), []byte("other"), 1), 0o600); err != nil {
		t.Fatal(err)
	}
	wantAuditRun(t, h.Command("audit", "verify"), 1, "error: glados_audit.log, line 2: record 2 was changed", "hint:")
	wantAuditRun(t, h.Command("audit", "verify", "--json"), 1, `"ok":false`, `{"line":2,"seq":2,`)
	wantAuditRun(t, testkit.NewHome(t).Command("audit", "verify"), 1, "no such file", "hint:")
	wantAuditRun(t, h.Command("audit", "verfy"), 1, "unknown command")
}

func TestAuditTail(t *testing.T) {
	h, log := liveAuditLog(t)
	tail := func(args string) *exec.Cmd {
		return exec.Command(testkit.Binary(t), append([]string{"audit", "tail", "--home", string(h.Dir)}, strings.Fields(args)...)...)
	}
	for args, want := range map[string]string{
		"-n 1":                            "odd␛[2J<U+202E>",
		"-n 1 --json":                     `"action_taken":"odd\u001b[2J\u202e\u009b"`,
		"--agent claude --result success": "list_bundles",
		"--action start_experiment":       "over_budget",
		"--grep BUDGET":                   "codex",
	} {
		if out := wantAuditRun(t, tail(args), 0, want); strings.Count(out, "\n") != 1 {
			t.Errorf("%s: want one line, got:\n%s", args, out)
		}
	}
	wantAuditRun(t, tail("--result ok"), 1, "pending, success or failure")
	wantAuditRun(t, tail("-n -1"), 1, "0 or more")

	term := testkit.StartTerminal(t, tail("-f"), 120, 24)
	term.WaitFor("over_budget")
	log.Note(audit.Record{Action: "release", ArtifactID: "art-42"})
	term.WaitFor("art-42")
	term.Press("ctrl+c")
	if code := term.Wait(); code != 0 {
		t.Errorf("exit code %d after ctrl+c", code)
	}
}
