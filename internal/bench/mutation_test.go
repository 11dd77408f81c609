package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"glados-agent/facade/tools"
	"glados-agent/internal/manifest"
)

// BenchmarkMutation compares what the facade adds to a mutation with three bare syncs and a read.
func BenchmarkMutation(b *testing.B) {
	const rounds, calls = 15, 20
	sync := burst(calls, bareSync(b))
	// The backend's own share of the call, if given, is taken off.
	added := func(work string, agent *client, id string, call, backend sample) {
		m := inTurns(rounds, call, backend, sync, burst(calls, agent.caller(tools.GetExperiment, `{"experiment_id":%q}`, id)))
		report(work, took(m[0]-m[1]), took(3*m[2]+m[3]), "3 syncs + a read", atMost(1))
	}

	local := newSite(b)
	local.serve("--stage", addNums)
	agent := local.agent()
	id := agent.submit(agent.upload())
	update := func() { agent.call(tools.UpdateExperiment, `{"experiment_id":%q,"name":%q}`, id, newName()) }
	added("update_experiment on the engine, less the engine's sync", agent, id, burst(calls, update), sync)

	remote := newSite(b)
	direct := remote.login().Client("tok-other")
	remote.serve("--stage", addNums)
	agent = remote.agent()
	bundleID, sweep := agent.upload(), addNumsManifest(b).Marshal()
	_, err := direct.User(b.Context())
	must(b, err)
	file, err := direct.Upload(b.Context(), "a.zip", section("a program"))
	must(b, err)
	added("submit_experiment on a server, less its request", agent, agent.submit(bundleID), burst(calls, func() { agent.submit(bundleID) }), burst(calls, func() {
		_, err := direct.Submit(b.Context(), file.ID, sweep)
		must(b, err)
	}))
}

func addNumsManifest(b *testing.B) *manifest.Manifest {
	text, err := os.ReadFile(filepath.Join(addNums, "manifest.yml"))
	must(b, err)
	m, err := manifest.Parse(text)
	must(b, err)
	return m
}

// BenchmarkLaunch times the three calls that start a sweep. Each round has a new home, so that nothing is a replay.
func BenchmarkLaunch(b *testing.B) {
	launch := sample(func() time.Duration {
		s := newSite(b)
		s.login()
		defer s.serve("--stage", addNums).Kill()
		agent := s.agent()
		return timed(func() { agent.call(tools.StartExperiment, `{"experiment_id":%q}`, agent.submit(agent.upload())) })()
	})
	reportLimit("Upload, submit and start, over TLS", took(launch.quantile(5, 0.5)), took(200*time.Millisecond))
}
