package search

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// integers is a dimension of n evenly spaced levels.
func integers(n int) Dimension { return skewed(n, 1) }

// skewed has n levels. The higher the power, the less of [0, 1] leads to the last ones.
func skewed(n int, power float64) Dimension {
	return Dimension{Levels: int64(n), Snap: func(u float64) float64 {
		level := min(math.Floor((1-math.Pow(1-u, 1/power))*float64(n)), float64(n-1))
		return 1 - math.Pow(1-(level+0.5)/float64(n), power)
	}}
}

// extend adds up to n trials, one after another. One whose loss is NaN fails.
func extend(trials []Trial, s Sampler, n int, loss func(Point) float64) []Trial {
	for range n {
		p, ok := s.Next(trials)
		if !ok {
			break
		}
		t := Trial{p, Passed, loss(p)}
		if math.IsNaN(t.Loss) {
			t.State = Failed
		}
		trials = append(trials, t)
	}
	return trials
}

func distanceTo(centre ...float64) func(Point) float64 {
	return func(p Point) (distance float64) {
		for i, x := range centre {
			distance = math.Hypot(distance, p[i]-x)
		}
		return distance
	}
}

var samplers = map[string]func(Space, uint64) Sampler{
	"random": NewRandom,
	"bayes":  func(space Space, seed uint64) Sampler { return NewBayes(space, seed, 20) },
}

func TestSize(t *testing.T) {
	for want, space := range map[int64]Space{
		1: {}, 12: {integers(4), {Choices: 3}}, 1 << 62: {integers(1 << 31), integers(1 << 31)}, math.MaxInt64: {integers(1 << 32), integers(1 << 32)},
	} {
		if got := space.Size(); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
	if got := (Space{{Choices: 2}, {}}).Size(); got != math.MaxInt64 {
		t.Errorf("a continuous space has %d points", got)
	}
}

func TestADiscreteSpaceIsUsedUpWithoutRepeats(t *testing.T) {
	for name, sampler := range samplers {
		for _, space := range []Space{{}, {integers(1)}, {integers(5), {Choices: 3}, integers(2)}, {skewed(12, 8), {Choices: 2}}} {
			for _, earlier := range []int{0, 7} {
				trials := extend(nil, NewRandom(space, 2), earlier, distanceTo())
				for _, trial := range trials {
					for i, d := range space {
						if !d.categorical() {
							trial.Point[i] = math.Nextafter(trial.Point[i], 0) // as after a round trip through its value
						}
					}
				}
				trials = extend(trials, sampler(space, 1), 99, func(p Point) float64 { return slices.Max(append(p, 0)) })
				if distinct := len(newPointSet(space, trials).keys); len(trials) != distinct || int64(distinct) != space.Size() {
					t.Errorf("%s gave %d points, %d of them distinct; want %d", name, len(trials), distinct, space.Size())
				}
			}
		}
	}
}

func TestARestartChangesNothingButASeedDoes(t *testing.T) {
	space, loss := Space{{}, integers(9), {Choices: 3}}, distanceTo(0.2, 0.7, 1)
	for name, sampler := range samplers {
		whole := extend(nil, sampler(space, 1), 16, loss)
		for _, n := range []int{0, 3, 12} {
			if resumed := extend(slices.Clone(whole[:n]), sampler(space, 1), 16-n, loss); !reflect.DeepEqual(resumed, whole) {
				t.Errorf("%s, restarted after %d trials, gave %v; want %v", name, n, resumed, whole)
			}
		}
		if reflect.DeepEqual(extend(nil, sampler(space, 2), 16, loss), whole) {
			t.Errorf("%s ignores its seed", name)
		}
	}
}

func TestRandomIgnoresResultsAndSpreadsEvenly(t *testing.T) {
	space := make(Space, 5)
	trials, others := extend(nil, NewRandom(space, 1), 200, distanceTo()), extend(nil, NewRandom(space, 1), 200, distanceTo(math.NaN()))
	var tenths [5][10]int
	for n, trial := range trials {
		if !slices.Equal(trial.Point, others[n].Point) {
			t.Fatalf("point %d depends on results", n)
		}
		for i, u := range trial.Point {
			tenths[i][int(10*u)]++
		}
	}
	for i, counts := range tenths {
		if slices.Min(counts[:]) < 17 || slices.Max(counts[:]) > 23 {
			t.Errorf("the tenths of dimension %d hold %v points, want about 20 each", i, counts)
		}
	}
}

func TestAnyHistoryGivesANewPointInTheSpace(t *testing.T) {
	dimensions := rapid.SampledFrom([]Dimension{{}, {Choices: 1}, {Choices: 3}, integers(1), integers(4), skewed(1000, 3)})
	losses := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.MaxFloat64, 5e-324}))
	outside := rapid.SampledFrom([]float64{-1, math.Copysign(0, -1), 3, 1e300, math.Inf(-1), math.NaN()})
	rapid.Check(t, func(t *rapid.T) {
		space := Space(rapid.SliceOfN(dimensions, 1, 4).Draw(t, "space"))
		trials := make([]Trial, rapid.IntRange(0, 24).Draw(t, "trials"))
		for n := range trials {
			trials[n] = Trial{State: State(rapid.IntRange(0, 3).Draw(t, "state")), Loss: losses.Draw(t, "loss")}
			for _, d := range space {
				x := d.at(rapid.Float64Range(0, 1).Draw(t, "u"))
				if rapid.IntRange(0, 19).Draw(t, "odd") == 7 {
					x = outside.Draw(t, "x")
				}
				trials[n].Point = append(trials[n].Point, x)
			}
		}
		tried := func(p Point) bool {
			return slices.ContainsFunc(trials, func(t Trial) bool { return slices.Equal(t.Point, p) })
		}
		for name, sampler := range samplers {
			p, ok := sampler(space, 1).Next(trials)
			if ok && (tried(p) || !slices.Equal(p, space.nearest(p))) {
				t.Fatalf("%s gave %v", name, p)
			}
			if !ok && slices.ContainsFunc(extend(nil, NewRandom(space, 1), 25, distanceTo()), func(t Trial) bool { return !tried(t.Point) }) {
				t.Fatalf("%s ended too soon", name)
			}
		}
	})
}
