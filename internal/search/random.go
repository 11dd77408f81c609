package search

import (
	"math/big"
	"math/rand/v2"
	"slices"
)

// random follows a scrambled Halton sequence, leaving out repeats.
type random struct {
	space    Space
	axes     []haltonAxis
	drawn    int      // how far along the Halton sequence it has come
	sequence []Point  // the distinct points so far
	distinct pointSet // the same points
}

// NewRandom returns a sampler that spreads its points evenly and ignores their results.
// Its nth point depends only on the seed and n, unless another search has already tried that point.
func NewRandom(space Space, seed uint64) Sampler { return newRandom(space, seed) }

func newRandom(space Space, seed uint64) *random {
	r := &random{space: space, distinct: newPointSet(space, nil)}
	rng := rand.New(rand.NewPCG(seed, 0))
	for base := 2; len(r.axes) < len(space); base++ {
		if big.NewInt(int64(base)).ProbablyPrime(0) {
			r.axes = append(r.axes, newHaltonAxis(base, rng))
		}
	}
	return r
}

func (r *random) Next(trials []Trial) (Point, bool) {
	for len(r.sequence) <= len(trials) {
		p, ok := r.draw(r.distinct)
		if !ok {
			break
		}
		r.sequence = append(r.sequence, p)
		r.distinct.add(p)
	}
	p := r.sequence[len(trials)%len(r.sequence)]
	if !slices.ContainsFunc(trials, func(t Trial) bool { return r.space.same(t.Point, p) }) {
		return slices.Clone(p), true
	}
	return newPointSet(r.space, trials).firstFree(p)
}

// draw returns the next point of the Halton sequence that is not taken. When few are left, it looks for one in order.
func (r *random) draw(taken pointSet) (Point, bool) {
	const patience = 32
	p := make(Point, len(r.space))
	for range patience {
		for i, d := range r.space {
			p[i] = d.at(r.axes[i].at(r.drawn))
		}
		r.drawn++
		if !taken.has(p) {
			return p, true
		}
	}
	return taken.firstFree(p)
}

// haltonAxis holds a random permutation for each digit of a number in some prime base (Owen, arXiv 1706.02808).
type haltonAxis [][]int

func newHaltonAxis(base int, rng *rand.Rand) haltonAxis {
	var axis haltonAxis
	for span := 1.0; span < 1<<52; span *= float64(base) {
		axis = append(axis, rng.Perm(base))
	}
	return axis
}

// at mirrors the permuted digits of n about the radix point.
func (h haltonAxis) at(n int) float64 {
	u, weight := 0.0, 1.0
	for _, digits := range h {
		weight /= float64(len(digits))
		u += weight * float64(digits[n%len(digits)])
		n /= len(digits)
	}
	return u
}
