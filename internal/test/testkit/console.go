package testkit

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
)

// Console opens the console on this home at 80x24, with HTTP on a free port, and waits until it serves.
func (h Home) Console(args ...string) *Terminal {
	h.tb.Helper()
	t := StartTerminal(h.tb, h.Command(append([]string{"--listen", "127.0.0.1:0"}, args...)...), 80, 24)
	t.WaitFor("Audit stream")
	return t
}

// Agent connects an MCP client to this home's gateway.
func (h Home) Agent(name string) *Agent {
	h.tb.Helper()
	return Connect(h.tb, h.Command("mcp", "--agent", name))
}

// Token waits for the console's prompt, and returns its token.
func (t *Terminal) Token() string {
	t.tb.Helper()
	return t.WaitMatch(`(?m)^ Type ([A-Z0-9]{4}-[A-Z0-9]{4}) to [a-z]+ `)[1]
}

// Confirm presses r on the console, types the token, and waits until that is done.
func (t *Terminal) Confirm() {
	t.tb.Helper()
	t.Press("r")
	token := t.Token()
	t.Type(token + "\r")
	t.WaitUntil("the confirmation to be done", func(screen string) bool {
		return !strings.Contains(screen, token) && strings.Contains(screen, "\n✓ ")
	})
}

// Headless is a running glados-agent --headless.
type Headless struct {
	Cmd    *exec.Cmd
	Stderr Output
	// URL is its /mcp.
	URL string
}

// Headless starts the broker on this home with no console, and waits until it serves. It is killed when the test ends.
func (h Home) Headless(args ...string) *Headless {
	h.tb.Helper()
	s := &Headless{Cmd: h.Command(append([]string{"--headless", "--listen", "127.0.0.1:0"}, args...)...)}
	s.Cmd.Stdout, s.Cmd.Stderr = &s.Stderr, &s.Stderr
	must(h.tb, s.Cmd.Start())
	h.tb.Cleanup(s.Kill)
	outcome := regexp.MustCompile(`(?m)^(ready|error): .*\n`)
	Eventually(h.tb, "the broker to be ready", func() bool { return outcome.MatchString(s.Stderr.String()) })
	line := outcome.FindString(s.Stderr.String())
	if !strings.HasPrefix(line, "ready") {
		h.tb.Fatal(s.Stderr.String())
	}
	s.URL = regexp.MustCompile(`http://\S+`).FindString(line)
	return s
}

// Stop ends it cleanly.
func (s *Headless) Stop() error {
	_ = s.Cmd.Process.Signal(syscall.SIGTERM) // if it has ended already, Wait says how
	return s.Cmd.Wait()
}

// Kill ends it with SIGKILL.
func (s *Headless) Kill() {
	_ = s.Cmd.Process.Kill()
	_ = s.Cmd.Wait()
}

// Job is an experiment that an Agent ran.
type Job struct{ BundleID, ExperimentID, Status string }

// Run uploads the first bundle, submits it with the given further JSON members, starts it and waits for its end.
func (a *Agent) Run(members string) Job {
	a.tb.Helper()
	job := a.Start(members)
	for job.Status == "" || job.Status == "CREATED" || job.Status == "RUNNING" {
		var row struct {
			Status string `json:"status"`
		}
		a.Must("get_experiment", `{"experiment_id":"`+job.ExperimentID+`","wait_seconds":30}`, &row)
		job.Status = row.Status
	}
	return job
}

// Start is Run without the wait.
func (a *Agent) Start(members string) (job Job) {
	a.tb.Helper()
	var reply struct {
		Bundles []struct {
			ID string `json:"bundle_id"`
		} `json:"bundles"`
		ExperimentID string `json:"experiment_id"`
	}
	a.Must("list_bundles", "", &reply)
	job.BundleID = reply.Bundles[0].ID
	a.Must("upload_bundle", `{"bundle_id":"`+job.BundleID+`"}`, nil)
	a.Must("submit_experiment", `{"bundle_id":"`+job.BundleID+`",`+members+`}`, &reply)
	job.ExperimentID = reply.ExperimentID
	a.Must("start_experiment", `{"experiment_id":"`+job.ExperimentID+`"}`, nil)
	return job
}

// Page is a reply of request_artifact or read_artifact.
type Page struct {
	ArtifactID string `json:"artifact_id"`
	State      string `json:"state"`
	Note       string `json:"note"`
	Content    string `json:"content"`
	NextCursor string `json:"next_cursor"`
}

// Request asks for an output with a reason, given as the inside of a JSON string, and returns the artifact's id.
func (a *Agent) Request(experimentID, kind, reason string) string {
	a.tb.Helper()
	var page Page
	a.Must("request_artifact", `{"experiment_id":"`+experimentID+`","kind":"`+kind+`","reason":"`+reason+`"}`, &page)
	return page.ArtifactID
}

// Read returns an artifact's state, with the content of all its pages.
func (a *Agent) Read(artifactID string) (all Page) {
	a.tb.Helper()
	a.Must("read_artifact", `{"artifact_id":"`+artifactID+`"}`, &all)
	for all.NextCursor != "" {
		var page Page
		a.Must("read_artifact", `{"artifact_id":"`+artifactID+`","cursor":"`+all.NextCursor+`"}`, &page)
		all.Content, all.NextCursor = all.Content+page.Content, page.NextCursor
	}
	return all
}
