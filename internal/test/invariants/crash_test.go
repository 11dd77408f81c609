package invariants

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"glados-agent/facade"
	"glados-agent/facade/policy"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/test/rig"
	"glados-agent/internal/test/stocktest"
	"glados-agent/keys"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random runs")
	seeds     = flag.Int("seeds", 2, "how many random runs to make on each back end")
)

// crashBackends are the server that has no guard of its own against a repeat, and the one that dies with the broker.
var crashBackends = []sweeps.ServerKind{sweeps.Stock, sweeps.Embedded}

func modelSource(t *testing.T) string {
	source := t.TempDir()
	writeFile(t, filepath.Join(source, "manifest.yml"), modelManifest)
	writeFile(t, filepath.Join(source, "run.sh"), modelProgram)
	return source
}

func TestRandomCallsActsFaultsAndRestartsKeepToTheModel(t *testing.T) {
	forEachBackend(t, crashBackends, func(t *testing.T, kind sweeps.ServerKind) {
		var contents atomic.Int64
		t.Cleanup(func() {
			if contents.Load() == 0 {
				t.Error("no run got as far as reading a release")
			}
		})
		for n := range *seeds {
			seed := *firstSeed + uint64(n)
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
				t.Parallel()
				contents.Add(int64(randomRun(t, kind, seed)))
			})
		}
	})
}

// randomRun returns how many replies had released content.
func randomRun(t *testing.T, kind sweeps.ServerKind, seed uint64) (contents int) {
	const steps = 500
	r, b := rig.New(t), newBackend(t, kind, nil)
	m := newModel(t, r.Home, b, seed)
	m.attach(r)
	m.verify()
	for range steps {
		switch roll := m.random.IntN(100); {
		case roll < 2:
			m.tracef("restart")
			r.Restart()
			m.verify()
		case roll < 12:
			m.tracef("network fault")
			m.setFaults(append(make([]networkFault, m.random.IntN(3)), pick(m, networkFaults))...)
		case roll < 30:
			m.randomAct(r)
		default:
			m.randomCall()
		}
	}
	m.verify()
	m.checkRuns()
	return m.contents
}

// attach sets up a broker in this process for the model's calls.
func (m *model) attach(r *rig.Rig) {
	if m.kind == sweeps.Stock {
		_, err := r.Sweeps.Logins.WithToken(r.Context(), sweeps.Server{URL: m.URL, CA: m.CA}, keys.NewSecret(string(m.token)))
		r.Must(err)
	}
	r.Policy(func(p *policy.Policy) {
		p.Limits.ServerCallsPerHour, p.Limits.RunningExperiments, p.Limits.UnreviewedExperiments = 100_000, 100, 100_000
	})
	_, _, err := r.Sweeps.Bundles.Stage(modelSource(m.t), bundle.Access{})
	r.Must(err)
	agent := r.Agent("claude")
	m.call = func(tool, arguments string) (string, bool) {
		reply, failure := agent.Try(tool, "%s", arguments)
		if failure != nil {
			return failure.Error(), true
		}
		return string(reply.JSON), false
	}
}

// randomAct is one act of the operator.
func (m *model) randomAct(r *rig.Rig) {
	m.t.Helper()
	switch roll, queue, given := m.random.IntN(20), r.Gate.Queue.Items(), r.Gate.Artifacts.Given("claude", 100); {
	case roll == 0:
		m.tracef("two minutes pass")
		r.Advance(2 * time.Minute)
	case roll == 1 || roll < 7 && r.Gate.Rules.Policy().Preset == policy.Controlled:
		preset := pick(m, []policy.Preset{policy.Scoped, policy.Controlled})
		m.tracef("the preset becomes %s", preset)
		r.Policy(func(p *policy.Policy) { p.Preset = preset })
	case roll == 2 && given != nil:
		g := pick(m, given)
		m.tracef("revoke %s", g.ArtifactID)
		r.Must(r.Gate.Artifacts.Revoke(g.ArtifactID, g.ReleaseID))
		m.decide(g.ArtifactID, handoff.Denied, "")
	case queue != nil:
		m.answer(r, pick(m, queue))
	}
}

func (m *model) answer(r *rig.Rig, item facade.Item) {
	m.t.Helper()
	roll := m.random.IntN(4)
	m.tracef("answer %d to %s %s", roll, item.ID, item.Title)
	switch {
	case item.Kind == sweeps.UnsettledItem:
		m.settle(r, item)
	case item.Problem != "" && roll > 1:
		_ = r.Choose(item, "f") // it may be missing for good, or meet another fault
	case roll == 0 || item.Problem != "":
		r.Must(r.Gate.Queue.Deny([]string{item.ID}, ""))
		if item.Kind == facade.ArtifactItem {
			m.decide(item.ID, handoff.Denied, "")
		}
	case item.Kind == facade.ApprovalItem:
		r.Confirm(r.Gate.Queue.Open(item.ID))
	default:
		m.release(r, item, roll == 1)
	}
}

// settle has the broker ask the server, and tells it the truth where that does not help.
func (m *model) settle(r *rig.Rig, item facade.Item) {
	err := r.Choose(item, "a")
	if err == nil || errors.Is(err, facade.ErrGone) || m.kind != sweeps.Stock {
		return
	}
	isStart := strings.Contains(item.Title, sweeps.StartExperiment)
	if !slices.ContainsFunc(m.stock.Experiments(), func(e stocktest.Experiment) bool {
		return strings.HasSuffix(item.Title, " "+e.Name) && (!isStart || e.Starts > 0)
	}) {
		_ = r.Choose(item, "n") // the broker may have settled it by now
	}
}

// release goes as far as the token, and then types it or a wrong one.
func (m *model) release(r *rig.Rig, item facade.Item, mistype bool) {
	m.t.Helper()
	c, err := r.Gate.Artifacts.Release(r.Context(), item.ID, &view.Spec{})
	r.Must(err)
	defer c.Close()
	shown, err := io.ReadAll(c.Text)
	r.Must(err)
	if mistype {
		if c.Confirm("no", facade.Attention{}) == nil {
			m.t.Fatal("a wrong token released it")
		}
		return
	}
	r.Must(c.Confirm(c.Token(), facade.Attention{}))
	m.decide(item.ID, handoff.Released, string(shown))
	for request, id := range m.submitted {
		if item.Title == "results of "+request && !m.maybeStopped[id] && string(shown) != modelResults {
			m.t.Fatalf("the %s are not whole: %q", item.Title, shown)
		}
	}
}
