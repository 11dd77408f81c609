package search

import (
	"encoding/binary"
	"math"
	"slices"
)

// Dimension is one parameter. It is categorical if it has Choices, and its coordinate is then the index of one.
// Otherwise its coordinate is in [0, 1], and the caller maps that to a value, through any log scale or prior.
type Dimension struct {
	Choices int
	// Levels is the number of distinct values, if Snap is set.
	Levels int64
	// Snap gives the one coordinate that stands for u's value. It must not decrease as u grows.
	// It is nil for a continuous parameter.
	Snap func(u float64) float64
}

// Space is the set of points to search.
type Space []Dimension

// Point has a coordinate for each dimension of its space.
type Point []float64

// Size is the number of distinct points, or math.MaxInt64 if there are more.
func (s Space) Size() int64 {
	size := int64(1)
	for _, d := range s {
		n := int64(d.Choices)
		if !d.categorical() {
			n = max(d.Levels, 1)
		}
		if d.continuous() || n > math.MaxInt64/size {
			return math.MaxInt64
		}
		size *= n
	}
	return size
}

func (d Dimension) categorical() bool { return d.Choices > 0 }
func (d Dimension) continuous() bool  { return !d.categorical() && d.Snap == nil }

// at returns the coordinate that lies a share u of the way along the dimension.
func (d Dimension) at(u float64) float64 {
	u = min(max(u, 0), 1)
	switch {
	case d.categorical():
		return float64(min(int(u*float64(d.Choices)), d.Choices-1))
	case d.continuous():
		return u
	}
	return d.Snap(u)
}

// after returns the level that follows x, or else the first level and true.
func (d Dimension) after(x float64) (next float64, wrapped bool) {
	if x >= d.at(1) {
		return d.at(0), true
	}
	low, high := 0.0, 1.0
	for range 60 {
		if middle := (low + high) / 2; d.at(middle) > x {
			high = middle
		} else {
			low = middle
		}
	}
	return d.at(high), false
}

func (s Space) centre() Point {
	p := make(Point, len(s))
	for i, d := range s {
		if !d.categorical() {
			p[i] = d.at(0.5)
		}
	}
	return p
}

// nearest returns the closest point that is in the space.
func (s Space) nearest(p Point) Point {
	inside := make(Point, len(s))
	for i, d := range s {
		if d.categorical() {
			inside[i] = min(max(p[i], 0), float64(d.Choices-1))
		} else {
			inside[i] = d.at(p[i])
		}
	}
	return inside
}

// canonical snaps a coordinate, since one that was stored as a value may come back slightly changed.
func (d Dimension) canonical(x float64) float64 {
	if d.categorical() || x < 0 || x > 1 {
		return x
	}
	return d.at(x)
}

// same reports whether a trial's point stands for p.
func (s Space) same(tried, p Point) bool {
	for i, d := range s {
		if d.canonical(tried[i]) != p[i] {
			return false
		}
	}
	return true
}

// pointSet holds distinct points of a space.
type pointSet struct {
	space Space
	keys  map[string]bool
}

func newPointSet(space Space, trials []Trial) pointSet {
	set := pointSet{space, make(map[string]bool, len(trials))}
	for _, t := range trials {
		set.add(t.Point)
	}
	return set
}

func (s pointSet) add(p Point) {
	snapped := make(Point, len(p))
	for i, d := range s.space {
		snapped[i] = d.canonical(p[i])
	}
	s.keys[key(snapped)] = true
}

func (s pointSet) has(p Point) bool { return s.keys[key(p)] }

func key(p Point) string {
	b := make([]byte, 0, 8*len(p))
	for _, x := range p {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(x+0)) // adding zero turns -0 into 0
	}
	return string(b)
}

// firstFree counts up from p, as an odometer does, to a point that is not in the set. It returns false if there is none.
func (s pointSet) firstFree(p Point) (Point, bool) {
	type level struct {
		x       float64
		wrapped bool
	}
	following := make([]map[float64]level, len(p))
	for i := range following {
		following[i] = map[float64]level{}
	}
	p = slices.Clone(p)
	for range len(s.keys) + 1 {
		if !s.has(p) {
			return p, true
		}
		for i, d := range s.space {
			next, known := following[i][p[i]]
			if !known {
				next.x, next.wrapped = d.after(p[i])
				following[i][p[i]] = next
			}
			if p[i] = next.x; !next.wrapped {
				break
			}
		}
	}
	return nil, false
}
