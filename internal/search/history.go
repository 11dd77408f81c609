package search

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// history sorts trials by what a model can learn from them.
type history struct {
	scored  []Trial // passed or stopped, best first
	passed  []Point // best first
	failed  []Point
	running []Point
}

func newHistory(trials []Trial) history {
	var h history
	for _, t := range trials {
		switch {
		case slices.ContainsFunc(t.Point, func(x float64) bool { return !(math.Abs(x) < 1e6) }):
			// It is too far outside the space to say anything about it.
		case t.State == Running:
			h.running = append(h.running, t.Point)
		case t.State == Failed || !finite(t.Loss):
			h.failed = append(h.failed, t.Point)
		default:
			h.scored = append(h.scored, t)
		}
	}
	byLoss := func(a, b Trial) int { return cmp.Compare(a.Loss, b.Loss) }
	slices.SortFunc(h.scored, byLoss)
	var losses []float64
	for _, t := range h.scored {
		if t.State == Passed {
			h.passed, losses = append(h.passed, t.Point), append(losses, t.Loss)
		}
	}
	if len(losses) == 0 {
		return h
	}
	// A stopped trial counts as worse than the middle one of those that passed, whatever its last value.
	floor := losses[len(losses)/2]
	for i, t := range h.scored {
		if t.State == Stopped && t.Loss <= floor {
			h.scored[i].Loss = math.Nextafter(floor, math.MaxFloat64)
		}
	}
	slices.SortFunc(h.scored, byLoss)
	return h
}

// leaders are the few best points that passed.
func (h history) leaders() []Point { return h.passed[:min(len(h.passed), 12)] }

// thin returns at most n of the items, in order: the first n/2, and a random choice of the rest.
func thin[T any](items []T, n int, rng *rand.Rand) []T {
	if len(items) <= n {
		return items
	}
	kept := slices.Clone(items[:n/2])
	for i := n / 2; len(kept) < n; i++ {
		if rng.IntN(len(items)-i) < n-len(kept) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

// lossSamples scales losses, which come best first, so that the best is 0 and a middling one 1.
// Worse ones are drawn in, so that no outlier hides the differences among the rest. It returns nil if all are equal.
func lossSamples(scored []Trial) []sample {
	above := func(t Trial) float64 { return t.Loss/2 - scored[0].Loss/2 } // halved, so as not to overflow
	worse := slices.IndexFunc(scored, func(t Trial) bool { return above(t) > 0 })
	if worse < 0 {
		return nil
	}
	// Losses that have blown up may be the majority, so they have no say in what is middling.
	sane, limit := len(scored), 1e4*max(math.Abs(scored[0].Loss), above(scored[worse]))
	for above(scored[sane-1]) > limit {
		sane--
	}
	unit := above(scored[(worse+sane)/2])
	samples := make([]sample, len(scored))
	for i, t := range scored {
		value := above(t) / unit
		if value > 1 {
			value = 1 + math.Log1p(math.Log1p(min(value, 1e9)-1))
		}
		samples[i] = sample{point: t.Point, value: value, doubt: math.Pow(value/2, 4)}
	}
	return samples
}
