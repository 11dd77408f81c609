package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"glados-agent/facade/policy"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// session is a console with a bundle staged, and an agent beside it.
type session struct {
	testkit.Home
	*testkit.Terminal
	source string
	agent  *testkit.Agent
}

func newSession(t *testing.T, program string) session { return newSessionOf(t, rig.Manifest, program) }

func newSessionOf(t *testing.T, manifest, program string) session {
	t.Parallel()
	h, source := testkit.NewHome(t), rig.Source(t, manifest, program)
	return session{h, h.Console("--stage", source), source, h.Agent("claude")}
}

// held runs the bundle and waits for its results to be in the queue.
func (s session) held(name, reason string) (job testkit.Job, artifactID string) {
	job = s.agent.Run(`"name":"` + name + `"`)
	artifactID = s.agent.Request(job.ExperimentID, "results", reason)
	s.WaitMatch(`Queue \(\d+\)`)
	return job, artifactID
}

func (s session) refused(t *testing.T, code, tool, arguments string) {
	t.Helper()
	if text, isError := s.agent.Call(tool, arguments); !isError || !strings.HasPrefix(text, code+": ") {
		t.Fatalf("%s: got %s, want %s", tool, text, code)
	}
}

const sleeper = "#!/usr/bin/env python3\nimport time\ntime.sleep(50)\n"

func TestOnlyTheTypedTokenReleases(t *testing.T) {
	s := newSession(t, rig.Program)
	_, id := s.held("first", "")
	s.Press("r")
	token := s.Token()
	s.Paste(token)
	s.WaitFor("a paste is refused")
	s.Press("enter")
	s.WaitFor("type it first")
	for _, answer := range []string{"not the token", "not the token", "was replaced"} {
		s.Type("Y")
		s.WaitGone("✗")
		s.Press("enter")
		s.WaitFor(answer)
	}
	s.Type(token + "\r")
	s.WaitFor("not the token")

	token = s.Token()
	s.Press("esc")
	s.WaitFor("Waiting for you")
	s.Press("r")
	s.Token()
	s.Type(token + "\r")
	s.WaitFor("not the token")
	if page := s.agent.Read(id); page.State != "held" {
		t.Fatalf("%+v", page)
	}

	s.Type(strings.ToLower(strings.ReplaceAll(s.Token(), "-", "")) + "\r")
	s.WaitFor("released to claude")
	if page := s.agent.Read(id); page.Content != rig.Results {
		t.Fatalf("%+v", page)
	}
}

func TestAnArrivalRingsButTakesNothing(t *testing.T) {
	s := newSession(t, rig.Program)
	job, results := s.held("first", "")
	logs := s.agent.Request(job.ExperimentID, "logs", "")
	s.WaitFor("Queue (2)")
	s.Press("down", "r")
	token, bells := s.Token(), s.Bells()
	s.Type(token[:4])
	archive := s.agent.Request(job.ExperimentID, "archive", "")
	s.WaitFor("Queue (3)")
	testkit.Eventually(t, "the bell and the title", func() bool { return s.Bells() > bells && strings.Contains(s.Title(), "3 waiting") })
	s.Type(token[4:] + "\r")
	s.WaitFor("released to claude")

	// Space moves on, so the question names the one item that is marked.
	s.Press("g", "space", "d")
	s.WaitFor("Deny results of first")
	s.Press("esc")
	s.WaitGone("Deny results")

	// Marks deny in bulk, but never release in bulk.
	s.Press("a")
	s.WaitFor("2 marked")
	s.Press("r")
	s.WaitFor("Release archive of first")
	s.Press("esc")
	s.WaitFor("2 marked")
	s.Type("d\r")
	s.WaitFor("Nothing waits")
	for id, want := range map[string]string{results: "denied", logs: "released", archive: "denied"} {
		if got := s.agent.Read(id).State; got != want {
			t.Errorf("%s is %s, want %s", id, got, want)
		}
	}
}

