package bench

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"glados-agent/facade/sweeps"
	"glados-agent/internal/engine"
	"glados-agent/internal/glados"
	"glados-agent/internal/manifest"
	"glados-agent/internal/server"
	"glados-agent/internal/state"
)

// BenchmarkMutation takes from a mutation's time that of its one request, made
// with no facade, and compares the rest with three bare syncs and a read.
func BenchmarkMutation(b *testing.B) {
	const rounds, calls = 21, 20
	remote, ctx, m := newSite(b), b.Context(), addNumsManifest(b)
	m.Executable = "add_nums.py"
	sync, sweep := burst(calls, bareSync(b)), m.Marshal()
	for _, backend := range []struct {
		name   string
		site   site
		direct *glados.Client
	}{{"the engine", newSite(b), bareEngine(b)}, {"a server", remote, remote.login().Client("tok-other")}} {
		backend.site.serve("--stage", addNums)
		agent, direct := backend.site.agent(), backend.direct
		bundleID := agent.upload()
		_, err := direct.User(ctx)
		must(b, err)
		file, err := direct.Upload(ctx, "a.zip", section("a program"))
		must(b, err)
		var directID string
		submit := func() {
			directID, err = direct.Submit(ctx, file.ID, sweep)
			must(b, err)
		}
		id := agent.submit(bundleID)
		// A stock server lists every experiment for a read, so its cost is taken while there is only one.
		read := warm(agent.caller(sweeps.GetExperiment, `{"experiment_id":%q}`, id)).quantile(5, 0.5)
		added := func(tool string, ours, direct func()) {
			m := inTurns(rounds, burst(calls, ours), burst(calls, direct), sync)
			report("Added cost of "+tool+" on "+backend.name, took(m[0]-m[1]), took(3*m[2]+read), "3 syncs + a read", atMost(1))
		}
		added(sweeps.SubmitExperiment, func() { agent.submit(bundleID) }, submit)
		if backend.site != remote {
			added(sweeps.UpdateExperiment, func() { agent.call(sweeps.UpdateExperiment, `{"experiment_id":%q,"name":%q}`, id, newName()) },
				func() { must(b, direct.Update(ctx, directID, glados.Change{Name: new(newName())})) })
		}
	}
}

// bareEngine is a client of an embedded engine that has no broker before it.
func bareEngine(b *testing.B) *glados.Client {
	s := newSite(b)
	db, err := state.Open(s.Dir.State(), s.Vault)
	must(b, err)
	e, err := engine.Open(engine.Config{Home: s.Dir, Vault: s.Vault, DB: db})
	must(b, err)
	b.Cleanup(func() { must(b, errors.Join(e.Close(), db.Close())) })
	return glados.InMemory(server.Local(e))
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
		return timed(func() { agent.call(sweeps.StartExperiment, `{"experiment_id":%q}`, agent.submit(agent.upload())) })()
	})
	reportLimit("Upload, submit and start, over TLS", took(launch.quantile(5, 0.5)), took(200*time.Millisecond))
}
