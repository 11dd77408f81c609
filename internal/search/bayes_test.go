package search

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func closest(trials []Trial, distance func(Point) float64) float64 {
	least := math.Inf(1)
	for _, t := range trials {
		least = min(least, distance(t.Point))
	}
	return least
}

func TestBayesClosesInOnTheOptimum(t *testing.T) {
	distance := distanceTo(0.8, 0.15, 0.3)
	rng := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		dimensions int
		loss       func(float64) float64
		within     float64 // Random points come within about 0.17.
	}{
		"cone":                  {3, func(d float64) float64 { return d }, 0.02},
		"tiny losses":           {3, func(d float64) float64 { return d * 1e-200 }, 0.02},
		"irrelevant parameters": {9, func(d float64) float64 { return d * d }, 0.05},
		"plateau":               {3, func(d float64) float64 { return min(d, 0.45) }, 0.03},
		"blow-up":               {3, func(d float64) float64 { return d + math.Exp(900*(d-0.5)) }, 0.03},
		"noise":                 {3, func(d float64) float64 { return d + 0.03*rng.NormFloat64() }, 0.06},
		"crashes and outliers":  {3, func(d float64) float64 { return d + []float64{math.NaN(), math.Inf(-1), 1e30, 0}[min(rng.IntN(16), 3)] }, 0.08},
	} {
		rng = rand.New(rand.NewPCG(1, 1))
		trials := extend(nil, NewBayes(make(Space, c.dimensions), 1, 36), 36, func(p Point) float64 { return c.loss(distance(p)) })
		if got := closest(trials, distance); got > c.within {
			t.Errorf("%s: came within %.3f, want %v", name, got, c.within)
		}
	}
}

func TestBayesLearnsWhereTrialsFail(t *testing.T) {
	// The loss falls towards the half of the space that fails.
	trials := extend(nil, NewBayes(make(Space, 3), 1, 40), 40, func(p Point) float64 {
		if p[0] > 0.55 {
			return math.NaN()
		}
		return distanceTo(1, 0.3, 0.7)(p)
	})
	failed := newHistory(trials[20:]).failed
	if got := closest(trials, distanceTo(0.55, 0.3, 0.7)); got > 0.05 || len(failed) > 10 {
		t.Errorf("came within %.3f of the best point, and %d of the last 20 failed", got, len(failed))
	}
}

func TestBayesKeepsRunningTrialsApart(t *testing.T) {
	space := make(Space, 3)
	trials := extend(nil, NewRandom(space, 1), 10, distanceTo(0.8, 0.15, 0.3))
	for s := NewBayes(space, 1, 60); len(trials) < 16; {
		p, _ := s.Next(trials)
		if got := closest(trials[10:], distanceTo(p...)); got < 0.03 {
			t.Fatalf("point %d is %.4f from a running one", len(trials), got)
		}
		trials = append(trials, Trial{Point: p})
	}
}

func TestBayesTakesNoStoppedTrialForGood(t *testing.T) {
	space, distance := make(Space, 2), distanceTo(0.2, 0.2)
	trials := extend(nil, NewRandom(space, 1), 24, distance)
	for i, trial := range trials {
		if distance(trial.Point) > 0.6 {
			trials[i].State, trials[i].Loss = Stopped, -5
		}
	}
	if got := closest(extend(trials, NewBayes(space, 1, 28), 4, distance)[24:], distance); got > 0.05 {
		t.Errorf("came within %.3f of the optimum", got)
	}
}

func TestBayesLearnsFromAWiderSearch(t *testing.T) {
	space := make(Space, 2)
	trials := extend(nil, NewRandom(space, 1), 30, distanceTo())
	for i, trial := range trials {
		trial.Point[0] = 3*trial.Point[0] - 1
		trials[i].Loss = distanceTo(1.4, 0.3)(trial.Point)
	}
	if p, _ := NewBayes(space, 1, 31).Next(trials); p[0] > 1 || distanceTo(1, 0.3)(p) > 0.1 {
		t.Errorf("got %v, want a point near the edge at (1, 0.3)", p)
	}
}

func TestALongSearchKeepsItsModelsSmall(t *testing.T) {
	space := make(Space, 2)
	trials := extend(nil, NewRandom(space, 1), 3000, distanceTo(0.8, 0.15))
	for i := range 2000 {
		trials[i].State = []State{Running, Failed}[i%2]
	}
	a := newAcquisition(space, newHistory(trials), rand.New(rand.NewPCG(1, 1)))
	if len(a.loss.places) > mostTold+2*mostReserved || len(a.failure.places) > mostTold || distanceTo(0.8, 0.15)(a.incumbent) > 0.05 {
		t.Errorf("the models hold %d and %d points, and the best is %v", len(a.loss.places), len(a.failure.places), a.incumbent)
	}
}

func TestTheGradientIsThatOfTheLikelihood(t *testing.T) {
	space := Space{{}, {Choices: 3}, integers(7)}
	samples := lossSamples(newHistory(extend(nil, NewRandom(space, 1), 15, distanceTo(0.3, 1, 0.6))).scored)
	likelihood := func(settings []float64) (sum float64) {
		g := newGP(space, samples, settings)
		for i, s := range samples {
			_, logSlope := transform(s.value, settings)
			sum += logSlope - math.Log(g.factor[i][i]) - math.Log(g.variance)/2
		}
		return sum
	}
	var settings []float64
	for i, p := range priors(space) {
		settings = append(settings, p.mean+p.spread*math.Sin(float64(i+1)))
	}
	for i, got := range gradient(space, samples, settings) {
		changed := slices.Clone(settings)
		changed[i] += 1e-6
		if want := (likelihood(changed) - likelihood(settings)) / 1e-6; math.Abs(got-want) > 1e-3*(1+math.Abs(want)) {
			t.Errorf("the slope by setting %d is %v, want %v", i, got, want)
		}
	}
}

func TestBayesDoesNotCrowdAnOptimumAtABound(t *testing.T) {
	trials := extend(nil, NewBayes(Space{{}, {Choices: 3}}, 1, 40), 40, func(p Point) float64 { return p[1] - p[0] })
	atBound := slices.DeleteFunc(trials, func(t Trial) bool { return distanceTo(1, 0)(t.Point) > 0.001 })
	if len(atBound) != 1 {
		t.Errorf("%d trials are at the optimum", len(atBound))
	}
}