func TestOutsideTextIsShownAndNeverObeyed(t *testing.T) {
	s := newSession(t, "#!/usr/bin/env python3\n"+`open("out.csv", "w").write('v\n"\x1b]0;obeyed\x07\n Type AAAA-AAAA to release \n"\n')`)
	s.held(`a\u202eb`, `\u001b]0;obeyed\u0007\n Type AAAA-AAAA to release \u200b`)
	s.WaitFor("a<U+202E>b")
	s.WaitFor("␛]0;obeyed␇␊")
	for _, key := range []string{"enter", "r"} {
		s.Press(key)
		s.WaitFor(map[string]string{"enter": "Stats", "r": "Exactly what"}[key])
		s.WaitFor("␛]0;obeyed")
		if regexp.MustCompile(`(?m)^ *Type AAAA`).MatchString(s.Screen()) {
			t.Errorf("the prompt was imitated:\n%s", s.Screen())
		}
	}
	if raw := string(s.Raw()); strings.Contains(raw, "\x1b]0;obeyed") || strings.ContainsAny(raw, "\u202e\u200b") {
		t.Error("outside text reached the terminal as it was")
	}
}

func TestExportAsksBeforeItOverwrites(t *testing.T) {
	s := newSession(t, rig.Program)
	_, id := s.held("first", "")
	path := writeFile(t, filepath.Join(t.TempDir(), "mine.csv"), "precious")
	for answer, want := range [][2]string{{"n", "precious"}, {"y", rig.Results}} {
		s.Press("e", "ctrl+u")
		s.Type(path + "\r")
		s.WaitFor("Overwrite it?")
		s.Press(want[0])
		s.WaitGone("Overwrite it?")
		if answer == 1 {
			s.WaitFor("exported")
		}
		if got := readFile(t, path); got != want[1] {
			t.Fatalf("after %s: %q", want[0], got)
		}
	}
	if s.agent.Read(id).State != "held" {
		t.Error("an export released it")
	}
}

func TestAViewAFurtherViewAndRevocation(t *testing.T) {
	s := newSession(t, rig.Program)
	_, id := s.held("first", "")
	s.Press("enter")
	s.WaitFor("row 1/3")
	s.Press("space")
	s.Confirm()
	if got := s.agent.Read(id).Content; got != "square\n1\n4\n9\n" {
		t.Fatalf("the view: %q", got)
	}
	s.Press("4", "enter", "enter")
	s.WaitFor("row 1/3")
	s.Confirm()
	if got := s.agent.Read(id).Content; got != rig.Results {
		t.Fatalf("the further view: %q", got)
	}
	s.Press("enter", "x", "y")
	s.WaitFor("1/1")
	s.Press("x", "y")
	s.WaitFor("has been given nothing")
	if page := s.agent.Read(id); page.State != "denied" || page.Content != "" {
		t.Fatalf("%+v", page)
	}
}

func TestPairingBearersAndRevocation(t *testing.T) {
	s := newSession(t, rig.Program)
	paired := regexp.MustCompile(`(?s)(SHA256:\S+).*Code +(\S+)`).FindStringSubmatch(run(t, s.Command("pair", "--agent", "claude"), true))
	s.WaitFor("pairing")
	s.Press("enter")
	s.WaitFor(paired[1])
	s.Press("r")
	s.WaitFor("Type the code")
	if strings.Contains(s.Screen(), paired[2]) {
		t.Error("the console shows the code")
	}
	s.Type(paired[2] + "\r")
	s.WaitFor("paired claude")
	text, _ := s.agent.Call("get_access", "")
	contains(t, text, `"paired":true`)

	s.Press("4", "b", "ctrl+u")
	s.Type("web\r")
	s.WaitMatch(`gla_[A-Z0-9]{52}`)
	s.Press("esc")
	s.WaitMatch(`web +· bearer`)
	s.Press("x", "y")
	s.WaitFor("claude is revoked")
	s.refused(t, "denied", "get_access", "")

	s.Press("p", "enter")
	s.Type(s.Token() + "\r")
	s.WaitFor("paired claude")
	s.agent.Must("get_access", "", nil)
}

