package experiment

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
)

// span is a declared range of numbers.
type span struct {
	integer                  bool
	min, max, step, fallback number
}

const (
	maxSteps = 1e18 // in one range

	// floatDigits is how many decimal digits a float64 always keeps.
	floatDigits = 15
	// slack is the share of a step within which two floats count as one, if the step is a rounded fraction.
	slack = 1e-9
	// maxAdopted bounds the ranges whose last digits are taken from GLADOS's arithmetic.
	maxAdopted = 10_000
)

// progression is the values of a span: min, min + step and so on up to max, in exact decimal arithmetic.
type progression struct {
	span
	n      int64
	listed []float64 // replaces the arithmetic, if the step is a rounded fraction
}

func (s span) expand() (progression, error) {
	steps := s.stepsTo(s.max)
	n := new(big.Int).Quo(steps.Num(), steps.Denom())
	if n.Cmp(big.NewInt(maxSteps)) > 0 {
		return progression{}, fmt.Errorf("has about %.3g values, which is too many to run", new(big.Float).SetInt(n))
	}
	p := progression{span: s, n: n.Int64() + 1}
	if s.integer || steps.Sign() == 0 {
		return p, nil
	}
	if size := s.size(); s.step.float() < size-math.Nextafter(size, 0) {
		return p, errors.New("has a step too small for a float to tell its values apart")
	}
	if decimals, _ := s.step.exact.FloatPrec(); math.Log10(s.size())+float64(decimals) >= floatDigits {
		p.roundOff(toFloat(steps))
	}
	return p, nil
}

func (s span) size() float64 { return max(math.Abs(s.min.float()), math.Abs(s.max.float())) }

func (s span) stepsTo(end number) *big.Rat {
	steps := new(big.Rat).Sub(end.exact, s.min.exact)
	return steps.Quo(steps, s.step.exact)
}

// roundOff handles a step such as 0.3333333333333333, which stands for a third:
// three of them are meant to reach 1. The last digit of each value is then
// arbitrary, so GLADOS's is kept whenever its values are right but for that.
func (p *progression) roundOff(steps float64) {
	if p.n > maxAdopted {
		return
	}
	reachesMax := steps > 0.5 && math.Abs(steps-math.Round(steps)) < slack
	if reachesMax {
		p.n = int64(math.Round(steps)) + 1
	}
	for i := range p.n {
		p.listed = append(p.listed, toFloat(p.exactAt(i)))
	}
	if reachesMax {
		p.listed[p.n-1] = p.max.float()
	}
	stock, _ := p.stockFloats(p.n + 1)
	if slices.EqualFunc(stock, p.listed, func(a, b float64) bool {
		return math.Abs(a-b) < slack*p.step.float() && a <= p.max.float() && math.Signbit(a) == math.Signbit(b)
	}) {
		p.listed = stock
	}
}

func (p progression) exactAt(i int64) *big.Rat {
	r := new(big.Rat).SetInt64(i)
	return r.Add(r.Mul(r, p.step.exact), p.min.exact)
}

func (p progression) at(i int64) value {
	if p.listed != nil {
		return floatValue(p.listed[i])
	}
	return numberValue(p.exactAt(i), p.integer)
}

// defaults lists where the default is among the values.
func (p progression) defaults() []int64 {
	steps := p.stepsTo(p.fallback)
	steps.Add(steps, big.NewRat(1, 2))
	i := new(big.Int).Div(steps.Num(), steps.Denom())
	if i.Sign() < 0 || i.Cmp(big.NewInt(p.n)) >= 0 || p.at(i.Int64()).text != numberValue(p.fallback.exact, p.integer).text {
		return nil
	}
	return []int64{i.Int64()}
}
