package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// sample is a point and its value, which is at least zero, and at most a few.
type sample struct {
	point Point
	value float64
	doubt float64 // its share of the noise that only bad values have
}

// jitter is the least noise. It keeps the matrix of correlations positive definite, even if points coincide.
const jitter = 1e-8

// gp is a Gaussian process that has been told some samples. It works on their transformed values.
type gp struct {
	kernel
	places         [][]float64
	factor         [][]float64 // the rows of the Cholesky factor of their correlations
	weights        []float64   // one for each sample, but none for a place that was only reserved
	mean, variance float64     // far from any sample
	noise          float64
}

// transform returns a sample's value as the process sees it, and the log of its derivative.
func transform(value float64, settings []float64) (transformed, logSlope float64) {
	l, p := math.Log(value+math.Exp(settings[logShift])), settings[power]
	if math.Abs(p) < 1e-9 {
		return l, -l
	}
	return math.Expm1(p*l) / p, (p - 1) * l
}

func newGP(space Space, samples []sample, settings []float64) *gp {
	g := &gp{kernel: newKernel(space, settings), noise: jitter + math.Exp(settings[logNoise])}
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i], _ = transform(s.value, settings)
		g.extend(s.point, g.noise+s.doubt*math.Exp(settings[logBadNoise]))
	}
	// The mean and the variance are the likeliest for the other settings.
	ones := g.whiten(slices.Repeat([]float64{1}, len(samples)))
	g.mean = floats.Dot(ones, g.whiten(values)) / floats.Dot(ones, ones)
	floats.AddScaled(values, -g.mean, ones)
	g.variance = max(floats.Dot(values, values)/float64(len(values)), 1e-300)
	for i := len(values) - 1; i >= 0; i-- {
		values[i] /= g.factor[i][i]
		floats.AddScaled(values[:i], -values[i], g.factor[i][:i])
	}
	g.weights = values
	return g
}

// whiten solves factor·x = v in place.
func (g *gp) whiten(v []float64) []float64 {
	for i, row := range g.factor {
		v[i] = (v[i] - floats.Dot(row[:i], v[:i])) / row[i]
	}
	return v
}

func (g *gp) correlations(x []float64) []float64 {
	row := make([]float64, len(g.places), len(g.places)+1)
	for i, other := range g.places {
		row[i] = g.between(x, other)
	}
	return row
}

// extend adds a row to the factor.
func (g *gp) extend(p Point, noise float64) {
	x := g.place(p)
	row := g.whiten(g.correlations(x))
	row = append(row, math.Sqrt(max(1+noise-floats.Dot(row, row), noise)))
	g.places, g.factor = append(g.places, x), append(g.factor, row)
}

// reserve acts as if the point had given just the value predicted, so that there is little left to learn near it.
func (g *gp) reserve(p Point) { g.extend(p, 100*jitter) }

// predict returns the mean and variance at a point, noise aside.
func (g *gp) predict(p Point) (mean, variance float64) {
	row := g.correlations(g.place(p))
	mean = g.mean + floats.Dot(row[:len(g.weights)], g.weights)
	g.whiten(row)
	return mean, g.variance * max(1-floats.Dot(row, row), 1e-12)
}

// precision returns the inverse of the correlations. Only its lower triangle is set.
func (g *gp) precision() blas64.Symmetric {
	n := len(g.factor)
	factor := blas64.Triangular{Uplo: blas.Lower, Diag: blas.NonUnit, N: n, Stride: n, Data: make([]float64, n*n)}
	for i, row := range g.factor {
		copy(factor.Data[i*n:], row)
	}
	inverse, _ := lapack64.Potri(factor) // It fails only on a zero pivot, which jitter rules out.
	return inverse
}
