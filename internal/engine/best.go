package engine

import (
	"math"
	"slices"
	"strings"

	"glados-agent/internal/experiment"
	"glados-agent/internal/number"
	"glados-agent/internal/search"
)

// objective is the metric that a run looks for, if it has one.
type objective struct {
	Metric   string
	Maximize bool
}

func objectiveOf(m *experiment.Experiment) objective {
	return objective{m.Search.Metric, m.Search.Goal == experiment.Maximize}
}

// loss turns a value of the metric into one that is better when lower, and back.
func (o objective) loss(value float64) float64 {
	if o.Maximize {
		return -value
	}
	return value
}

// placeIn returns the metric's index, or -1.
func (o objective) placeIn(header []string) int {
	return slices.IndexFunc(header, func(name string) bool { return strings.TrimSpace(name) == o.Metric })
}

// lossOf is NaN if the trial gave no number for the metric.
func (o objective) lossOf(rec record) float64 {
	if i := o.placeIn(rec.Header); i >= 0 {
		if value, ok := number.Parse(rec.Row[i]); ok {
			return o.loss(value)
		}
	}
	return math.NaN()
}

// score gathers the trials of one setting. Its loss is their mean, and one that did not pass spoils it.
type score struct {
	trials int64
	sum    float64
	state  search.State
}

func (s *score) add(rec record, o objective) {
	s.trials, s.sum = s.trials+1, s.sum+o.lossOf(rec)
	switch {
	case rec.failed() || s.state == search.Failed:
		s.state = search.Failed
	case rec.Status == statusStopped || s.state == search.Stopped:
		s.state = search.Stopped
	default:
		s.state = search.Passed
	}
}

func (s score) mean() float64 { return s.sum / float64(s.trials) }

// Best is the best setting of a run so far, for the operator alone. It is a stored format.
type Best struct {
	Metric   string  `json:"metric"`
	Maximize bool    `json:"maximize,omitzero"`
	Value    float64 `json:"value"` // with repeat_over, the mean
	Trial    int64   `json:"trial"` // with repeat_over, the last to finish
	// Parameters are the swept ones, each as name=value.
	Parameters []string `json:"parameters"`
	// Trail has the latest improvements. A step is the number of trials that had finished.
	Trail []Point `json:"trail"`
}

const maxTrail = 64

// ranking finds a run's Best. A setting counts once all of its trials have passed.
type ranking struct {
	experiment *experiment.Experiment // nil ranks nothing
	partial    map[string]score       // by setting
	best       *Best                  // replaced, never changed
}

// add takes the nth trial to finish.
func (r *ranking) add(rec record, nth int64) {
	m := r.experiment
	if m == nil || m.Search.Metric == "" {
		return
	}
	o, values := objectiveOf(m), trialOf(m, rec)
	setting, repeats := m.Repetition(values)
	s := r.partial[setting]
	if s.add(rec, o); s.trials < repeats {
		r.partial[setting] = s
		return
	}
	delete(r.partial, setting)
	loss := s.mean()
	if s.state != search.Passed || math.IsNaN(loss) || math.IsInf(loss, 0) || r.best != nil && loss >= o.loss(r.best.Value) {
		return
	}
	best := &Best{Metric: o.Metric, Maximize: o.Maximize, Value: o.loss(loss), Trial: rec.Trial, Parameters: m.Swept(values)}
	if r.best != nil {
		best.Trail = slices.Clone(r.best.Trail[max(0, len(r.best.Trail)+1-maxTrail):])
	}
	best.Trail, r.best = append(best.Trail, Point{float64(nth), best.Value}), best
}

// reachedTarget reports whether the search has found a value that its file calls good enough.
func (r *ranking) reachedTarget() bool {
	if r.best == nil || r.experiment.Search.Target == nil {
		return false
	}
	o := objectiveOf(r.experiment)
	return o.loss(r.best.Value) <= o.loss(*r.experiment.Search.Target)
}
