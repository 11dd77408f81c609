package sweeps

import (
	"math/rand/v2"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff/bundle"
	"glados-agent/internal/experiment"
)

var (
	errBayesRemote = tools.Fail(tools.Unsupported, "a GLADOS server cannot run the method bayes, nor build_on; use random, or ask the operator to use the embedded engine")
	errNoBase      = tools.Fail(tools.NotFound, "build_on must be an experiment that you submitted; see list_activity")
	errOtherBase   = tools.Fail(tools.InvalidArgument, "build_on must be an experiment of this bundle's present revision")
	errIdleBase    = tools.Fail(tools.NotAvailable, "the experiment of build_on has not been started; call start_experiment")
)

// Search is what a submission looks for, and how.
type Search struct {
	Method     experiment.Method `json:"method"`
	Metric     string            `json:"metric,omitzero"`
	Goal       experiment.Goal   `json:"goal,omitzero"`
	RepeatOver string            `json:"repeat_over,omitzero"`
	BuildOn    string            `json:"build_on,omitzero"`
	Swept      []string          `json:"swept,omitzero"`
	LogScale   []string          `json:"log_scale,omitzero"`
	Repeats    int64             `json:"repeats,omitzero"` // the trials of one setting
}

// sweep is what a submit asks for.
type sweep struct {
	experiment *experiment.Experiment // as the back end will get it
	search     Search
	needs      []policy.Capability
	widenings  []string
}

// plan checks a submit's arguments against the bundle and the back end. The texts of experiment's errors are written for the agent.
func (l *launcher) plan(s *session, agent string, bu bundle.Bundle, args *submitArgs) (w sweep, err error) {
	declared, err := experiment.Parse(bu.Manifest)
	if err != nil {
		return w, err
	}
	m, beyond, err := declared.With(args.request())
	if err != nil {
		return w, tools.Fail(tools.InvalidArgument, err.Error())
	}
	if m.Name = args.Name; args.Tags != nil {
		m.Tags = args.Tags
	}
	if m.Count() > l.ledger.trialsLeft() {
		return w, errDayBudget
	}
	if beyond {
		w.needs, w.widenings = append(w.needs, policy.BeyondRange), declared.Widenings(args.Parameters)
	}
	if m.Count() > l.host.Policy().Limits.TrialsPerExperiment {
		w.needs = append(w.needs, policy.LargeSweep)
	}
	if w.experiment, w.search = m, searchOf(m); s.Traits().Remote {
		w.experiment, err = forServer(m)
		return w, err
	}
	return w, l.checkBase(agent, bu, m.Request.BuildOn)
}

func searchOf(m *experiment.Experiment) Search {
	s := m.Search
	_, repeats := m.Repetition(m.Trial(0))
	return Search{s.Method, s.Metric, s.Goal, s.RepeatOver, m.Request.BuildOn, m.SweptNames(), m.LogScaled(), repeats}
}

// forServer gives a manifest that GLADOS's runner gets right.
func forServer(m *experiment.Experiment) (_ *experiment.Experiment, err error) {
	if m.Search.Method == experiment.Bayes || m.Request.BuildOn != "" {
		return nil, errBayesRemote
	}
	if m.Search.Method != experiment.Grid {
		seed := rand.Uint64()
		if m.Request.Seed != nil {
			seed = uint64(*m.Request.Seed)
		}
		if m, err = m.Enumerate(seed); err != nil {
			return nil, tools.Fail(tools.InvalidArgument, err.Error())
		}
	}
	if err := m.CheckGLADOS(); err != nil {
		return nil, tools.Fail(tools.InvalidArgument, experiment.GLADOSAdvice(err))
	}
	return m, nil
}

// checkBase goes only by what the agent did, never by how that experiment fared.
func (l *launcher) checkBase(agent string, bu bundle.Bundle, id string) error {
	switch base, ok := l.ledger.get(localScope, id); {
	case id == "":
	case !ok || base.Agent != agent || base.Deleted:
		return errNoBase
	case base.BundleID != bu.ID || base.Revision != bu.Revision:
		return errOtherBase
	case !base.Started:
		return errIdleBase
	}
	return nil
}
