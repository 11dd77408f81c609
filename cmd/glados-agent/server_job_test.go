package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/audit/remote"
	"glados-agent/internal/test/servertest"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
)

// The operator logs in and opens the console; an agent runs AddNums through
// the gateway; both meet the built server, on a real mongod.
func TestServerMainJob(t *testing.T) {
	d := servertest.New(t)
	server, h := d.StartBinary(), testkit.NewHome(t)
	login := h.Command("login", server.URL, "--ca", d.CAFile, "--with-token")
	login.Stdin = strings.NewReader(d.Alice.Token + "\n")
	if output, err := login.CombinedOutput(); err != nil {
		t.Fatalf("login: %v\n%s", err, output)
	}
	console := testkit.StartTerminal(t, h.Command("--stage", "../../internal/examples/addnums", "--listen", "127.0.0.1:0"), 120, 40)
	agent := testkit.Connect(t, h.Command("mcp", "--agent", "claude"))
	testkit.Eventually(t, "the console to serve", func() bool {
		_, failed := agent.Call("get_access", "")
		return !failed
	})
	// confirm opens what waits in the queue, and types the code that the console shows.
	confirm := func(item string) {
		console.WaitFor(item)
		console.Press("enter")
		var code []string
		testkit.Eventually(t, "the prompt", func() bool {
			if code = consentPrompt.FindStringSubmatch(console.Screen()); code == nil {
				console.Press("r")
				time.Sleep(time.Second) // a screen that has just opened ignores keys
			}
			return code != nil
		})
		console.Type(code[1])
		console.Press("enter")
		console.WaitGone(code[0])
	}

	var reply struct {
		Bundles []struct {
			ID string `json:"bundle_id"`
		} `json:"bundles"`
		Experiment string `json:"experiment_id"`
		Artifact   string `json:"artifact_id"`
		Status     string `json:"status"`
		Content    string `json:"content"`
	}
	agent.Must("list_bundles", "", &reply)
	bundle := fmt.Sprintf(`"bundle_id":%q`, reply.Bundles[0].ID)
	submit := func(name string) (experiment string) {
		agent.Must("submit_experiment", `{`+bundle+`,"name":"`+name+`","parameters":[{"name":"x","max":"2"},{"name":"y","max":"1"}]}`, &reply)
		return fmt.Sprintf(`"experiment_id":%q`, reply.Experiment)
	}
	agent.Must("upload_bundle", `{`+bundle+`}`, nil)
	first := submit("first")

	restore := d.RevokeAuditRole()
	if text, _ := agent.Call("start_experiment", `{`+first+`}`); !strings.HasPrefix(text, "degraded_mode") || d.Backend.Starts(reply.Experiment) != 0 {
		t.Errorf("start with the sink down: %s", text)
	}
	agent.Must("get_experiment", `{`+first+`}`, nil)
	console.WaitMatch(`(?i)remote[^\n]*degraded`)
	restore()
	testkit.Eventually(t, "a start after the outage", func() bool {
		_, failed := agent.Call("start_experiment", `{`+first+`}`)
		return !failed
	})

	if agent.Must("get_experiment", `{`+first+`,"wait_seconds":40}`, &reply); reply.Status != "COMPLETED" {
		t.Fatalf("the run is %s", reply.Status)
	}
	agent.Must("request_artifact", `{`+first+`,"kind":"results"}`, &reply)
	confirm("results")
	agent.Must("read_artifact", fmt.Sprintf(`{"artifact_id":%q,"wait_seconds":30}`, reply.Artifact), &reply)
	if reply.Content != "Experiment Run,Addition,Subtraction,x,y\n0,2,0,1,1\n1,3,1,2,1\n" {
		t.Errorf("the results: %q", reply.Content)
	}
	agent.Must("update_experiment", `{`+first+`,"name":"renamed"}`, nil)

	defer d.Backend.Trials.Hold(stocktest.Working)()
	second := submit("second")
	agent.Must("start_experiment", `{`+second+`}`, nil)
	agent.Must("cancel_experiment", `{`+second+`}`, nil)
	if text, _ := agent.Call("delete_experiment", `{`+second+`}`); !strings.HasPrefix(text, "approval_required") {
		t.Fatalf("delete: %s", text)
	}
	confirm("approv")
	agent.Must("delete_experiment", `{`+second+`}`, nil)

	for _, action := range []string{"upload", "submit", "start", "update", "cancel", "delete", "download_results"} {
		if !slices.ContainsFunc(d.Records(action), func(r remote.Record) bool { return r.Result == remote.Success && r.Agent == "claude" }) {
			t.Errorf("%s: %+v", action, d.Records(action))
		}
	}
	if d.Records(remote.ActionDegraded) == nil || d.Records(remote.ActionRollback) != nil {
		t.Errorf("the remote log: %+v", d.Records(""))
	}
	if testkit.Needle(d.Alice.Token).In([]byte(agent.Transcript() + server.Stderr.String())) {
		t.Error("the token got out")
	}
}

var consentPrompt = regexp.MustCompile(`Type (\w{4}-\w{4}) to`)
