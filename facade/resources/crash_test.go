package resources_test

import (
	"fmt"
	"testing"
	"time"

	"glados-agent/facade/resources"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/testkit"
)

func TestAWriteThatACrashCutShortIsSettledByItsFile(t *testing.T) {
	s := newScene(t, map[string]string{"a": "old"})
	id := s.apply(s.editOf(s.show("a", view.Spec{}), "old", "new"))
	for _, c := range []struct {
		from       resources.ChangeState
		file, want string
	}{
		{resources.Pending, "old", "pending"},
		{resources.Pending, "new", "approved"},
		{resources.Written, "new", "approved"},
		{resources.Written, "old", "denied the operator undid it"},
	} {
		s.Must(s.Resources.Changes.Unsettle(id, c.from))
		s.write("a", c.file)
		s.Restart()
		equal(t, fmt.Sprint(c), s.approval(id)+s.content("a"), c.want+c.file)
	}
}

func TestAJobThatACrashCutShortIsUnknown(t *testing.T) {
	s := newScene(t, nil, `quick: {command: ["true"]}`)
	job := s.start("quick")
	testkit.Eventually(t, "its end", func() bool { return len(s.Resources.Jobs.Running()) == 0 })
	s.Advance(time.Hour)
	equal(t, "before", s.status(job), "COMPLETED")
	s.Restart() // so that nothing writes the end any more
	s.Must(s.Resources.Jobs.ForgetEnd(job.JobID))
	s.Restart()
	equal(t, "the status", fmt.Sprint(s.status(job), len(s.Resources.Jobs.Running())), "UNKNOWN0")
	contains(t, s.Gate.Recent(50), "settle_job")
	equal(t, "the next is another", s.start("quick").JobID != job.JobID, true)
}
