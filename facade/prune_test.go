package facade_test

import (
	"fmt"
	"testing"
	"time"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/handoff/view"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/testkit"
)

func TestPruningDeletesOnlyWhatIsOldAndDone(t *testing.T) {
	s := onEngine(t)
	run, unstarted, startedLate := s.ada.Run(s.bundle, "run"), s.ada.Submit(s.bundle, "unstarted"), s.ada.Submit(s.bundle, "started late")
	released, releasedAgain := s.ada.Request(run, view.Results), s.ada.Request(run, view.Archive)
	held := s.ada.Request(s.ada.Run(s.bundle, "has an output held"), view.Logs)
	s.Release(released, view.Spec{})
	s.Release(releasedAgain, view.Spec{})
	equal(t, "prunable at once", len(s.Sweeps.Experiments.OlderThan(time.Now().Add(-time.Hour))), 0)

	s.Advance(2 * time.Hour)
	recent := s.ada.Submit(s.bundle, "recent")
	s.prune(time.Hour, func(artifacts, experiments []string) {
		equal(t, "found", fmt.Sprint(artifacts, experiments), fmt.Sprint([]string{released, releasedAgain}, []string{run, unstarted, startedLate}))
		s.Release(releasedAgain, view.Spec{})
		s.ada.Call(sweeps.StartExperiment, ofExperiment, startedLate)
		s.ada.Call(sweeps.GetExperiment, ofWait, startedLate)
	})

	for range 2 {
		s.ada.Refused(tools.NotFound, tools.ReadArtifact, ofArtifact, released)
		s.ada.Refused(tools.NotFound, sweeps.GetExperiment, ofExperiment, run)
		equal(t, "the others", s.state(s.ada, releasedAgain)+" "+s.state(s.ada, held), "released held")
		activity := s.activity(s.ada)
		equal(t, "artifacts and submissions", fmt.Sprint(len(activity.Artifacts), len(activity.Submissions)), "2 3")
		equal(t, "the newest", activity.Submissions[0].ExperimentID, recent)
		equal(t, "files", s.sealedFiles(), 4)
		s.Restart()
	}
}

func TestPruningLeavesAServersExperiments(t *testing.T) {
	s := onEngine(t)
	local := s.ada.Submit(s.bundle, "local")
	s.Stock()
	remote := s.ada.Submit(s.bundle, "remote")
	s.Advance(48 * time.Hour)
	s.prune(time.Hour, nil)
	equal(t, "the server's", s.activity(s.ada).Submissions[0].ExperimentID, remote)
	s.Must(s.Sweeps.Logins.Logout())
	s.ada.Refused(tools.NotFound, sweeps.GetExperiment, ofExperiment, local)
}

func TestTheConsoleFollowsARunUnasked(t *testing.T) {
	s := onEngine(t)
	s.Sweeps.Experiments.Watch()
	id := s.ada.Submit(s.bundle, "run")
	s.ada.Call(sweeps.StartExperiment, ofExperiment, id)
	testkit.Eventually(t, "its end", func() bool {
		return s.Sweeps.Experiments.Get(id).Status == glados.Completed && len(s.Sweeps.Experiments.Running()) == 0
	})
	ids, loaded := s.Sweeps.Experiments.IDs()
	equal(t, "the listing", fmt.Sprint(ids, loaded), "["+id+"] true")
}
