package search

import (
	"math"
	"math/rand/v2"
	"slices"
)

// prior is a normal belief about a setting. With no spread, the setting is fixed.
type prior struct{ mean, spread float64 }

// priors are for a model of losses.
func priors(space Space) []prior {
	all := make([]prior, logLength(len(space)))
	all[logNoise] = prior{-7, 3}
	all[logBadNoise] = prior{-3, 3}
	all[additiveOdds] = prior{-0.5, 2}
	all[logAdditiveRate] = prior{1, 1}
	all[power] = prior{0.7, 0.7}
	all[logShift] = prior{-1, 1}
	for i, d := range space {
		// Points lie further apart in more dimensions, so lengths grow to match (arXiv 2402.02229).
		all[logLength(i)] = prior{math.Log(0.4 * math.Sqrt(float64(len(space)))), 1}
		if !d.categorical() {
			all[bend(i)] = prior{0, 1.3}
		}
	}
	return all
}

// shaken moves each prior at random. Few trials leave the settings in doubt, and one wrong guess,
// such as that a parameter does not matter, should not steer every step of a search.
func shaken(priors []prior, rng *rand.Rand) []prior {
	for i, p := range priors {
		priors[i].mean += 0.6 * p.spread * rng.NormFloat64()
	}
	return priors
}

// fit returns the most probable settings. It climbs by Rprop, which needs only the gradient's signs,
// for a fixed number of steps and always from the priors' means, so that it keeps nothing between calls.
func fit(space Space, samples []sample, priors []prior) []float64 {
	settings, steps, last := make([]float64, len(priors)), make([]float64, len(priors)), make([]float64, len(priors))
	for i, p := range priors {
		settings[i], steps[i] = p.mean, 0.25*p.spread
	}
	const rounds = 20
	for range rounds {
		for i, slope := range gradient(space, samples, settings) {
			p := priors[i]
			if p.spread == 0 {
				continue
			}
			slope -= (settings[i] - p.mean) / (p.spread * p.spread)
			if slope*last[i] < 0 {
				steps[i], last[i] = steps[i]/2, 0
				continue
			}
			if slope*last[i] > 0 {
				steps[i] = min(1.2*steps[i], p.spread/2)
			}
			settings[i] = min(max(settings[i]+math.Copysign(steps[i], slope), p.mean-4*p.spread), p.mean+4*p.spread)
			last[i] = slope
		}
	}
	return settings
}

// nudge is the step of a finite difference.
const nudge = 1e-5

// gradient is that of the log likelihood of the samples' values, by each setting.
func gradient(space Space, samples []sample, settings []float64) []float64 {
	g := newGP(space, samples, settings)
	inverse := g.precision()
	slopes := make([]float64, len(settings))

	// How fast each place moves with each bend.
	moves := make([][]float64, len(samples))
	nudged := g.kernel
	nudged.bends = slices.Clone(g.bends)
	for d := range nudged.bends {
		nudged.bends[d] += nudge
	}
	for i, s := range samples {
		moves[i] = nudged.place(s.point)
		for d, x := range g.places[i] {
			moves[i][d] = (moves[i][d] - x) / nudge
		}
	}

	for i, a := range g.places {
		// The likelihood's slope by one correlation is the same function of the weights and the inverse for all.
		weight, row := g.weights[i]/g.variance, inverse.Data[i*inverse.Stride:]
		own := (weight*g.weights[i] - row[i]) / 2
		slopes[logNoise] += own * math.Exp(settings[logNoise])
		slopes[logBadNoise] += own * samples[i].doubt * math.Exp(settings[logBadNoise])
		for j, b := range g.places[:i] {
			byCorrelation := weight*g.weights[j] - row[j]
			joint, additive, slope := g.parts(a, b)
			slopes[additiveOdds] += byCorrelation * (additive - joint) * g.additive * (1 - g.additive)
			byJoint, byAdditive := byCorrelation*(1-g.additive)*slope, -byCorrelation*g.additive*g.rate/float64(len(a))
			for d, apart := range g.apart {
				squared := gap(a[d]-b[d], apart)
				spread := 1 + g.rate*squared
				byOwnGap := byAdditive / (spread * spread)
				slopes[logAdditiveRate] += byOwnGap * squared
				slopes[logLength(d)] -= 2 * (byJoint + byOwnGap) * squared
				slopes[bend(d)] += 2 * (byJoint + byOwnGap) * (a[d] - b[d]) * (moves[i][d] - moves[j][d])
			}
		}
	}

	for _, setting := range []int{power, logShift} {
		changed := slices.Clone(settings)
		changed[setting] += nudge
		for i, s := range samples {
			before, logSlopeBefore := transform(s.value, settings)
			after, logSlopeAfter := transform(s.value, changed)
			slopes[setting] += (logSlopeAfter - logSlopeBefore - (after-before)*g.weights[i]/g.variance) / nudge
		}
	}
	return slopes
}
