package search

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// climber looks for the untried point with the highest score, within a radius of a centre in each numeric dimension.
type climber struct {
	space  Space
	score  func(Point) float64
	tried  pointSet
	centre Point
	radius float64
	rng    *rand.Rand
}

type candidate struct {
	point Point
	score float64
}

func (c climber) rate(p Point) candidate {
	if c.tried.has(p) {
		return candidate{p, math.Inf(-1)}
	}
	return candidate{p, c.score(p)}
}

// best climbs from the most promising of many points: some anywhere, some near the centre, and some near other good points.
// What it returns has been tried only if it came across nothing else.
func (c climber) best(good []Point) Point {
	const draws = 40
	var found []candidate
	for _, origin := range []func() Point{
		func() Point { return c.scatter(c.centre, c.radius, 1) },
		func() Point { return c.near(c.centre) },
		func() Point { return c.near(good[c.rng.IntN(len(good))]) },
	} {
		starts := make([]candidate, draws)
		for i := range starts {
			starts[i] = c.rate(origin())
		}
		found = append(found, c.climb(highest(starts)))
	}
	return highest(found).point
}

func highest(candidates []candidate) candidate {
	return slices.MaxFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.score, b.score) })
}

// near changes a few coordinates, by steps of a random size.
func (c climber) near(p Point) Point {
	return c.scatter(c.space.nearest(p), c.radius*math.Pow(0.03, c.rng.Float64()), max(c.rng.Float64()*c.rng.Float64(), 1.5/float64(len(p))))
}

// scatter draws a share of the coordinates afresh, each within reach of where it was.
func (c climber) scatter(from Point, reach, share float64) Point {
	p := slices.Clone(from)
	for i, d := range c.space {
		changed := c.rng.Float64() < share
		switch {
		case d.categorical() && changed:
			p[i] = d.at(c.rng.Float64())
		case changed:
			low, high := max(p[i]-reach, 0), min(p[i]+reach, 1)
			p[i] = c.confine(i, low+c.rng.Float64()*(high-low))
		case !d.categorical():
			p[i] = c.confine(i, p[i])
		}
	}
	return p
}

func (c climber) confine(i int, u float64) float64 {
	return c.space[i].at(min(max(u, c.centre[i]-c.radius), c.centre[i]+c.radius))
}

// climb moves one coordinate at a time. A step that helps grows, and one that does not turns round and shrinks.
func (c climber) climb(at candidate) candidate {
	const sweeps = 12
	steps := slices.Repeat([]float64{min(c.radius/3, 0.08)}, len(c.space))
	for range sweeps {
		for i, d := range c.space {
			p := slices.Clone(at.point)
			if d.categorical() {
				p[i] = d.at(c.rng.Float64())
			} else {
				p[i] = c.confine(i, p[i]+steps[i])
			}
			if p[i] == at.point[i] { // at a bound, or too short a step to reach another level
				steps[i] *= -1.5
			} else if next := c.rate(p); next.score > at.score {
				at, steps[i] = next, 1.5*steps[i]
			} else {
				steps[i] *= -0.6
			}
		}
	}
	return at
}
