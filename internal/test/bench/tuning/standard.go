package tuning

import (
	"math"
	"math/rand/v2"
)

// Standard has six well-known test functions, and four made-up losses with the traits of model tuning.
// No optimum is at the centre of its space.
var Standard = []Problem{
	{Name: "Branin", Params: []Param{linear(-5, 10), linear(0, 15)}, Loss: branin, Optimum: 1.25 / math.Pi},
	{Name: "Hartmann 6", Params: cube(6, 0, 1), Loss: hartmann6.loss, Optimum: -3.322368012},
	{Name: "Rosenbrock 4", Params: cube(4, -2.048, 2.048), Loss: shifted(rosenbrock, -1.4, -0.2, 0.3, -1.9)},
	{Name: "Ackley 5", Params: cube(5, -32.768, 32.768), Loss: shifted(ackley, -9.4, 12.6, 5.2, -6.8, -13.3)},
	{
		Name: "Hartmann 3 among 12", Params: cube(12, 0, 1), Optimum: -3.862779788,
		Loss: func(x []float64) float64 { return hartmann3.loss([]float64{x[10], x[1], x[5]}) },
	},
	{Name: "Styblinski-Tang 4", Params: cube(4, -5, 5), Loss: styblinskiTang, Optimum: -156.664662816},
	{Name: "mixed types", Loss: mixedTypes, Params: []Param{
		choice(4), logarithmic(1e-6, 1), logInteger(4, 512), logarithmic(1e-8, 0.1), integer(1, 10), linear(0, 0.8), choice(3),
	}},
	{Name: "mostly choices", Loss: mostlyChoices, Params: []Param{
		choice(4), choice(4), choice(4), choice(4), choice(4), linear(0, 1), linear(0, 1),
	}},
	{Name: "noisy bowl", Loss: tiltedBowl, Observe: noise(0.03), Params: []Param{
		logarithmic(1e-6, 0.1), logarithmic(1e-6, 1), linear(0, 0.6), integer(1, 12), linear(0, 1),
	}},
	{Name: "failures by the optimum", Loss: failing, Params: []Param{
		logarithmic(1e-5, 1), linear(0, 0.98), logInteger(4, 512), logInteger(64, 8192),
	}},
}

func square(x float64) float64 { return x * x }

// decades is how many powers of ten x lies above the best value.
func decades(x, best float64) float64 { return math.Log10(x / best) }

// shifted moves a function's origin.
func shifted(f func([]float64) float64, origin ...float64) func([]float64) float64 {
	return func(x []float64) float64 {
		moved := make([]float64, len(x))
		for i := range x {
			moved[i] = x[i] - origin[i]
		}
		return f(moved)
	}
}

func noise(deviation float64) func(float64, *rand.Rand) float64 {
	return func(loss float64, rng *rand.Rand) float64 { return loss + deviation*rng.NormFloat64() }
}

func branin(x []float64) float64 {
	t := x[0] / math.Pi
	return square(x[1]-1.275*t*t+5*t-6) + (10-1.25/math.Pi)*math.Cos(x[0]) + 10
}

// wells is a sum of Gaussian wells, as Hartmann's functions are.
type wells []struct {
	depth         float64
	steep, centre []float64
}

var hartmann3 = wells{
	{1, []float64{3, 10, 30}, []float64{0.3689, 0.1170, 0.2673}},
	{1.2, []float64{0.1, 10, 35}, []float64{0.4699, 0.4387, 0.7470}},
	{3, []float64{3, 10, 30}, []float64{0.1091, 0.8732, 0.5547}},
	{3.2, []float64{0.1, 10, 35}, []float64{0.0381, 0.5743, 0.8828}},
}

var hartmann6 = wells{
	{1, []float64{10, 3, 17, 3.5, 1.7, 8}, []float64{0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886}},
	{1.2, []float64{0.05, 10, 17, 0.1, 8, 14}, []float64{0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991}},
	{3, []float64{3, 3.5, 1.7, 10, 17, 8}, []float64{0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650}},
	{3.2, []float64{17, 8, 0.05, 10, 0.1, 14}, []float64{0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381}},
}

func (w wells) loss(x []float64) (loss float64) {
	for _, well := range w {
		distance := 0.0
		for i := range x {
			distance += well.steep[i] * square(x[i]-well.centre[i])
		}
		loss -= well.depth * math.Exp(-distance)
	}
	return loss
}

func rosenbrock(x []float64) (loss float64) {
	for i, next := range x[1:] {
		loss += square(10*(next-x[i]*x[i])) + square(x[i]-1)
	}
	return loss
}

func ackley(x []float64) float64 {
	var squares, cosines float64
	for _, v := range x {
		squares += v * v / float64(len(x))
		cosines += math.Cos(2*math.Pi*v) / float64(len(x))
	}
	return -20*math.Expm1(-math.Sqrt(squares)/5) + math.E - math.Exp(cosines)
}

func styblinskiTang(x []float64) (loss float64) {
	for _, v := range x {
		loss += v * (2.5 + v*(v*v/2-8))
	}
	return loss
}

// mixedTypes has a best rate that depends on the optimiser and the batch, and a plateau where training diverges.
func mixedTypes(x []float64) float64 {
	optimiser, rate, batch, decay, depth, dropout, norm := int(x[0]), x[1], x[2], x[3], x[4], x[5], int(x[6])
	off := decades(rate, []float64{4e-4, 0.03, 2e-4, 2e-3}[optimiser]*math.Sqrt(batch/32))
	return min(2, 0.1*off*off+0.4*square(max(off, 0))+0.12*square(decades(batch, 32))+0.012*square(decades(decay, 3e-4))+
		0.008*square(depth-7)+square(dropout-0.25)+[]float64{0.04, 0.07, 0.1, 0}[optimiser]+[]float64{0.1, 0.03, 0}[norm])
}

// mostlyChoices has a cost for each choice, two choices that pay off only together, and a number that depends on a third.
func mostlyChoices(x []float64) float64 {
	loss := 1.5*square(x[5]-[]float64{0.9, 0.5, 0.15, 0.7}[int(x[2])]) + square(x[6]-0.75)
	for i, costs := range [][]float64{{0.4, 0.2, 0.8, 0}, {0, 0.6, 0.3, 0.5}, {0.35, 0.7, 0, 0.2}, {0.1, 0, 0.25, 0.15}, {0.08, 0.03, 0, 0.12}} {
		loss += costs[int(x[i])]
	}
	if (x[0] == 3) != (x[1] == 0) {
		loss += 0.35
	}
	return loss
}

func tiltedBowl(x []float64) float64 {
	rate, decay := decades(x[0], 2e-3), decades(x[1], 1e-4)
	return 0.14*rate*rate + 0.025*square(decay+rate) + square(x[2]-0.4) + 0.004*square(x[3]-4) + 0.1*square(x[4]-0.8)
}

// failing diverges when the step is too long, and runs out of memory when batch and width are both large.
func failing(x []float64) float64 {
	step, batch, width := x[0]/(1-x[1]), x[2], x[3]
	if step > 0.12 || batch*width > 100_000 {
		return math.NaN()
	}
	return 0.12*square(decades(step, 0.07)) + 0.4*square(x[1]-0.8) + 0.25*square(decades(batch, 48)) + 0.3*square(decades(width, 1500))
}
