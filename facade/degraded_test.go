package facade_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"glados-agent/audit"
	"glados-agent/facade"
	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/testkit"
)

// disk fails while it is full.
type disk struct{ full atomic.Bool }

func (d *disk) WriteAt(f *os.File, data []byte, offset int64) error {
	if d.full.Load() {
		return syscall.ENOSPC
	}
	_, err := f.WriteAt(data, offset)
	return err
}

func (d *disk) Sync(f *os.File) error { return f.Sync() }

// fillDisk makes the audit log unwritable until free is called.
func (s *scene) fillDisk() (free func()) {
	d := &disk{}
	s.Disk = d
	s.Restart()
	s.grantAll()
	d.full.Store(true)
	return func() { d.full.Store(false) }
}

func TestWithoutTheLogOnlyReadsGoOn(t *testing.T) {
	eachTool(t, anyTool, func(t *testing.T, tool tools.Tool) {
		s, standIn := onServerFor(t, tool)
		arguments := s.sample(tool)
		free := s.fillDisk()
		if tool.ReadOnly {
			s.ada.Refused(tools.DegradedMode, sweeps.RequestArtifact, ofRequest, s.finished(scores), "results")
			s.ada.Call(tool.Name, "%s", arguments)
		} else {
			s.ada.Refused(tools.DegradedMode, tool.Name, "%s", arguments)
			equal(t, "requests", len(standIn.Requests(routeOf(tool))), 0)
		}
		equal(t, "degraded", s.access(s.ada).Degraded, true)

		free()
		s.ada.Call(tool.Name, "%s", arguments)
		testkit.Eventually(t, "the outage's record", func() bool { return len(s.records(audit.ActionDegraded)) > 0 && s.Gate.Status().Audit == nil })
		_, err := s.Gate.VerifyLog(t.Context())
		s.Must(err)
	})
}

func TestWithoutTheLogTheOperatorCanOnlyTakeAway(t *testing.T) {
	s := onStock(t)
	held, denied, released := s.held(s.ada, scores), s.held(s.ada, scores), s.released(s.ada, scores)
	s.askBeyond("run")
	free := s.fillDisk()

	pairing, err := s.Gate.Queue.Pair("bob")
	s.Must(err)
	for _, c := range []*facade.Confirmation{s.draft(held, view.Spec{}), s.openApproval(), pairing} {
		fails(t, confirm(c), "degraded_mode")
	}
	_, err = s.Gate.Agents.IssueBearer("web")
	fails(t, err, "degraded_mode")
	path := filepath.Join(t.TempDir(), "copy")
	fails(t, s.Gate.Artifacts.Export(held, path, false), "degraded_mode")
	_, err = os.Stat(path)
	fails(t, err, "no such file")
	equal(t, "the states", s.state(s.ada, held)+" "+s.state(s.ada, released), "held released")

	s.Must(errors.Join(s.Gate.Queue.Deny([]string{denied}, ""), s.Gate.Artifacts.Revoke(released, s.Gate.Artifacts.Given("ada", 100)[0].ReleaseID), s.Gate.Agents.Revoke("bob")))
	equal(t, "the states", s.state(s.ada, denied)+" "+s.state(s.ada, released), "denied denied")

	free()
	s.Release(held, view.Spec{})
	s.Restart()
	equal(t, "the revocation's record", s.lastRecord("revoke_agent").Result, audit.Success)
}

func TestDegradedModeSpendsNoApproval(t *testing.T) {
	s := onEngine(t)
	s.askBeyond("run")
	s.approve()
	free := s.fillDisk()
	s.Must(s.Gate.Agents.EndGrant("ada"))
	s.ada.Refused(tools.DegradedMode, sweeps.SubmitExperiment, beyond, s.bundle, "run")
	s.ada.Refused(tools.DegradedMode, sweeps.SubmitExperiment, beyond, s.bundle, "a new request")
	free()
	s.ada.Call(sweeps.SubmitExperiment, beyond, s.bundle, "run")
}
