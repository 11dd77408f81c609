package search

import (
	"math"
	"math/rand/v2"
	"slices"
)

type bayes struct {
	space  Space
	seed   uint64
	budget int
	start  *random
}

// NewBayes returns a sampler that learns from results. The budget is the number of trials
// that there will be in all, counting those of an earlier search.
func NewBayes(space Space, seed uint64, budget int) Sampler {
	return &bayes{space, seed, max(budget, 1), newRandom(space, seed)}
}

func (b *bayes) Next(trials []Trial) (Point, bool) {
	const opening = 10 // trials that are spread evenly, before the model takes over
	if len(trials) == 0 {
		return b.space.centre(), true
	}
	if len(trials) < min(opening, b.budget/3) || len(b.space) == 0 {
		return b.start.Next(trials)
	}
	rng := rand.New(rand.NewPCG(b.seed, uint64(len(trials))))
	h := newHistory(trials)
	a := newAcquisition(b.space, h, rng)
	if a == nil {
		return b.start.Next(trials)
	}
	c := climber{space: b.space, score: a.score, tried: newPointSet(b.space, trials), centre: a.incumbent, radius: 1, rng: rng}
	// As the budget runs out, more steps stay near the best point, and nearer.
	// The others look anywhere, and only for a gain that is more than polish.
	if spent := min(float64(len(trials))/float64(b.budget), 1); rng.Float64() < max(1.5*spent*spent, 0.15) {
		c.radius = 0.3 * math.Pow(0.4, spent)
	} else {
		a.toBeat -= 0.1 * math.Sqrt(a.loss.variance)
	}
	p := c.best(h.leaders())
	// With its optimum at a bound, the model would keep asking for that point. It is then to look for a large gain, anywhere.
	if b.nearlyRepeats(p, trials) {
		c.radius, a.toBeat = 1, a.toBeat-math.Sqrt(a.loss.variance)
		p = c.best(h.leaders())
	}
	if b.nearlyRepeats(p, trials) {
		return b.start.Next(trials)
	}
	return c.tried.firstFree(p)
}

// nearlyRepeats reports whether p differs from a trial's point only by the least of steps away from a bound.
func (b *bayes) nearlyRepeats(p Point, trials []Trial) bool {
	const least = 0.005
	return slices.ContainsFunc(b.space, Dimension.continuous) && slices.ContainsFunc(trials, func(t Trial) bool {
		for i, d := range b.space {
			x := d.canonical(t.Point[i])
			if atBound := d.continuous() && min(x, 1-x) < least; x != p[i] && (!atBound || math.Abs(x-p[i]) >= least) {
				return false
			}
		}
		return true
	})
}
