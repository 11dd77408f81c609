package tui

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"glados-agent/internal/engine"
)

// ranking is an order of trials. Running ones always come first.
type ranking struct {
	metric   string // empty until there is one to rank by
	maximize bool
	latest   bool // by start, and not by the metric
}

// ranked is a trial with what it is sorted by.
type ranked struct {
	*engine.Trial
	class class
	loss  float64
}

// class keeps a trial that did not pass behind all that did, whatever its value.
type class int

const (
	runningClass class = iota
	scoredClass
	unfinishedClass
	valuelessClass
)

func (r ranking) rank(t *engine.Trial) ranked {
	value := t.Value(r.metric)
	if r.maximize {
		value = -value
	}
	switch {
	case t.State == engine.TrialRunning:
		return ranked{t, runningClass, 0}
	case math.IsNaN(value) || math.IsInf(value, 0):
		return ranked{t, valuelessClass, 0}
	case t.State != engine.TrialPassed:
		return ranked{t, unfinishedClass, value}
	}
	return ranked{t, scoredClass, value}
}

func compareRanked(a, b ranked) int {
	switch {
	case a.class != b.class:
		return cmp.Compare(a.class, b.class)
	case a.loss != b.loss:
		return cmp.Compare(a.loss, b.loss)
	case a.Number != b.Number:
		return cmp.Compare(a.Number, b.Number)
	}
	return cmp.Compare(a.Experiment, b.Experiment)
}

// standings is trials in a ranking's order.
type standings struct {
	ranking
	trials     []*engine.Trial
	best       *engine.Trial // nil if none has passed with a value
	results    []string      // the names of the first few
	parameters []string
}

// sort takes the first result for the metric if it has none.
func (r ranking) sort(trials []*engine.Trial) standings {
	s := standings{ranking: r, trials: make([]*engine.Trial, len(trials))}
	s.name(trials)
	if s.metric == "" && len(s.results) > 0 {
		s.metric = s.results[0]
	}
	rows := make([]ranked, len(trials))
	var best ranked
	for i, t := range trials {
		row := s.rank(t)
		if row.class == scoredClass && (s.best == nil || compareRanked(row, best) < 0) {
			best, s.best = row, t
		}
		if r.latest {
			row.class, row.loss = min(row.class, scoredClass), -float64(t.Started.UnixMilli())
		}
		rows[i] = row
	}
	slices.SortFunc(rows, compareRanked)
	for i, row := range rows {
		s.trials[i] = row.Trial
	}
	return s
}

// name finds the columns. Every trial of an experiment has the same parameters.
func (s *standings) name(trials []*engine.Trial) {
	const most = 16
	add := func(names *[]string, name string) {
		if len(*names) < most && !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
	for i, t := range trials {
		for _, r := range t.Results {
			add(&s.results, r.Name)
		}
		if i == 0 || t.Experiment != trials[i-1].Experiment {
			for _, p := range t.Parameters {
				name, _, _ := strings.Cut(p, "=")
				add(&s.parameters, name)
			}
		}
	}
}
