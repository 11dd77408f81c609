package bench

import (
	"testing"
	"time"

	"glados-agent/facade/sweeps"
)

// BenchmarkLaunch times the three calls that start a sweep. Each round has a new home, so that nothing is a replay.
func BenchmarkLaunch(b *testing.B) {
	launch := sample(func() time.Duration {
		s := newFixture(b)
		s.login()
		defer s.serve("--stage", addNums).Kill()
		agent := s.agent()
		return timed(func() { agent.call(sweeps.StartExperiment, `{"experiment_id":%q}`, agent.submit(agent.upload())) })()
	})
	reportLimit("Upload, submit and start, over TLS", took(launch.quantile(5, 0.5)), took(200*time.Millisecond))
}
