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

// chooser is the planner of a grid or a search. All that
// it knows is stored, so after a restart it goes on where it was. It is safe for concurrent use.
type chooser struct {
	experiment *experiment.Experiment
	objective  objective
	sampler    search.Sampler // nil unless the method samples
	enough     func() bool    // reports whether the search has reached its target

	mu       sync.Mutex
	history  []search.Trial
	settings map[int64]*setting // by trial number, divided by the repeats
}

type setting struct {
	values experiment.Setting
	score  score
	place  int // in the history; -1 until it is there
}

// newChooser starts from the trials of earlier runs, and from those of its own that have finished or were handed to an executor.
func newChooser(m *experiment.Experiment, earlier []search.Trial, finished []record, begun []task, enough func() bool) *chooser {
	c := &chooser{experiment: m, objective: objectiveOf(m), enough: enough, history: earlier, settings: map[int64]*setting{}}
	switch m.Search.Method {
	case experiment.Random:
		c.sampler = search.NewRandom(m.Space(), uint64(*m.Request.Seed))
	case experiment.Bayes:
		c.sampler = search.NewBayes(m.Space(), uint64(*m.Request.Seed), len(earlier)+int(m.Count()/m.Repeats()))
	default:
		return c
	}
	for _, rec := range finished {
		c.restore(rec.Trial, rec.Setting)
		c.learn(rec)
	}
	for _, t := range begun {
		c.restore(t.Trial, t.Setting)
	}
	return c
}

func (c *chooser) restore(n int64, values experiment.Setting) {
	index := n / c.experiment.Repeats()
	if c.settings[index] == nil {
		c.settings[index] = &setting{values: values, place: -1}
	}
	// A random point depends on how many came before it, so next adds those in their order.
	if c.experiment.Search.Method == experiment.Bayes {
		c.remember(c.settings[index])
	}
}

func (c *chooser) adapts() bool {
	return c.experiment.Search.Method == experiment.Bayes || c.experiment.Search.Target != nil
}

// remember puts a setting in the history, as running until learn has had all of its trials.
func (c *chooser) remember(s *setting) {
	if s.place < 0 {
		point, _ := c.experiment.Locate(s.values)
		s.place, c.history = len(c.history), append(c.history, search.Trial{Point: point})
	}
}

func (c *chooser) next(n int64) (task, bool) {
	m := c.experiment
	if c.enough() {
		return task{}, false
	}
	if c.sampler == nil {
		return task{Trial: n}, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	index := n / m.Repeats()
	if c.settings[index] == nil {
		point, ok := c.sampler.Next(c.history)
		if !ok {
			return task{}, false
		}
		c.settings[index] = &setting{values: m.SettingAt(point), place: -1}
	}
	s := c.settings[index]
	c.remember(s)
	return task{Trial: n, Setting: s.values}, true
}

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
