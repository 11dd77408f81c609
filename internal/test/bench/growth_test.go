package bench

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"glados-agent/facade/sweeps"
	"glados-agent/facade/tools"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/stocktest"
)

// BenchmarkGrowthHome times each tool, screen and command that reads the home,
// with 500 experiments, 500 artifacts and 50,000 records, and with ten times that.
func BenchmarkGrowthHome(b *testing.B) {
	const usual = 500
	homes := growth[history]{"large home", newHistory(b, usual, usual, 100*usual), newHistory(b, 10*usual, 10*usual, 1000*usual)}
	commandsGrow(homes)
	open := func(h history) session { return session{h, h.console(h.unlimited()...), h.agent()} }
	sessions := growth[session]{homes.what, open(homes.small), open(homes.large)}
	screensGrow(sessions)
	toolsGrow(sessions)
	changesGrow(sessions)
	sessions.compare("Pruning everything", 1, linear, func(s session) sample { return s.prune })
}

// session is a home with its console open and an agent connected.
type session struct {
	history history
	console
	agent *client
}

func commandsGrow(homes growth[history]) {
	for _, c := range []struct {
		args  string
		bound float64
	}{
		{"audit tail", flat}, {"audit tail --grep nowhere", linear}, {"token web", linear}, {"logout", linear},
		{"doctor", linear}, {"connect claude --print", flat},
	} {
		homes.compare(c.args, 7, c.bound, func(h history) sample {
			user := h.b.TempDir() // so that doctor and connect see nothing of the real user's
			return timed(func() {
				cmd := h.Command(strings.Fields(c.args)...)
				cmd.Dir, cmd.Env = user, []string{"HOME=" + user, "PATH=/usr/bin:/bin"}
				run(h.b, cmd)
			})
		})
	}
	homes.compare("Console start", 5, linear, func(h history) sample { return h.timeToConsole })
}

func screensGrow(sessions growth[session]) {
	for _, tab := range []struct{ name, key, shows string }{
		{"Experiments", "2", `Progress`}, {"Bundles", "3", `trivial`}, {"Agents", "4", `Standing`}, {"Log", "5", `Audit log · following`},
	} {
		sessions.compare("Opening the tab "+tab.name, 41, flat, func(s session) sample {
			s.until(tab.key, tab.shows)
			s.waitIdle()
			return func() time.Duration {
				s.until("1", "Audit stream")
				return s.until(tab.key, tab.shows)
			}
		})
		for _, s := range []session{sessions.small, sessions.large} {
			s.until("1", "Audit stream")
		}
	}
}

func toolsGrow(sessions growth[session]) {
	for _, c := range []struct {
		tool      string
		arguments func(history) string
		bound     float64
	}{
		{tools.GetAccess, nil, flat},
		{sweeps.ListBundles, nil, flat},
		{tools.ListActivity, nil, flat},
		{sweeps.ListExperiments, nil, linear}, // GLADOS's protocol has only the whole listing
		{tools.ReadArtifact, func(h history) string { return fmt.Sprintf(`"artifact_id":%q`, h.artifactID) }, flat},
		{sweeps.UploadBundle, func(h history) string { return fmt.Sprintf(`"bundle_id":%q`, h.bundleID) }, flat}, // a replay; see GrowthSource
		{sweeps.SubmitExperiment, func(h history) string { return fmt.Sprintf(`"bundle_id":%q,"name":%q`, h.bundleID, newName()) }, flat},
		{sweeps.UpdateExperiment, func(h history) string { return fmt.Sprintf(`"experiment_id":%q,"name":%q`, h.experimentID, newName()) }, flat},
	} {
		sessions.compare(c.tool, 15, c.bound, func(s session) sample {
			return burst(10, func() {
				members := ""
				if c.arguments != nil {
					members = c.arguments(s.history)
				}
				s.agent.call(c.tool, "{%s}", members)
			})
		})
	}
}

// changesGrow has the tools that need a new experiment for each call.
func changesGrow(sessions growth[session]) {
	const about = `{"experiment_id":%q}`
	onNew := func(work string, then func(s session, id string) sample) {
		sessions.compare(work, 21, flat, func(s session) sample {
			return func() time.Duration { return then(s, s.agent.submit(s.history.bundleID))() }
		})
	}
	onNew(sweeps.CancelExperiment, func(s session, id string) sample { return timed(s.agent.caller(sweeps.CancelExperiment, about, id)) })
	onNew(sweeps.DeleteExperiment, func(s session, id string) sample {
		s.agent.expect(string(tools.ApprovalRequired), sweeps.DeleteExperiment, about, id)
		s.WaitFor("Queue (1)")
		s.Confirm()
		s.WaitGone("Queue (1)")
		return timed(s.agent.caller(sweeps.DeleteExperiment, about, id))
	})
	sessions.compare("start_experiment to the results of 3 trials", 21, flat, func(s session) sample {
		return func() time.Duration { return s.history.sweepTime(s.agent, s.history.bundleID, 3) }
	})
	onNew(sweeps.RequestArtifact, func(s session, id string) sample {
		s.agent.startExperiment(id)
		return timed(func() { s.agent.requestArtifact(id, "results") })
	})
}

func (s session) prune() time.Duration {
	s.until("2", "Progress")
	s.until("X", "Prune what is older")
	s.Press("ctrl+u", "0")
	s.until("enter", "Delete them for good")
	return s.until("y", "pruned")
}

// BenchmarkGrowthQueue has as many artifacts waiting as the default policy allows, and ten times that.
func BenchmarkGrowthQueue(b *testing.B) {
	waiting := func(artifacts int) console {
		s := newFixture(b)
		stock := s.login()
		c, agent := s.console(s.unlimited()...), s.agent()
		for range artifacts {
			agent.requestArtifact(stock.Add(stocktest.Experiment{Outputs: stocktest.Outputs{glados.Results: stocktest.Bytes("loss\n1\n")}}), "results")
		}
		c.WaitFor(fmt.Sprintf("Queue (%d)", artifacts))
		c.waitIdle()
		return c
	}
	growth[console]{"1,000 waiting", waiting(100), waiting(1000)}.compare("Key to frame in the queue", 1, flat, func(c console) sample {
		return func() time.Duration { return c.keyToFrame("down") }
	})
}

// BenchmarkGrowthSource times the commands that read an experiment's folder.
func BenchmarkGrowthSource(b *testing.B) {
	folder := func(trials, files int) string {
		dir := source(b, trials)
		content, err := io.ReadAll(randomBytes(int64(files) << 14))
		must(b, err)
		for i := range files {
			must(b, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".dat")), content[i<<14:][:1<<14], 0o600))
		}
		return dir
	}
	folders := growth[string]{"10,000 trials, 2,000 files", folder(1_000, 200), folder(10_000, 2_000)}
	for _, command := range []string{"check", "check --json", "check --glados", "stage"} {
		folders.compare(command, 5, linear, func(dir string) sample {
			s := newFixture(b)
			return timed(func() { run(b, s.Command(append(strings.Fields(command), dir)...)) })
		})
	}
	folders.compare("--stage and upload_bundle", 3, linear, func(dir string) sample {
		return func() time.Duration {
			s := newFixture(b)
			return timed(func() {
				s.serve("--stage", dir)
				s.agent().upload()
			})()
		}
	})
}
