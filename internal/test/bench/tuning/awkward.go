package tuning

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Awkward has problems that break a plain Gaussian process in one way or another. The optimum of each is zero.
var Awkward = []Problem{
	{Name: "narrow cone", Params: cube(5, 0, 1), Loss: shifted(narrowCone, 0.71, 0.22, 0.64, 0.35, 0.8)},
	{Name: "plateau, cliff and bound", Loss: network, Params: []Param{
		logarithmic(1e-6, 10), logInteger(4, 256), logarithmic(1e-7, 10), linear(0, 0.99), logInteger(8, 256), choice(3),
	}},
	{Name: "log scale left out", Params: []Param{linear(1e-5, 0.1), linear(1e-6, 0.01), integer(8, 512), linear(0.5, 0.999)},
		Loss: func(x []float64) float64 {
			return 0.3*square(decades(x[0], 2e-3)) + 0.04*square(decades(x[1], 3e-4)) + 0.2*square(decades(x[2], 64)) + 0.1*square(decades(1-x[3], 0.03))
		}},
	{Name: "outliers and crashes", Params: cube(5, 0, 1), Loss: shifted(bowl, 0.2, 0.7, 0.35, 0.85, 0.6), Observe: unreliable},
	{Name: "terraces", Params: cube(6, 0, 1), Loss: shifted(func(x []float64) float64 { return math.Floor(40*math.Sqrt(bowl(x))) / 40 },
		0.3, 0.8, 0.15, 0.6, 0.72, 0.4)},
	{Name: "20 parameters", Params: cube(20, 0, 1), Loss: shifted(fading, slices.Repeat([]float64{0.25, 0.8, 0.65, 0.1, 0.4}, 4)...)},
	{Name: "Levy 6", Params: cube(6, -10, 10), Loss: shifted(levy, 3, -4, 2.5, -2, 5, -3.5)},
	{Name: "rough bowl", Params: cube(6, 0, 1), Loss: shifted(rough, 0.75, 0.3, 0.9, 0.2, 0.6, 0.35)},
}

// Unseen has more problems whose optimum is zero. They are a check on the method: do not tune it on them.
var Unseen = []Problem{
	{Name: "funnel in a plain", Params: cube(4, 0, 1), Loss: shifted(func(x []float64) float64 { return -math.Expm1(-6 * math.Sqrt(bowl(x))) },
		0.18, 0.77, 0.31, 0.66)},
	{Name: "largest error", Params: cube(6, 0, 1), Loss: shifted(func(x []float64) float64 { return max(slices.Max(x), -slices.Min(x)) },
		0.62, 0.27, 0.83, 0.41, 0.15, 0.7)},
	{Name: "Rastrigin 3", Params: cube(3, -5.12, 5.12), Loss: shifted(rastrigin, 1.7, -2.4, 3.1)},
	{Name: "Zakharov 5", Params: cube(5, -5, 10), Loss: zakharov},
	{Name: "conditional", Loss: conditional, Params: []Param{choice(3), logarithmic(1e-4, 100), logarithmic(1e-4, 100), integer(1, 20), linear(0, 1), linear(0, 1)}},
	{Name: "all discrete", Loss: allDiscrete, Params: []Param{integer(0, 7), integer(0, 5), integer(1, 6), integer(0, 9), choice(3), choice(2), integer(0, 4)}},
	{Name: "blow-up at the optimum", Loss: blowUp, Params: []Param{logarithmic(1e-5, 10), linear(0, 1), integer(1, 30), logarithmic(1e-6, 1), linear(0, 1)}},
	{Name: "noise that grows with loss", Params: cube(7, 0, 1), Loss: shifted(fading, 0.8, 0.3, 0.97, 0.2, 0.55, 0.1, 0.7),
		Observe: func(loss float64, rng *rand.Rand) float64 { return (loss + 0.02) * math.Exp(0.25*rng.NormFloat64()) }},
}