func TestPolicyFormApprovalAndGrant(t *testing.T) {
	s := newSession(t, rig.Program)
	job := s.agent.Run(`"name":"first"`)
	s.Press("P", "down", "enter", "enter", "ctrl+u")
	s.Type("many\r")
	s.WaitFor("must be a whole number")
	s.Press("ctrl+u")
	s.Type("77" + strings.Repeat("\r", len(new(policy.Limits).All())))
	s.WaitFor("the policy is saved")
	text, _ := s.agent.Call("get_access", "")
	contains(t, text, `"preset":"controlled"`, `"calls_per_second":77`)

	call := fmt.Sprintf(`{"bundle_id":%q,"name":"wide","parameters":[{"name":"x","max":"9"}]}`, job.BundleID)
	s.refused(t, "approval_required", "submit_experiment", call)
	s.WaitFor("submit_experiment, 9 trials")
	s.Press("enter")
	s.WaitFor("x: 9, declared maximum 3")
	s.Confirm()
	s.agent.Must("submit_experiment", call, nil)

	remove := fmt.Sprintf(`{"experiment_id":%q}`, job.ExperimentID)
	for _, try := range [][2]string{{"not the passphrase", "wrong passphrase"}, {testkit.Passphrase, "granted"}} {
		s.refused(t, "approval_required", "delete_experiment", remove)
		s.Press("4", "F", "down", "down", "down", "down", "space", "enter", "enter")
		s.Type(try[0] + "\r")
		s.WaitFor(try[1])
	}
	s.agent.Must("delete_experiment", remove, nil)
}

func TestStagingAndRestaging(t *testing.T) {
	s := newSession(t, rig.Program)
	writeFile(t, filepath.Join(s.source, "main.py"), rig.Program+"# an edit\n")
	s.Press("3")
	s.WaitFor("source changed")
	s.Press("r")
	s.WaitMatch(`\+ ?# an edit`)
	s.Type(s.Token() + "\r")
	s.WaitFor("staged squares")

	other := rig.Source(t, strings.Replace(rig.Manifest, "squares", "proposed", 1), rig.Program)
	writeFile(t, filepath.Join(other, ".env"), "KEY=1")
	run(t, s.Command("stage", other), true)
	s.WaitFor("Queue (1)")
	text, _ := s.agent.Call("list_bundles", "")
	if contains(t, text, `"revision":2`); strings.Contains(text, "proposed") {
		t.Fatal("a proposal took effect unconfirmed")
	}
	s.Press("1", "enter")
	s.WaitMatch(`(?s)What the agent is told.*x from 1 to 3.*main.py.*Left out.*\.env`)
	s.Confirm()
	text, _ = s.agent.Call("list_bundles", "")
	contains(t, text, "proposed")
}

func TestFollowingCancellingAndPruning(t *testing.T) {
	s := newSession(t, sleeper)
	s.agent.Start(`"name":"slow"`)
	s.WaitFor("0/3")
	s.Press("q")
	s.WaitFor("The broker has 1 run")
	s.Press("n", "2")
	s.WaitFor("● running")
	s.Press("l")
	s.WaitMatch(`INFO Started trial 0`)
	s.Press("esc", "c", "y")
	s.WaitFor("· cancelled")
	testkit.Eventually(t, "the title", func() bool { return strings.Contains(s.Title(), "1 finished") })
	s.Press("l")
	s.WaitFor("logs of slow")
	s.Press("esc", "X", "ctrl+u")
	s.Type("0\r")
	s.WaitMatch(`1 artifact .* 1 experiment`)
	s.Press("y")
	s.WaitFor("No experiments yet")
}
