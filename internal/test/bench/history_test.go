package bench

import (
	"fmt"
	"testing"
	"time"

	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

// history is a home that has been used for a while.
type history struct {
	fixture
	bundleID, experimentID, artifactID string
}

// newHistory has a real broker store so many experiments and so many released
// artifacts, and then lengthens the audit log. Only one experiment has run, and all the artifacts are its results.
func newHistory(b *testing.B, experiments, artifacts, records int) history {
	r := rig.New(b)
	r.Policy(func(p *policy.Policy) { p.Limits.TrialsPerDay = million })
	staged, _, err := r.Sweeps.Bundles.Stage(source(b, 3), bundle.Access{})
	must(b, err)
	agent := r.Agent(agentName)
	h := history{fixture: fixture{r.Home, b}, bundleID: staged.ID, experimentID: agent.Run(staged.ID, "first")}
	for range experiments - 1 {
		agent.Call(sweeps.SubmitExperiment, `{"bundle_id":%q,"name":%q}`, h.bundleID, newName())
	}
	for range artifacts {
		h.artifactID = agent.Request(h.experimentID, view.Results)
		r.Release(h.artifactID, view.Spec{})
	}
	r.Close()
	h.fillLog(records)
	return h
}

// useDefaultScryptCost gives the vault the scrypt cost of a user's own, in place of a test's.
func (f fixture) useDefaultScryptCost() {
	must(f.b, f.Vault.Save(f.Dir.Vault(), keys.NewSecret(testkit.Passphrase), keys.DefaultCost))
}

func (f fixture) timeToConsole() time.Duration {
	c := f.console()
	defer c.quit()
	return c.started
}

func BenchmarkConsoleStart(b *testing.B) {
	const work = "Console start, 1,000,000 records and 10,000 artifacts"
	full, empty := newHistory(b, 1, 10_000, million), newFixture(b)
	medians := interleave(11, full.timeToConsole, empty.timeToConsole)
	full.useDefaultScryptCost()
	empty.useDefaultScryptCost()
	compare(work, 7, full.timeToConsole, empty.timeToConsole, "empty home", atMost(1.5))
	report("The same, without scrypt", took(medians[0]), took(medians[1]), "empty home", target{})
	full.console().reportIdleMemory("that home")
}

func BenchmarkGetExperiment(b *testing.B) {
	get := func(stored int) sample {
		h := newHistory(b, stored, 0, 0)
		h.serve()
		return warmUp(h.agent().caller(sweeps.GetExperiment, `{"experiment_id":%q}`, h.experimentID))
	}
	compare("get_experiment, 10,000 stored", 15, get(10_000), get(10), "with 10", atMost(1.5))
}

// growth is some work at one size and at ten times that.
type growth[T any] struct {
	what         string // the larger size
	small, large T
}

func (g growth[T]) compare(work string, rounds int, bound float64, at func(T) sample) {
	compare(fmt.Sprintf("%s, %s", work, g.what), rounds, at(g.large), at(g.small), tenthSize, atMost(bound))
}
