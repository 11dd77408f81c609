package experiment

import (
	"errors"
	"math"
	"strconv"

	"gonum.org/v1/gonum/mathext"
)

// Shape is how a Distribution spreads its values between its bounds.
type Shape string

// The shapes, under the names that a sweep file gives them.
const (
	Uniform    Shape = "uniform"
	LogUniform Shape = "log_uniform_values"
	Normal     Shape = "normal"
	LogNormal  Shape = "log_normal"
	Beta       Shape = "beta"
)

// Distribution is a range of numbers, and how likely each is. Every shape is cut off at Min and Max.
type Distribution struct {
	Shape    Shape
	Min, Max float64 // real values, never logarithms
	Q        float64 // if not 0, the values are Origin plus its multiples
	Origin   float64
	Whole    bool    // int_uniform: without Q, each whole number is as likely as the next
	A, B     float64 // mu and sigma of a normal shape; a and b of Beta
}

const (
	// maxExact is the size up to which a float64 holds every whole number.
	maxExact = 1 << 53
	// resolution is the number of values that a continuous range tells apart, at least.
	resolution = 1e5
)

// Log reports whether the values are spread over orders of magnitude.
func (d Distribution) Log() bool { return d.Shape == LogUniform || d.Shape == LogNormal }

// Step is the distance between values, or 0 if they are continuous.
func (d Distribution) Step() float64 {
	if d.Q == 0 && d.Whole {
		return 1
	}
	return d.Q
}

// Integer reports whether every value is a whole number, and is written as one.
func (d Distribution) Integer() bool { return d.Step() >= 1 && d.Step() == math.Trunc(d.Step()) }

// multiples gives the least and the greatest value, in steps from Origin.
func (d Distribution) multiples() (first, last float64) {
	return math.Ceil((d.Min-d.Origin)/d.Step() - slack), math.Floor((d.Max-d.Origin)/d.Step() + slack)
}

// Levels is the number of distinct values, or 0 if they are continuous.
func (d Distribution) Levels() int64 {
	switch {
	case d.Step() > 0:
		first, last := d.multiples()
		return int64(last-first) + 1
	case d.Min == d.Max:
		return 1
	}
	return 0
}

// Level is value i, for 0 <= i < Levels(), in ascending order.
func (d Distribution) Level(i int64) float64 {
	if d.Step() == 0 {
		return d.Min
	}
	first, _ := d.multiples()
	return d.Origin + (first+float64(i))*d.Step()
}

// Quantile maps u in [0, 1] to a value. It never decreases, and a uniform u gives the distribution.
func (d Distribution) Quantile(u float64) float64 {
	low, high := d.weights()
	x := min(max(d.unweigh(min(low*(1-u)+high*u, high)), d.Min), d.Max)
	if d.Step() == 0 {
		return x
	}
	first, last := d.multiples()
	return d.Origin + min(max(math.Round((x-d.Origin)/d.Step()), first), last)*d.Step()
}

// CDF is the inverse of Quantile. For a value beyond the bounds it gives 0 or 1.
func (d Distribution) CDF(x float64) float64 {
	low, high := d.weights()
	switch {
	case low == high:
		return 0.5
	case x < d.Min:
		return 0
	case x > d.Max:
		return 1
	}
	return (d.weigh(x) - low) / (high - low)
}

func (d Distribution) weights() (low, high float64) {
	if d.Whole && d.Q == 0 && (d.Shape == Uniform || d.Shape == LogUniform) {
		return d.weigh(d.Min - 0.5), d.weigh(d.Max + 0.5) // so that rounding gives the ends a full share
	}
	return d.weigh(d.Min), d.weigh(d.Max)
}

// weigh maps a value to a scale on which the distribution is uniform.
func (d Distribution) weigh(x float64) float64 {
	if d.Log() {
		x = math.Log(x)
	}
	switch d.Shape {
	case Normal, LogNormal:
		return math.Erf((x - d.A) / d.B / math.Sqrt2)
	case Beta:
		return mathext.RegIncBeta(d.A, d.B, x)
	default:
		return x
	}
}

func (d Distribution) unweigh(w float64) float64 {
	switch d.Shape {
	case Normal, LogNormal:
		w = d.A + d.B*math.Sqrt2*math.Erfinv(max(w, -1))
	case Beta:
		w = mathext.InvRegIncBeta(d.A, d.B, max(w, 0))
	default:
	}
	if d.Log() {
		return math.Exp(w)
	}
	return w
}

// Text spells a value of Quantile or Level as a trial is given it, without the digits that tell nothing.
func (d Distribution) Text(x float64) string { return d.value(x).text }

func (d Distribution) value(x float64) value {
	switch {
	case d.Integer():
		return value{kind: kindInt, text: strconv.FormatInt(int64(math.Round(x)), 10)}
	case x == 0:
		return floatValue(0) // never -0.0
	case d.Step() > 0:
		return floatValue(significant(x, floatDigits))
	case d.Min == d.Max:
		return floatValue(d.Min)
	}
	width := d.Max - d.Min
	if d.Log() {
		width = x * (math.Log(d.Max) - math.Log(d.Min))
	}
	digits := 1 + math.Floor(math.Log10(math.Abs(x))) - math.Floor(math.Log10(width/resolution))
	return floatValue(min(max(significant(x, int(min(max(digits, 1), 17))), d.Min), d.Max))
}

// significant rounds x to that many decimal digits.
func significant(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits-1, 64), 64)
	return rounded
}

// check says, in fixed words, why the distribution has no values.
func (d Distribution) check() error {
	size := max(math.Abs(d.Min), math.Abs(d.Max))
	switch {
	case math.IsInf(d.Max-d.Min, 0) || math.IsNaN(d.Max-d.Min):
		return errors.New("its values are too large for a float")
	case d.Min > d.Max:
		return errors.New("min is greater than max")
	case d.Log() && d.Min <= 0:
		return errors.New("min must be greater than 0 on a log scale")
	case d.Shape == Beta && (d.Min < 0 || d.Max > 1):
		return errors.New("a beta distribution lies between 0 and 1")
	case d.Step() == 0:
		return nil
	case size/d.Step() > maxExact || d.Integer() && size > maxExact:
		return errors.New("its bounds are too large for a float to tell its values apart")
	case d.Levels() < 1:
		return errors.New("no multiple of its step lies between min and max")
	}
	return nil
}
