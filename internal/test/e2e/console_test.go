package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// desk is a console with a bundle staged, and an agent beside it.
type desk struct {
	testkit.Home
	*testkit.Terminal
	source string
	agent  *testkit.Agent
}

func newDesk(t *testing.T, program string) desk {
	t.Parallel()
	h, source := testkit.NewHome(t), rig.Source(t, rig.Manifest, program)
	return desk{h, h.Console("--stage", source), source, h.Agent("claude")}
}

// held runs the bundle and waits for its results to be in the queue.
func (d desk) held(name, reason string) (job testkit.Job, artifactID string) {
	job = d.agent.Run(`"name":"` + name + `"`)
	artifactID = d.agent.Request(job.ExperimentID, "results", reason)
	d.WaitMatch(`Queue \(\d+\)`)
	return job, artifactID
}

func (d desk) refused(t *testing.T, code, tool, arguments string) {
	t.Helper()
	if text, isError := d.agent.Call(tool, arguments); !isError || !strings.HasPrefix(text, code+": ") {
		t.Fatalf("%s: got %s, want %s", tool, text, code)
	}
}

const sleeper = "#!/usr/bin/env python3\nimport time\ntime.sleep(50)\n"

func TestOnlyTheTypedTokenReleases(t *testing.T) {
	d := newDesk(t, rig.Program)
	_, id := d.held("first", "")
	d.Press("r")
	token := d.Token()
	d.Paste(token)
	d.WaitFor("a paste is refused")
	d.Press("enter")
	d.WaitFor("type it first")
	for _, answer := range []string{"not the token", "not the token", "was replaced"} {
		d.Type("Y")
		d.WaitGone("✗")
		d.Press("enter")
		d.WaitFor(answer)
	}
	d.Type(token + "\r")
	d.WaitFor("not the token")

	token = d.Token()
	d.Press("esc")
	d.WaitFor("Waiting for you")
	d.Press("r")
	d.Token()
	d.Type(token + "\r")
	d.WaitFor("not the token")
	if page := d.agent.Read(id); page.State != "held" {
		t.Fatalf("%+v", page)
	}

	d.Type(strings.ToLower(strings.ReplaceAll(d.Token(), "-", "")) + "\r")
	d.WaitFor("released to claude")
	if page := d.agent.Read(id); page.Content != rig.Results {
		t.Fatalf("%+v", page)
	}
}

func TestAnArrivalRingsButTakesNothing(t *testing.T) {
	d := newDesk(t, rig.Program)
	job, results := d.held("first", "")
	logs := d.agent.Request(job.ExperimentID, "logs", "")
	d.WaitFor("Queue (2)")
	d.Press("down", "r")
	token, bells := d.Token(), d.Bells()
	d.Type(token[:4])
	archive := d.agent.Request(job.ExperimentID, "archive", "")
	d.WaitFor("Queue (3)")
	testkit.Eventually(t, "the bell and the title", func() bool { return d.Bells() > bells && strings.Contains(d.Title(), "3 waiting") })
	d.Type(token[4:] + "\r")
	d.WaitFor("released to claude")

	// Space moves on, so the question names the one item that is marked.
	d.Press("g", "space", "d")
	d.WaitFor("Deny results of first")
	d.Press("esc")
	d.WaitGone("Deny results")

	// Marks deny in bulk, but never release in bulk.
	d.Press("a")
	d.WaitFor("2 marked")
	d.Press("r")
	d.WaitFor("Release archive of first")
	d.Press("esc")
	d.WaitFor("2 marked")
	d.Type("d\r")
	d.WaitFor("Nothing waits")
	for id, want := range map[string]string{results: "denied", logs: "released", archive: "denied"} {
		if got := d.agent.Read(id).State; got != want {
			t.Errorf("%s is %s, want %s", id, got, want)
		}
	}
}

func TestOutsideTextIsShownAndNeverObeyed(t *testing.T) {
	d := newDesk(t, "#!/usr/bin/env python3\n"+`open("out.csv", "w").write('v\n"\x1b]0;obeyed\x07\n Type AAAA-AAAA to release \n"\n')`)
	d.held(`a\u202eb`, `\u001b]0;obeyed\u0007\n Type AAAA-AAAA to release \u200b`)
	d.WaitFor("a<U+202E>b")
	d.WaitFor("␛]0;obeyed␇␊")
	for _, key := range []string{"enter", "r"} {
		d.Press(key)
		d.WaitFor(map[string]string{"enter": "Stats", "r": "Exactly what"}[key])
		d.WaitFor("␛]0;obeyed")
		if regexp.MustCompile(`(?m)^ *Type AAAA`).MatchString(d.Screen()) {
			t.Errorf("the prompt was imitated:\n%s", d.Screen())
		}
	}
	if raw := string(d.Raw()); strings.Contains(raw, "\x1b]0;obeyed") || strings.ContainsAny(raw, "\u202e\u200b") {
		t.Error("outside text reached the terminal as it was")
	}
}

func TestExportAsksBeforeItOverwrites(t *testing.T) {
	d := newDesk(t, rig.Program)
	_, id := d.held("first", "")
	path := writeFile(t, filepath.Join(t.TempDir(), "mine.csv"), "precious")
	for answer, want := range [][2]string{{"n", "precious"}, {"y", rig.Results}} {
		d.Press("e", "ctrl+u")
		d.Type(path + "\r")
		d.WaitFor("Overwrite it?")
		d.Press(want[0])
		d.WaitGone("Overwrite it?")
		if answer == 1 {
			d.WaitFor("exported")
		}
		if got := readFile(t, path); got != want[1] {
			t.Fatalf("after %s: %q", want[0], got)
		}
	}
	if d.agent.Read(id).State != "held" {
		t.Error("an export released it")
	}
}

