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

// desk is a site with its console open on the marked experiment, and an agent beside it.
type desk struct {
	*site
	console *testkit.Terminal
	agent   *testkit.Agent
}

func newDesk(t *testing.T, b *backEnd) *desk {
	s := newSite(t, b)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("stderr:\n%.3000s", &s.stderr)
		}
	})
	return &desk{s, s.console(s.options(b.markedSource(t), roomy)...), s.agent("claude")}
}

// hold runs jobs until one has its outputs held and in the queue, and checks that the agent has learned nothing.
// Their names are random, since a back end may serve several homes.
func (d *desk) hold(call caller) *job {
	d.t.Helper()
	for attempt := range len(rig.Catalog.Tools) {
		if j := d.newJob(fmt.Sprintf("job%d-%.6s", attempt, rand.Text())); j.walk(call) {
			absent(d.t, "the replies before any release", d.agent.Transcript(), d.markers()...)
			if d.console != nil {
				for _, kind := range everyKind {
					d.console.WaitFor(fmt.Sprint(kind, " of ", j.name))
				}
			}
			return j
		}
	}
	d.t.Fatalf("no job came to its end:\n%s", d.agent.Transcript())
	return nil
}

// read returns released results, which must have the token masked.
func (d *desk) read(j *job) string {
	d.t.Helper()
	content := d.agent.Read(j.artifacts[glados.Results]).Content
	if !inResults.In([]byte(content)) {
		d.t.Errorf("the released results lack their marker: %.200q", content)
	}
	absent(d.t, "the replies", d.agent.Transcript(), d.token, inProgram, inLogs, inErrors, inPanics, inBundle, inArchive)
	return content
}

// finish hunts while the console runs and once it has quit, and checks the log's chain.
func (d *desk) finish() {
	d.t.Helper()
	d.hunt()
	d.console.Press("ctrl+c")
	if code := d.console.Wait(); code != 0 {
		d.t.Errorf("the console's exit code is %d", code)
	}
	d.hunt()
	absent(d.t, "the console", string(d.console.Raw()), inErrors, inPanics)
	_, err := audit.Verify(d.t.Context(), string(d.Dir), d.Vault.AuditKey())
	must(d.t, err)
}
