package invariants

import (
	"crypto/rand"
	"fmt"
	"testing"

	"glados-agent/audit"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
)

// consoleEnv is a testEnv with the marked experiment staged, the console open and an agent connected.
type consoleEnv struct {
	*testEnv
	console *testkit.Terminal
	agent   *testkit.Agent
}

func newConsoleEnv(t *testing.T, b *backend) *consoleEnv {
	s := newTestEnv(t, b)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("stderr:\n%.3000s", &s.stderr)
		}
	})
	return &consoleEnv{s, s.console(s.options(b.markedSource(t), highLimits)...), s.agent("claude")}
}

// runUntilHeld runs jobs until one has its outputs held and in the queue, and checks that the agent has learned nothing.
// Their names are random, since a back end may serve several homes.
func (e *consoleEnv) runUntilHeld(call caller) *job {
	e.t.Helper()
	for attempt := range len(rig.Catalog.Tools) {
		if j := e.newJob(fmt.Sprintf("job%d-%.6s", attempt, rand.Text())); j.run(call) {
			assertAbsent(e.t, "the replies before any release", e.agent.Transcript(), e.markers()...)
			if e.console != nil {
				selectNewest(e.console, "results of "+j.name) // the queue may be longer than the screen
				for _, kind := range allKinds {
					e.console.WaitFor(fmt.Sprint(kind, " of ", j.name))
				}
			}
			return j
		}
	}
	e.t.Fatalf("no job came to its end:\n%s", e.agent.Transcript())
	return nil
}

// read returns released results, which must have the token masked.
func (e *consoleEnv) read(j *job) string {
	e.t.Helper()
	var content string
	testkit.Eventually(e.t, "the release", func() bool { // the console may still show an earlier success
		page := e.agent.Read(j.artifacts[glados.Results])
		content = page.Content
		return page.State != "held"
	})
	if !inResults.In([]byte(content)) {
		e.t.Errorf("the released results lack their marker: %.200q", content)
	}
	assertAbsent(e.t, "the replies", e.agent.Transcript(), e.token, inProgram, inLogs, inErrors, inPanics, inBundle, inArchive)
	return content
}

// finish searches for leaks while the console runs and once it has quit, and checks the log's chain.
func (e *consoleEnv) finish() {
	e.t.Helper()
	e.checkNoLeaks()
	e.console.Press("ctrl+c")
	if code := e.console.Wait(); code != 0 {
		e.t.Errorf("the console's exit code is %d", code)
	}
	e.checkNoLeaks()
	assertAbsent(e.t, "the console", string(e.console.Raw()), inErrors, inPanics)
	_, err := audit.Verify(e.t.Context(), string(e.Dir), e.Vault.AuditKey())
	must(e.t, err)
}