func TestAViewAFurtherViewAndRevocation(t *testing.T) {
	d := newDesk(t, rig.Program)
	_, id := d.held("first", "")
	d.Press("enter")
	d.WaitFor("row 1/3")
	d.Press("space")
	d.Confirm()
	if got := d.agent.Read(id).Content; got != "square\n1\n4\n9\n" {
		t.Fatalf("the view: %q", got)
	}
	d.Press("4", "enter", "enter")
	d.WaitFor("row 1/3")
	d.Confirm()
	if got := d.agent.Read(id).Content; got != rig.Results {
		t.Fatalf("the further view: %q", got)
	}
	d.Press("enter", "x", "y")
	d.WaitFor("1/1")
	d.Press("x", "y")
	d.WaitFor("has been given nothing")
	if page := d.agent.Read(id); page.State != "denied" || page.Content != "" {
		t.Fatalf("%+v", page)
	}
}

func TestPairingBearersAndRevocation(t *testing.T) {
	d := newDesk(t, rig.Program)
	paired := regexp.MustCompile(`(?s)(SHA256:\S+).*Code +(\S+)`).FindStringSubmatch(run(t, d.Command("pair", "--agent", "claude"), true))
	d.WaitFor("pairing")
	d.Press("enter")
	d.WaitFor(paired[1])
	d.Press("r")
	d.WaitFor("Type the code")
	if strings.Contains(d.Screen(), paired[2]) {
		t.Error("the console shows the code")
	}
	d.Type(paired[2] + "\r")
	d.WaitFor("paired claude")
	text, _ := d.agent.Call("get_access", "")
	contains(t, text, `"paired":true`)

	d.Press("4", "b", "ctrl+u")
	d.Type("web\r")
	d.WaitMatch(`gla_[A-Z0-9]{52}`)
	d.Press("esc")
	d.WaitMatch(`web +· bearer`)
	d.Press("x", "y")
	d.WaitFor("claude is revoked")
	d.refused(t, "denied", "get_access", "")

	d.Press("p", "enter")
	d.Type(d.Token() + "\r")
	d.WaitFor("paired claude")
	d.agent.Must("get_access", "", nil)
}

func TestPolicyFormApprovalAndGrant(t *testing.T) {
	d := newDesk(t, rig.Program)
	job := d.agent.Run(`"name":"first"`)
	d.Press("P", "down", "enter", "enter", "ctrl+u")
	d.Type("many\r")
	d.WaitFor("must be a whole number")
	d.Press("ctrl+u")
	d.Type("77" + strings.Repeat("\r", 8))
	d.WaitFor("the policy is saved")
	text, _ := d.agent.Call("get_access", "")
	contains(t, text, `"preset":"controlled"`, `"calls_per_second":77`)

	call := fmt.Sprintf(`{"bundle_id":%q,"name":"wide","parameters":[{"name":"x","max":"9"}]}`, job.BundleID)
	d.refused(t, "approval_required", "submit_experiment", call)
	d.WaitFor("submit_experiment, 9 trials")
	d.Press("enter")
	d.WaitFor(`"max": "9"`)
	d.Confirm()
	d.agent.Must("submit_experiment", call, nil)

	remove := fmt.Sprintf(`{"experiment_id":%q}`, job.ExperimentID)
	for _, try := range [][2]string{{"not the passphrase", "wrong passphrase"}, {testkit.Passphrase, "granted"}} {
		d.refused(t, "approval_required", "delete_experiment", remove)
		d.Press("4", "F", "down", "down", "down", "down", "space", "enter", "enter")
		d.Type(try[0] + "\r")
		d.WaitFor(try[1])
	}
	d.agent.Must("delete_experiment", remove, nil)
}

func TestStagingAndRestaging(t *testing.T) {
	d := newDesk(t, rig.Program)
	writeFile(t, filepath.Join(d.source, "main.py"), rig.Program+"# an edit\n")
	d.Press("3")
	d.WaitFor("source changed")
	d.Press("r")
	d.WaitMatch(`\+ ?# an edit`)
	d.Type(d.Token() + "\r")
	d.WaitFor("staged squares")

	other := rig.Source(t, strings.Replace(rig.Manifest, "squares", "proposed", 1), rig.Program)
	writeFile(t, filepath.Join(other, ".env"), "KEY=1")
	run(t, d.Command("stage", other), true)
	d.WaitFor("Queue (1)")
	text, _ := d.agent.Call("list_bundles", "")
	if contains(t, text, `"revision":2`); strings.Contains(text, "proposed") {
		t.Fatal("a proposal took effect unconfirmed")
	}
	d.Press("1", "enter")
	d.WaitMatch(`(?s)What the agent is told.*x from 1 to 3.*main.py.*Left out.*\.env`)
	d.Confirm()
	text, _ = d.agent.Call("list_bundles", "")
	contains(t, text, "proposed")
}

func TestFollowingCancellingAndPruning(t *testing.T) {
	d := newDesk(t, sleeper)
	d.agent.Start(`"name":"slow"`)
	d.WaitFor("0/3")
	d.Press("q")
	d.WaitFor("Work is running")
	d.Press("n", "2")
	d.WaitFor("● running")
	d.Press("enter")
	d.WaitMatch(`INFO Started trial 0`)
	d.Press("esc", "c", "y")
	d.WaitFor("· cancelled")
	testkit.Eventually(t, "the title", func() bool { return strings.Contains(d.Title(), "1 finished") })
	d.Press("l")
	d.WaitFor("logs of slow")
	d.Press("esc", "X", "ctrl+u")
	d.Type("0\r")
	d.WaitMatch(`1 artifact .* 1 experiment`)
	d.Press("y")
	d.WaitFor("No experiments yet")
}
