package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"glados-agent/internal/glados"
	"glados-agent/internal/glados/stocktest"
	"glados-agent/internal/rig"
	"glados-agent/internal/testkit"
	"glados-agent/keys/github/githubtest"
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

func TestLogTabFiltersFollowsAndVerifies(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	d := desk{Home: h, Terminal: h.Console("--policy", writeFile(t, filepath.Join(t.TempDir(), "p"), "limits: {calls_per_second: 100000}")), agent: h.Agent("claude")}
	for range 1300 {
		d.agent.Must("list_bundles", "", nil)
	}
	d.Press("5")
	d.WaitFor("chain holds")
	d.WaitMatch(`▸ 1302 `)
	d.refused(t, "not_found", "upload_bundle", `{"bundle_id":"none"}`)
	d.WaitMatch(`▸ 1303 .*not_found`)
	d.Press("g")
	d.WaitMatch(`▸ +1 .*set_policy`)
	testkit.Eventually(t, "paging to reach the end", func() bool {
		d.Press("pgdown")
		return strings.Contains(d.Screen(), "▸ 1303")
	})
	d.Press("f")
	d.WaitGone("list_bundles")
	d.WaitFor("not_found")
	d.Type("anobody\r")
	d.WaitFor("No record matches")
	d.Press("esc")
	d.Type("/SET_POL\r")
	d.WaitMatch(`▸ 2 .*set_policy`)

	path := filepath.Join(string(h.Dir), "glados_audit.log")
	writeFile(t, path, strings.Replace(readFile(t, path), `"claude"`, `"clyde_"`, 1))
	d.Press("v")
	d.WaitFor("chain broken")
}

func TestABrokenLogShowsAndStopsReleases(t *testing.T) {
	d := newDesk(t, rig.Program)
	_, id := d.held("first", "")
	path := filepath.Join(string(d.Dir), "glados_audit.log")
	must(t, os.Rename(path, path+".away"))
	writeFile(t, path, "")
	d.Press("r")
	d.Type(d.Token() + "\r")
	d.WaitFor("degraded_mode")
	d.WaitFor("audit degraded")
	if d.agent.Read(id).State != "held" {
		t.Fatal("released without a record")
	}
	must(t, os.Rename(path+".away", path))
	d.Confirm()
	d.WaitFor("audit ok")
}

func TestTamperedStateIsRepairedInTheConsole(t *testing.T) {
	d := newDesk(t, rig.Program)
	_, id := d.held("first", "")
	d.Confirm()
	quit(t, d.Terminal)
	released := readFile(t, d.Dir.State())
	d.Terminal = d.Console()
	d.Press("4", "enter", "x", "y")
	d.WaitFor("has been given nothing")
	quit(t, d.Terminal)

	writeFile(t, d.Dir.State(), released)
	d.Terminal = d.Console()
	d.WaitFor("state tampered")
	d.refused(t, "degraded_mode", "read_artifact", `{"artifact_id":"`+id+`"}`)
	d.Confirm()
	if page := d.agent.Read(id); page.State != "denied" {
		t.Fatalf("%+v", page)
	}
}

func TestLoginSettlingAndAbandoningOnStockGLADOS(t *testing.T) {
	d := newDesk(t, rig.Program)
	stock, github := stocktest.Start(t), githubtest.Start(t)
	stock.Identify(github.Login)
	ca := writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(stock.CA)+string(github.CA))
	d.Type("L" + stock.URL + "\r\r\r" + github.URL + "\r\r")
	d.WaitFor("--ca")
	enterCode := github.Hold()
	d.Type("L" + stock.URL + "\r" + ca + "\r\r" + github.URL + "\r\r")
	d.WaitMatch(`(?s)` + githubtest.UserCode + `.*expires in 1\dm`)
	enterCode()
	d.WaitFor("alice@127.0.0.1")
	d.WaitFor("no remote audit")

	_, id := d.held("remote", "")
	d.Confirm()
	if got := d.agent.Read(id).Content; got != rig.Results {
		t.Fatalf("%q", got)
	}

	stock.Set(stocktest.RunnerCrash, true)
	var lost struct {
		ID string `json:"experiment_id"`
	}
	d.agent.Must("submit_experiment", fmt.Sprintf(`{"bundle_id":%q,"name":"lost"}`, d.agent.Run(`"name":"remote"`).BundleID), &lost)
	start := fmt.Sprintf(`{"experiment_id":%q}`, lost.ID)
	stock.Drop(glados.RouteStart, stocktest.Before)
	d.refused(t, "outcome_unknown", "start_experiment", start)
	d.WaitFor("no answer to start_experiment")
	d.Press("enter", "n")
	d.WaitFor("✓ settled")
	d.agent.Must("start_experiment", start, nil)
	d.Press("2", "R")
	d.WaitMatch(`lost +● running`)
	d.Press("g", "x", "y")
	d.WaitMatch(`lost +! abandoned`)

	d.Press("L", "o")
	d.WaitFor("● embedded engine")
}

func TestLoginCommand(t *testing.T) {
	t.Parallel()
	h, stock, github := testkit.NewHome(t), stocktest.Start(t), githubtest.Start(t)
	withToken := func(token string, ok bool, args ...string) string {
		cmd := h.Command(append([]string{"login", stock.URL, "--with-token"}, args...)...)
		cmd.Stdin = strings.NewReader(token + "\r\n")
		return run(t, cmd, ok)
	}
	contains(t, withToken(stocktest.Token, false), "--ca")
	contains(t, withToken("bad", false, "--ca", stock.CAFile), "could not confirm the token")
	contains(t, withToken("tok-noemail-frank", true, "--ca", stock.CAFile), "public email")
	contains(t, run(t, h.Command("login", "http://127.0.0.1:1"), false), "https")

	stock.Identify(github.Login)
	ca := writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(stock.CA)+string(github.CA))
	device := []string{"login", stock.URL, "--ca", ca, "--github-url", github.URL}
	github.Script(githubtest.Denied)
	contains(t, run(t, h.Command(device...), false), "denied")
	contains(t, run(t, h.Command(device...), true), githubtest.UserCode, "expires in", "as alice")
	if paths := testkit.Search(t, string(h.Dir), testkit.Needle(github.Tokens()[0].Access.Reveal())); paths != nil {
		t.Errorf("the token is in %s", paths)
	}
	contains(t, run(t, h.Command("logout"), true), "Logged out")
	contains(t, run(t, h.Command("logout"), true), "Not logged in")
}
