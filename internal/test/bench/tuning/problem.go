// Package tuning holds minimisation problems, and runs searches on them with any sampler, Optuna's among them.
package tuning

import (
	"math"
	"math/rand/v2"
	"slices"

	"glados-agent/internal/search"
)

// Param is a range of numbers or, if it has Choices, an index.
type Param struct {
	Low, High    float64
	Log, Integer bool
	Choices      int
}

func linear(low, high float64) Param      { return Param{Low: low, High: high} }
func logarithmic(low, high float64) Param { return Param{Low: low, High: high, Log: true} }
func integer(low, high float64) Param     { return Param{Low: low, High: high, Integer: true} }
func logInteger(low, high float64) Param {
	return Param{Low: low, High: high, Log: true, Integer: true}
}
func choice(n int) Param                    { return Param{Choices: n} }
func cube(n int, low, high float64) []Param { return slices.Repeat([]Param{linear(low, high)}, n) }

// ends are the values at the coordinates 0 and 1, before rounding.
func (p Param) ends() (low, high float64) {
	if p.Integer {
		return p.Low - 0.5, p.High + 0.5
	}
	return p.Low, p.High
}

func (p Param) value(u float64) float64 {
	if p.Choices > 0 {
		return u
	}
	low, high := p.ends()
	v := low + u*(high-low)
	if p.Log {
		v = low * math.Pow(high/low, u)
	}
	if p.Integer {
		v = math.Round(v)
	}
	return min(max(v, p.Low), p.High)
}

func (p Param) coordinate(v float64) float64 {
	low, high := p.ends()
	switch {
	case p.Choices > 0:
		return v
	case p.Log:
		return math.Log(v/low) / math.Log(high/low)
	}
	return (v - low) / (high - low)
}

// Problem is a function to minimise.
type Problem struct {
	Name   string
	Params []Param
	// Loss is NaN where a trial fails.
	Loss func(x []float64) float64
	// Observe, if set, turns the true loss into the one that a sampler is told.
	Observe func(loss float64, rng *rand.Rand) float64
	Optimum float64
}

// Space describes the parameters to a sampler.
func (p Problem) Space() search.Space {
	space := make(search.Space, len(p.Params))
	for i, param := range p.Params {
		space[i].Choices = param.Choices
		if param.Integer {
			space[i].Levels = int64(param.High-param.Low) + 1
			space[i].Snap = func(u float64) float64 { return param.coordinate(param.value(u)) }
		}
	}
	return space
}

// Values are the parameters' values at a point.
func (p Problem) Values(point search.Point) []float64 {
	values := make([]float64, len(point))
	for i, u := range point {
		values[i] = p.Params[i].value(u)
	}
	return values
}

// Run searches with several workers, whose trials end in a random order. It returns the trials and, after each
// has ended, the true loss of the one that looks best so far.
func (p Problem) Run(sampler search.Sampler, seed uint64, budget, workers int) (trials []search.Trial, best []float64) {
	rng := rand.New(rand.NewPCG(seed, 1))
	var running []int
	lowest, truth := math.Inf(1), math.Inf(1)
	for {
		for len(running) < workers && len(trials) < budget {
			point, ok := sampler.Next(trials)
			if !ok {
				break
			}
			running, trials = append(running, len(trials)), append(trials, search.Trial{Point: point})
		}
		if len(running) == 0 {
			return trials, best
		}
		i := rng.IntN(len(running))
		t := &trials[running[i]]
		running = slices.Delete(running, i, i+1)
		loss := p.Loss(p.Values(t.Point))
		if t.State, t.Loss = search.Passed, loss; p.Observe != nil {
			t.Loss = p.Observe(loss, rng)
		}
		if math.IsNaN(t.Loss) {
			t.State = search.Failed
		} else if t.Loss < lowest {
			lowest, truth = t.Loss, loss
		}
		best = append(best, truth)
	}
}