func bowl(x []float64) (loss float64) {
	for _, v := range x {
		loss += v * v
	}
	return loss
}

// narrowCone has a sharp tip, and is ten times as steep across its diagonal axis as along it.
func narrowCone(x []float64) float64 {
	along := 0.0
	for _, v := range x {
		along += v / math.Sqrt(float64(len(x)))
	}
	return math.Sqrt(100*bowl(x) - 99*along*along)
}

// network stays at chance if the rate is too low or the decay too high, and improves with the rate up to a cliff.
func network(x []float64) float64 {
	step, width, decay, batch := x[0]/(1-0.9*x[3]), x[1], x[2], x[4]
	if step > 1.5 {
		return 2.2 + 3*decades(step, 1.5)
	}
	unlearnt := 1 / (1 + math.Pow(step*400/batch, 0.9))
	lowest := 1 / (1 + math.Pow(1.5*400/8, 0.9))
	return 2.2 * math.Tanh(2*(unlearnt-lowest)+0.04*square(decades(width, 230))+decay+[]float64{0.02, 0, 0.08}[int(x[5])]+0.03*square(x[3]-0.85))
}

func unreliable(loss float64, rng *rand.Rand) float64 {
	switch rng.IntN(12) {
	case 0:
		return math.NaN()
	case 1:
		return loss + math.Pow(10, 12*rng.Float64())
	}
	return loss
}

// fading gives each parameter less weight than the one before.
func fading(x []float64) (loss float64) {
	for i, v := range x {
		loss += v * v / float64(1+i)
	}
	return loss
}

func levy(x []float64) float64 {
	last := x[len(x)-1] / 4
	loss := square(math.Sin(math.Pi*x[0]/4)) + last*last*(1+square(math.Sin(2*math.Pi*last)))
	for _, v := range x[:len(x)-1] {
		loss += square(v/4) * (1 + 10*square(math.Sin(math.Pi*v/4+1)))
	}
	return loss
}

// rough repeats exactly, as training with a fixed seed does, yet varies as if by chance between close points.
func rough(x []float64) float64 {
	phase := 0.0
	for i, v := range x {
		phase += v * float64(300+170*i)
	}
	return math.Tanh(2*fading(x)) + 0.03*square(math.Sin(phase))
}

func rastrigin(x []float64) (loss float64) {
	for _, v := range x {
		loss += v*v + 20*square(math.Sin(math.Pi*v))
	}
	return loss
}

func zakharov(x []float64) float64 {
	weighted := 0.0
	for i, v := range x {
		weighted += float64(i+1) * v / 2
	}
	return bowl(x) + square(weighted) + square(square(weighted))
}

// conditional has three kinds of model, each of which reads only some of the parameters.
func conditional(x []float64) float64 {
	return []float64{
		0.12 + 0.02*square(decades(x[1], 1)),
		math.Tanh(0.06*square(decades(x[1], 10)) + 0.15*square(decades(x[2], 3e-3))),
		0.05 + 0.002*square(x[3]-14) + 0.3*square(x[4]-0.3),
	}[int(x[0])] + 0.2*square(x[5]-0.65)
}

func allDiscrete(x []float64) float64 {
	return 0.05*square(x[0]-x[1]-1) + 0.02*square(x[1]-4) + 0.1*square(math.Log(x[2]/5)) + 0.015*math.Abs(x[3]-2) +
		[]float64{0.06, 0.11, 0}[int(x[4])] + 0.04*x[5] + 0.01*x[6]
}

func blowUp(x []float64) float64 {
	off := decades(x[0], 0.02*(1+4*x[1]))
	if off > 0.15 {
		return math.Exp(20 * off)
	}
	return math.Tanh(0.3*math.Abs(off)) + 0.1*square(1-x[1]) + 0.3*(1/x[2]-1.0/30) + 0.01*square(decades(x[3], 1e-2))
}
