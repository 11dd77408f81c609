package metrics

import (
	"math"
	"strconv"
	"strings"
)

// tally takes the values of one source after another, the most trusted first.
// It keeps each name's last value, and passes the rest on as its curve.
//
// A name belongs to the first source that reports it. But if that gave just one
// value, as a file of final results does, the next source's values lead up to it.
type tally struct {
	spec    Spec
	curve   func(Value)
	source  int // the one being read
	byName  map[string]*series
	order   []*series
	crowded bool // some names were left out
}

type series struct {
	name   string
	source int
	count  int    // of the values from that source
	passed int    // how many have gone to the curve
	last   Value  // held back from the curve
	final  *Value // from a more trusted source
}

func (t *tally) nextSource() { t.source++ }

// find returns nil for a name that is not a metric, or is one too many.
func (t *tally) find(name string) *series {
	s := t.byName[name]
	switch {
	case s != nil || t.spec.IsParameter(name):
	case len(t.order) >= MaxNames && name != t.spec.Metric:
		t.crowded = true
	default:
		s = &series{name: strings.Clone(name), source: t.source}
		t.byName[s.name], t.order = s, append(t.order, s)
	}
	return s
}

func (t *tally) add(v Value) {
	s := t.find(v.Name)
	if s == nil {
		return
	}
	if s.source != t.source {
		if s.count > 1 || s.final != nil {
			return
		}
		final := s.last
		s.source, s.count, s.final = t.source, 0, &final
	}
	if s.count > 0 {
		t.pass(s, s.last)
	}
	s.last, s.count = v, s.count+1
}

// restate adds a value, unless it only repeats the last one, as a summary does.
func (t *tally) restate(v Value) {
	if s := t.byName[v.Name]; s == nil || s.source != t.source || v.Text != s.last.Text {
		t.add(v)
	}
}

// pass numbers a value that has no step by its place on the curve.
func (t *tally) pass(s *series, v Value) {
	if v.Step == "" {
		v.Step = strconv.Itoa(s.passed)
	}
	s.passed++
	t.curve(v)
}

// finish ends the curves, and returns their last values, the sweep's metric first.
func (t *tally) finish() (r Result) {
	for _, s := range t.order {
		last := s.last
		switch {
		case s.final == nil:
		case isRounding(last, *s.final):
			last.Text, last.Number = s.final.Text, s.final.Number
		default:
			t.pass(s, last)
			if last = *s.final; last.Step == "" {
				last.Step = s.last.Step
			}
		}
		t.pass(s, last)
		r.Names, r.Values = append(r.Names, s.name), append(r.Values, strings.Clone(last.Text))
	}
	r.moveFirst(t.spec.Metric)
	return r
}

// isRounding reports whether a is b, to the digits that a has.
func isRounding(a, b Value) bool {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(a.Text), "e")
	_, decimals, _ := strings.Cut(mantissa, ".")
	power, _ := strconv.Atoi(exponent)
	return a.Number == b.Number || math.IsNaN(a.Number) && math.IsNaN(b.Number) ||
		math.Abs(a.Number-b.Number) <= 0.51*math.Pow10(power-len(decimals))
}
