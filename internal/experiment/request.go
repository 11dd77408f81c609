package experiment

import (
	"cmp"
	"errors"
	"slices"
)

// Points runs the parameters' values side by side. Only a Request can choose it.
const Points Method = "points"

// Request is what a caller asks of an experiment. What it leaves out comes from the file. Its JSON is a stored format.
type Request struct {
	Parameters []Override `json:"parameters,omitzero"`
	Method     Method     `json:"method,omitzero"`
	Trials     int64      `json:"trials,omitzero"`
	Metric     string     `json:"metric,omitzero"`
	Goal       Goal       `json:"goal,omitzero"`
	RepeatOver string     `json:"repeat_over,omitzero"`
	// BuildOn and Seed are for whoever runs the search.
	BuildOn string `json:"build_on,omitzero"`
	Seed    *int64 `json:"seed,omitzero"`
}

// Samples reports whether a sampler chooses the trials.
func (m Method) Samples() bool { return m == Random || m == Bayes }

func refusal(problem string) error { return &OverrideError{Problem: problem} }

// With returns the experiment that the request asks for. Beyond is as for Apply, and the error is an *OverrideError.
// To store the result, keep its Request beside what Marshal writes.
func (m *Experiment) With(r Request) (out *Experiment, beyond bool, err error) {
	s, err := m.Search.with(r)
	if err != nil {
		return nil, false, err
	}
	offered := func(name string) bool {
		return slices.ContainsFunc(m.Offers(), func(o Offer) bool { return o.Name == name })
	}
	switch scaled := slices.IndexFunc(r.Parameters, func(o Override) bool { return o.Scale != "" }); {
	case r.RepeatOver != "" && !offered(r.RepeatOver):
		return nil, false, refusal("repeat_over must name one of the bundle's parameters; see list_bundles")
	case r.Metric != "" && offered(r.Metric):
		return nil, false, &OverrideError{r.Metric, "cannot be the metric too"}
	case scaled >= 0 && !s.Method.Samples():
		return nil, false, refusal("scale is for the methods random and bayes; for the others, list the values")
	case s.Method != Grid:
		out = new(*m)
		out.Search, out.Request, out.declared, out.Tags = s, r, &m.Search, slices.Clone(m.Tags)
		out.space, beyond, err = m.newSpace(s, r.Parameters)
		return out, beyond, err
	}
	if out, beyond, err = m.Apply(r.Parameters); err != nil {
		return nil, false, err
	}
	for _, p := range out.parameters {
		if p.dist != nil && p.dist.Levels() == 0 {
			return nil, false, &OverrideError{p.name(), "is continuous, so a grid needs its values or a step; or use the method bayes"}
		}
	}
	r.Parameters = nil
	out.Search, out.Request, out.declared = s, r, &m.Search
	return out, beyond, nil
}

func (s Search) with(r Request) (Search, error) {
	declared := s
	s.Method, s.Metric, s.RepeatOver = cmp.Or(r.Method, s.Method), cmp.Or(r.Metric, s.Metric), r.RepeatOver
	if s.Goal = r.Goal; s.Metric == declared.Metric {
		s.Goal = cmp.Or(r.Goal, declared.Goal)
	}
	if s.Metric != declared.Metric || s.Goal != declared.Goal {
		s.Target = nil
	}
	if s.Method.Samples() {
		s.Trials = cmp.Or(r.Trials, s.Trials, DefaultTrials)
	} else if s.Method != declared.Method {
		s.Trials = 0
	}
	switch {
	case !slices.Contains([]Method{Grid, Random, Bayes, Points}, s.Method):
		return s, refusal("method must be grid, random, bayes or points")
	case !s.Method.Samples() && (r.Trials != 0 || r.BuildOn != ""):
		return s, refusal("trials and build_on are for the methods random and bayes; give method too")
	case s.Trials < 0 || s.Method.Samples() && s.Trials > MaxTrials:
		return s, refusal("trials must be from 1 to 10000000")
	case s.Metric == "" && (s.Method == Bayes || s.Goal != ""):
		return s, refusal("this bundle names no metric, so give metric and goal")
	case s.Metric != "" && s.Goal != Minimize && s.Goal != Maximize:
		return s, refusal("give goal, minimize or maximize, with metric")
	}
	return s, nil
}

// Widenings describes, for the operator, each way in which the overrides leave a declared range.
func (m *Experiment) Widenings(overrides []Override) (lines []string) {
	for _, offer := range m.Offers() {
		i := slices.IndexFunc(overrides, func(o Override) bool { return o.Name == offer.Name })
		low, lowErr := newNumber(stringValue(offer.Min), false)
		high, highErr := newNumber(stringValue(offer.Max), false)
		if i < 0 || errors.Join(lowErr, highErr) != nil {
			continue
		}
		least, most := low, high
		for _, text := range overrides[i].numbers() {
			if n, err := newNumber(stringValue(text), false); err == nil && n.compare(least) < 0 {
				least = n
			} else if err == nil && n.compare(most) > 0 {
				most = n
			}
		}
		if least.compare(low) < 0 {
			lines = append(lines, offer.Name+": "+least.source.text+", declared minimum "+offer.Min)
		}
		if most.compare(high) > 0 {
			lines = append(lines, offer.Name+": "+most.source.text+", declared maximum "+offer.Max)
		}
	}
	return lines
}

// numbers lists the values that o can give its parameter at the extremes.
func (o Override) numbers() []string {
	numbers := slices.Clone(o.Values)
	for _, text := range []*string{o.Min, o.Max, o.Default} {
		if text != nil && (text != o.Default || *text != "-1") {
			numbers = append(numbers, *text)
		}
	}
	return numbers
}
