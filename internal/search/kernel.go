package search

import "math"

// The settings of a model are a vector: these, then a length and a bend for each dimension.
const (
	logNoise        = iota // variance of every observation, as a share of the signal's
	logBadNoise            // further variance of the worst observation
	additiveOdds           // log odds of the kernel's additive part
	logAdditiveRate        // how much faster that part falls with squared distance
	power                  // of the output's Box-Cox transform
	logShift               // of the same
	perDimension
)

func logLength(dimension int) int { return perDimension + 2*dimension }
func bend(dimension int) int      { return perDimension + 2*dimension + 1 }

// kernel is the correlation between two points. One part is a Matérn 5/2 kernel over all dimensions.
// The other is a sum over single dimensions, which carries what was learnt of a parameter to places far from any trial.
type kernel struct {
	rates    []float64 // one over each dimension's length
	bends    []float64
	apart    []float64 // the squared distance between two different choices, or zero in a numeric dimension
	additive float64   // the second part's share
	rate     float64
}

func newKernel(space Space, settings []float64) kernel {
	n := len(space)
	k := kernel{
		rates: make([]float64, n), bends: make([]float64, n), apart: make([]float64, n),
		additive: 1 / (1 + math.Exp(-settings[additiveOdds])), rate: math.Exp(settings[logAdditiveRate]),
	}
	for i, d := range space {
		k.rates[i], k.bends[i] = math.Exp(-settings[logLength(i)]), settings[bend(i)]
		if d.categorical() {
			k.apart[i] = k.rates[i] * k.rates[i]
		}
	}
	return k
}

// bent puts [0, 1] on a log scale whose ends are in the ratio exp(by). A negative bend stretches the upper end instead.
func bent(u, by float64) float64 {
	if u <= 0 || u >= 1 || math.Abs(by) < 1e-9 {
		return u
	}
	return math.Log1p(u*math.Expm1(by)) / by
}

// place returns the point's position in the space where the kernel measures distance.
func (k kernel) place(p Point) []float64 {
	x := make([]float64, len(p))
	for i, u := range p {
		if x[i] = u; k.apart[i] == 0 {
			x[i] = k.rates[i] * bent(u, k.bends[i])
		}
	}
	return x
}

// gap is the squared distance along one dimension.
func gap(difference, apart float64) float64 {
	if apart > 0 && difference != 0 {
		return apart
	}
	return difference * difference
}

// parts returns the two parts of the correlation, and the first's derivative by squared distance.
func (k *kernel) parts(a, b []float64) (joint, additive, slope float64) {
	squared := 0.0
	for i, apart := range k.apart {
		g := gap(a[i]-b[i], apart)
		squared += g
		additive += 1 / (1 + k.rate*g)
	}
	r := math.Sqrt(5 * squared)
	decay := math.Exp(-r)
	return (1 + r + r*r*(1.0/3)) * decay, additive / float64(len(a)), -5.0 / 6 * (1 + r) * decay
}

func (k *kernel) mix(joint, additive float64) float64 { return joint + k.additive*(additive-joint) }

func (k *kernel) between(a, b []float64) float64 {
	joint, additive, _ := k.parts(a, b)
	return k.mix(joint, additive)
}
