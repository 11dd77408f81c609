package search

import (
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
	return &bayes{space, seed, budget, newRandom(space, seed)}
}

func (b *bayes) Next(trials []Trial) (Point, bool) {
	var best *Trial
	for i, t := range trials {
		if t.State == Passed && finite(t.Loss) && b.space.contains(t.Point) && (best == nil || t.Loss < best.Loss) {
			best = &trials[i]
		}
	}
	if best == nil || len(trials) < min(10, b.budget/3) || len(b.space) == 0 {
		return b.start.Next(trials)
	}
	rng := rand.New(rand.NewPCG(b.seed, uint64(len(trials))))
	p := slices.Clone(best.Point)
	for i, d := range b.space {
		if !d.categorical() {
			p[i] = d.at(p[i] + 0.1*rng.NormFloat64())
		} else if rng.IntN(4) == 0 {
			p[i] = d.at(rng.Float64())
		}
	}
	return newPointSet(b.space, trials).firstFree(p)
}
