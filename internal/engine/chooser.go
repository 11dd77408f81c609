package engine

import (
	"errors"
	"os"
	"strings"
	"sync"

	"glados-agent/internal/experiment"
	"glados-agent/internal/search"
)

// trialOf gives the values that a finished trial ran with.
func trialOf(m *experiment.Experiment, rec record) experiment.Trial {
	return rec.origin().values(m)
}

// chooser gives each trial of a run its values, and learns from the results. All that
// it knows is in the spool, so after a restart it goes on where it was. It is safe for concurrent use.
type chooser struct {
	experiment *experiment.Experiment
	objective  objective
	sampler    search.Sampler // nil unless the method samples
	reruns     []origin       // if set, there is nothing to choose

	mu       sync.Mutex
	history  []search.Trial
	settings map[int64]*setting // by trial number, divided by the repeats
}

type setting struct {
	values experiment.Setting
	score  score
	place  int // in the history; -1 until it is there
}

// newChooser starts from the trials of earlier runs, and from those of its own that have finished.
func newChooser(m *experiment.Experiment, earlier []search.Trial, finished []record) *chooser {
	c := &chooser{experiment: m, objective: objectiveOf(m), history: earlier, settings: map[int64]*setting{}}
	switch m.Search.Method {
	case experiment.Random:
		c.sampler = search.NewRandom(m.Space(), uint64(*m.Request.Seed))
	case experiment.Bayes:
		c.sampler = search.NewBayes(m.Space(), uint64(*m.Request.Seed), len(earlier)+int(m.Count()/m.Repeats()))
	default:
		return c
	}
	for _, rec := range finished {
		index := rec.Trial / m.Repeats()
		if c.settings[index] == nil {
			c.settings[index] = &setting{values: rec.Setting, place: -1}
		}
		// A random point depends on how many came before it, so next adds those in their order.
		if m.Search.Method == experiment.Bayes {
			c.remember(c.settings[index])
		}
		c.learn(rec)
	}
	return c
}

// remember puts a setting in the history, as running until learn has had all of its trials.
func (c *chooser) remember(s *setting) {
	if s.place < 0 {
		point, _ := c.experiment.Locate(s.values)
		s.place, c.history = len(c.history), append(c.history, search.Trial{Point: point})
	}
}

// next returns trial n's values, or false if the space is used up. Call it for every n in order, finished ones too.
func (c *chooser) next(n int64) (experiment.Trial, experiment.Setting, bool) {
	m := c.experiment
	if c.reruns != nil {
		return c.reruns[n].values(m), nil, true
	}
	if c.sampler == nil {
		return m.Trial(n), nil, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	index := n / m.Repeats()
	if c.settings[index] == nil {
		point, ok := c.sampler.Next(c.history)
		if !ok {
			return experiment.Trial{}, nil, false
		}
		c.settings[index] = &setting{values: m.SettingAt(point), place: -1}
	}
	s := c.settings[index]
	c.remember(s)
	return m.TrialOf(s.values, n), s.values, true
}

// learn takes a finished trial's result.
func (c *chooser) learn(rec record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.settings[rec.Trial/c.experiment.Repeats()]
	if s == nil {
		return
	}
	if s.score.add(rec, c.objective); s.score.trials == c.experiment.Repeats() && s.place >= 0 {
		c.history[s.place].State, c.history[s.place].Loss = s.score.state, s.score.mean()
	}
}

// earlierTrials returns what the experiments that a search builds on found inside its space, one trial for each setting.
// One that has been deleted since adds nothing.
func (e *Engine) earlierTrials(m *experiment.Experiment) (trials []search.Trial, err error) {
	var scores []score
	places := map[string]int{}
	for id := m.Request.BuildOn; id != ""; {
		o, err := e.openOutputs(id)
		if _, exists := e.experiments.Get(id); !exists || errors.Is(err, os.ErrNotExist) {
			break
		} else if err != nil {
			return nil, fault{err}
		}
		err = o.each(func(rec record) error {
			values := m.SettingOf(o.manifest, trialOf(o.manifest, rec))
			if point, inside := m.Locate(values); inside {
				key := strings.Join(m.SettingAt(point), "\n")
				if _, seen := places[key]; !seen {
					places[key], trials, scores = len(trials), append(trials, search.Trial{Point: point}), append(scores, score{})
				}
				scores[places[key]].add(rec, objectiveOf(m))
			}
			return nil
		})
		if o.close(); err != nil {
			return nil, fault{err}
		}
		id = o.row.Request.BuildOn
	}
	for i, s := range scores {
		trials[i].State, trials[i].Loss = s.state, s.mean()
	}
	return trials, nil
}
