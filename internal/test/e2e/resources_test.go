package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"glados-agent/internal/test/testkit"
)

func TestAnAgentFixesAFailedSweep(t *testing.T) {
	t.Parallel()
	const sweep = "program: train.py\nmethod: grid\nparameters: {x: {values: [3]}}\n"
	const broken = "import sys\nx = int(sys.argv[1][-1])\nprint(f'loss={y * x}')\n"
	h, source := testkit.NewHome(t), t.TempDir()
	program := filepath.Join(source, "train.py")
	if err := errors.Join(os.WriteFile(filepath.Join(source, "sweep.yaml"), []byte(sweep), 0o600), os.WriteFile(program, []byte(broken), 0o600)); err != nil {
		t.Fatal(err)
	}
	console, agent := h.Console("--stage", source), h.Agent("claude")
	release := func(id, title, want string) string {
		t.Helper()
		console.WaitFor("claude  " + title)
		if strings.Contains(agent.Transcript(), want) {
			t.Fatalf("the agent has %q before its release", want)
		}
		console.Confirm()
		content := agent.Read(id).Content
		if !strings.Contains(content, want) {
			t.Fatalf("the %s lacks %q: %s", title, want, content)
		}
		return content
	}
	job := agent.Start(`"name":"first"`)
	inspect := func(members string) string {
		var page testkit.Page
		agent.Must("inspect_resource", fmt.Sprintf(`{"resource_id":%q,%s}`, job.BundleID, members), &page)
		return page.ArtifactID
	}
	release(agent.Request(job.ExperimentID, "logs", ""), "logs of first", "NameError")
	listing := release(inspect(`"what":"listing"`), "listing of", "sweep.yaml")
	file := regexp.MustCompile(`(\w+),train.py`).FindStringSubmatch(listing)[1]
	release(inspect(`"what":"file","file_id":"`+file+`"`), "file of", "x = int(")

	agent.Must("propose_change", fmt.Sprintf(`{"resource_id":%q,"action":"edit","file_id":%q,"edits":[{"old":"y * x","new":"x * x"}],"reason":"y is not defined"}`, job.BundleID, file), nil)
	console.WaitFor("claude  edit ")
	console.Press("enter")
	for _, shown := range []string{"y is not defined", "Changes since revision 1", "- print(f'loss={y * x}')", "+ print(f'loss={x * x}')"} {
		console.WaitFor(shown)
	}
	console.Confirm()
	release(agent.Request(agent.Start(`"name":"second"`).ExperimentID, "results", ""), "results of second", "0,9,3")

	console.Press("6")
	console.WaitFor("u undo")
	console.Press("u")
	console.Type(console.Token() + "\r")
	console.WaitFor("✓ undone, and restaged")
	if text, _ := os.ReadFile(program); string(text) != broken {
		t.Errorf("after undoing: %s", text)
	}
}

func TestAJobIsShownByStatusAndIsUnknownAfterACrash(t *testing.T) {
	t.Parallel()
	h := testkit.NewHome(t)
	h.Headless("--policy", testkit.Project(t, map[string]string{"policy.yaml": "resources: {nap: {command: [sleep, 600]}}"})+"/policy.yaml")
	var job struct {
		ID     string `json:"job_id"`
		Status string `json:"status"`
	}
	h.Agent("claude").Must("start_job", `{"resource_id":"nap","action":"run"}`, &job)
	if out, err := h.Command("status").CombinedOutput(); err != nil || !strings.Contains(string(out), "nap (claude)") {
		t.Errorf("status gives %v: %s", err, out)
	}
	h.KillBroker()
	h.Headless()
	if h.Agent("claude").Must("get_job", fmt.Sprintf(`{"job_id":%q}`, job.ID), &job); job.Status != "UNKNOWN" {
		t.Errorf("after the crash the job is %s", job.Status)
	}
}
