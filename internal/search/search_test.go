package search

import (
	"math"
	"testing"
)

// integers is a dimension of n evenly spaced levels.
func integers(n int) Dimension {
	return Dimension{Levels: int64(n), Snap: func(u float64) float64 {
		return (min(math.Floor(u*float64(n)), float64(n-1)) + 0.5) / float64(n)
	}}
}

func TestADiscreteSpaceIsUsedUpWithoutRepeats(t *testing.T) {
	space := Space{integers(5), {Choices: 3}, integers(2)}
	for name, s := range map[string]Sampler{"random": NewRandom(space, 1), "bayes": NewBayes(space, 1, 40)} {
		var trials []Trial
		for p, ok := s.Next(nil); ok && len(trials) < 99; p, ok = s.Next(trials) {
			trials = append(trials, Trial{p, Passed, p[0] + p[1]})
		}
		if distinct := len(newPointSet(space, trials).keys); len(trials) != 30 || distinct != 30 {
			t.Errorf("%s gave %d points, %d of them distinct; want 30", name, len(trials), distinct)
		}
	}
}
