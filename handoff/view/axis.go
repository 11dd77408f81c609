package view

import (
	"math"
	"slices"
)

// Point is a place in a plot.
type Point struct{ X, Y float64 }

// Axis is the range of a plot in one direction.
type Axis struct {
	Min, Max float64
	Log      bool
	Whole    bool     // every value is a whole number
	Names    []string // if the column holds text: its values, evenly spaced
}

// Axes returns the ranges of some points. An axis is logarithmic if its values
// are positive, span a wide range and crowd near zero, as losses do.
func Axes(points []Point) (x, y Axis) {
	const wideX, wideY = 999.9, 20
	return newAxis(points, func(p Point) float64 { return p.X }, wideX), newAxis(points, func(p Point) float64 { return p.Y }, wideY)
}

func newAxis(points []Point, value func(Point) float64, wide float64) Axis {
	a := Axis{Min: math.Inf(1), Max: math.Inf(-1), Whole: true}
	for _, p := range points {
		v := value(p)
		a.Min, a.Max, a.Whole = min(a.Min, v), max(a.Max, v), a.Whole && v == math.Trunc(v)
	}
	low := 0
	for _, p := range points {
		if value(p) < a.Max/10 {
			low++
		}
	}
	a.Log = a.Min > 0 && a.Max/a.Min > wide && low*3 >= len(points)
	return a
}

// Share is how far along the axis a value lies, from 0 to 1.
func (a Axis) Share(x float64) float64 {
	low, high := a.Min/2, a.Max/2 // halved, so that the span cannot overflow
	if x /= 2; a.Log {
		x, low, high = math.Log(x), math.Log(low), math.Log(high)
	}
	share := (x - low) / (high - low)
	if math.IsNaN(share) {
		return 0.5
	}
	return min(max(share, 0), 1)
}

// Ticks returns up to about most round values on the axis, in order, or else its two ends.
func (a Axis) Ticks(most int) []float64 {
	most = max(most, 2)
	var ticks []float64
	if a.Log {
		ticks = a.logTicks(most)
	}
	if len(ticks) < 2 {
		ticks = a.linearTicks(most)
	}
	if len(ticks) < 2 {
		return slices.Compact([]float64{a.Min, a.Max})
	}
	return ticks
}

func (a Axis) logTicks(most int) (ticks []float64) {
	const slack = 1.0001
	decades := math.Log10(a.Max) - math.Log10(a.Min)
	factors, stride := []float64{1}, max(int(math.Ceil(decades/float64(most))), 1)
	if 3*decades <= float64(most) {
		factors = []float64{1, 2, 5}
	} else if 2*decades <= float64(most) {
		factors = []float64{1, 3}
	}
	for power := int(math.Floor(math.Log10(a.Min))); math.Pow10(power)/slack <= a.Max; power += stride {
		for _, factor := range factors {
			if x := factor * math.Pow10(power); x*slack >= a.Min && x/slack <= a.Max {
				ticks = append(ticks, x)
			}
		}
	}
	return ticks
}

func (a Axis) linearTicks(most int) (ticks []float64) {
	least := a.Max/float64(most) - a.Min/float64(most)
	if !(least > 0) {
		return nil
	}
	if a.Whole {
		least = max(least, 1)
	}
	unit := math.Pow10(int(math.Floor(math.Log10(least))))
	step := 10 * unit
	for _, factor := range []float64{5, 2, 1} {
		if factor*unit >= least {
			step = factor * unit
		}
	}
	const slack = 1e-9
	first := math.Ceil(a.Min/step - slack)
	for i := range most + 1 {
		if x := (first + float64(i)) * step; x <= a.Max+slack*step {
			ticks = append(ticks, x)
		}
	}
	return ticks
}
