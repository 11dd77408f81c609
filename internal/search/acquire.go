package search

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Bounds on the samples that a model is fitted to and that it is told, so that a long search does not slow down.
const (
	mostFitted   = 80
	mostTold     = 256
	mostReserved = 64
)

// acquisition says how much a point is worth trying: its expected improvement, times its chance of not failing.
type acquisition struct {
	loss      *gp
	failure   *gp // nil if nothing has failed
	incumbent Point
	toBeat    float64
	safe      float64 // the least chance of passing that is accepted
}

// newAcquisition returns nil if there is nothing yet to learn from.
func newAcquisition(space Space, h history, rng *rand.Rand) *acquisition {
	samples := lossSamples(thin(h.scored, mostTold, rng))
	if len(h.passed) == 0 || len(samples) < 3 {
		return nil
	}
	a := &acquisition{toBeat: math.Inf(1)}
	a.loss = newGP(space, samples, fit(space, thin(samples, mostFitted, rng), shaken(priors(space), rng)))
	// Under noise the lowest loss may be luck, so the model says which point is best.
	for _, p := range h.leaders() {
		p = space.nearest(p)
		if mean, _ := a.loss.predict(p); mean < a.toBeat {
			a.incumbent, a.toBeat = p, mean
		}
	}
	if len(h.failed) > 0 {
		a.failure = failureModel(space, h, rng)
		// Beyond a cliff the loss may promise so much that no chance is too small, so there is a floor as well.
		for _, p := range h.leaders() {
			a.safe = max(a.safe, a.chance(p))
		}
		a.safe *= 0.5 + 0.45*rng.Float64()
	}
	for _, p := range slices.Concat(latest(h.running), latest(h.failed)) {
		a.loss.reserve(p)
	}
	for _, p := range latest(h.running) {
		if mean, _ := a.loss.predict(p); a.chance(p) >= a.safe {
			a.toBeat = min(a.toBeat, mean)
		}
	}
	return a
}

func latest(points []Point) []Point { return points[max(len(points)-mostReserved, 0):] }

// failureModel predicts a value below zero where trials pass, and above zero where they fail.
func failureModel(space Space, h history, rng *rand.Rand) *gp {
	newestFirst := slices.Clone(h.failed)
	slices.Reverse(newestFirst)
	samples := func(most int) (all []sample) {
		for _, t := range thin(h.scored, most/2, rng) {
			all = append(all, sample{point: t.Point})
		}
		for _, p := range thin(newestFirst, most/2, rng) {
			all = append(all, sample{point: p, value: 1})
		}
		return all
	}
	beliefs := priors(space)
	beliefs[logNoise] = prior{-4, 2}
	beliefs[power], beliefs[logShift] = prior{mean: 1}, prior{mean: -math.Ln2} // which only subtracts a half
	return newGP(space, samples(mostTold), fit(space, samples(mostFitted), beliefs))
}

// chance is that of not failing.
func (a *acquisition) chance(p Point) float64 {
	if a.failure == nil {
		return 1
	}
	mean, variance := a.failure.predict(p)
	return max(normalCDF(-mean/math.Sqrt(variance+a.failure.noise*a.failure.variance)), 1e-300)
}

// score is the log of the point's worth. Unsafe points rank below all others, in order of their chances.
func (a *acquisition) score(p Point) float64 {
	chance := a.chance(p)
	if chance < a.safe {
		return 1e30 * (math.Log(chance) - 1)
	}
	mean, variance := a.loss.predict(p)
	deviation := math.Sqrt(variance)
	return math.Log(deviation) + logImprovement((a.toBeat-mean)/deviation) + math.Log(chance)
}

func normalCDF(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }

// logImprovement is the log of the expected amount by which a standard normal variable falls below z.
// Far into the tail it follows the asymptote, so that it still has a slope to climb (arXiv 2310.20708).
func logImprovement(z float64) float64 {
	logDensity := -z*z/2 - math.Log(2*math.Pi)/2
	if z < -20 {
		return logDensity - math.Log(z*z+3)
	}
	return math.Log(math.Exp(logDensity) + z*normalCDF(z))
}
