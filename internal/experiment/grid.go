package experiment

import "math"

// axis is one dimension of a sweep.
type axis struct {
	n          int64
	hasDefault bool
	defaults   []int64 // the positions that hold the default, ascending
}

// grid counts and indexes, without listing them, the points at which at most one axis is off its default.
type grid struct {
	axes []axis
	// The ways to place axes[k:] with none off its default, and with at most one.
	none, one []int64
}

func newGrid(axes []axis) grid {
	last := len(axes)
	g := grid{axes, make([]int64, last+1), make([]int64, last+1)}
	g.none[last], g.one[last] = 1, 1
	for k := last - 1; k >= 0; k-- {
		free := axes[k].n
		if axes[k].hasDefault {
			free = int64(len(axes[k].defaults))
		}
		g.none[k] = times(free, g.none[k+1])
		g.one[k] = plus(times(free, g.one[k+1]), times(axes[k].n-free, g.none[k+1]))
	}
	return g
}

func (g grid) count() int64 { return g.one[0] }

// unfiltered is the number of points before the rule for defaults is applied.
func (g grid) unfiltered() int64 {
	n := int64(1)
	for _, a := range g.axes {
		n = times(n, a.n)
	}
	return n
}

// positions gives point i's place on each axis.
func (g grid) positions(i int64) []int64 {
	positions := make([]int64, len(g.axes))
	spent := false // an earlier axis is off its default
	for k, a := range g.axes {
		none, one := g.none[k+1], g.one[k+1]
		switch {
		case spent && a.hasDefault:
			positions[k], i = a.defaults[i/none], i%none
		case spent:
			positions[k], i = i/none, i%none
		case a.hasDefault:
			positions[k], i, spent = a.locate(i, none, one)
		default:
			positions[k], i = i/one, i%one
		}
	}
	return positions
}

// locate finds point i on an axis where each default position leads to one
// points, and each other position to none. It returns what is left of i.
func (a axis) locate(i, none, one int64) (position, rest int64, offDefault bool) {
	var next int64
	for _, d := range a.defaults {
		before := times(d-next, none)
		if i < before {
			break
		}
		if i -= before; i < one {
			return d, i, false
		}
		i, next = i-one, d+1
	}
	return next + i/none, i % none, true
}

// times and plus saturate, for operands that are not negative.
func times(a, b int64) int64 {
	if b != 0 && a > math.MaxInt64/b {
		return math.MaxInt64
	}
	return a * b
}

func plus(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
