package experiment

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxStockGrid bounds the combinations that GLADOS's runner is asked to hold
	// in memory: it lists them all before it applies the rule for defaults.
	maxStockGrid = 10_000_000
	// maxStockFloats bounds the float values that are followed through GLADOS's arithmetic.
	maxStockFloats = 1_000_000
)

// What the agent is told. The words are fixed, and depend only on what it is offered.
const (
	adviceOperator = "GLADOS would run this bundle wrongly; ask the operator to run glados-agent check --glados on it"
	adviceSize     = "GLADOS cannot hold this many combinations; narrow the ranges or widen the steps"
	adviceFloat    = "GLADOS would get a float range wrong; list the numbers in values, or use a step that divides " +
		"the range, no number below 0.0001, and a range that does not step across zero"
)

// stockError is CheckGLADOS's refusal.
type stockError struct {
	faults Faults
	advice string
}

func (e *stockError) Error() string { return e.faults.Error() }
func (e *stockError) Unwrap() error { return e.faults }

// GLADOSAdvice says what the agent can do about an error of CheckGLADOS, in words that are safe to give it.
func GLADOSAdvice(err error) string {
	if e, ok := errors.AsType[*stockError](err); ok {
		return e.advice
	}
	return adviceOperator
}

// CheckGLADOS refuses a manifest for which GLADOS's runner would crash, lose
// rows, or give other trials than Trial does. Its error wraps a Faults.
func (m *Experiment) CheckGLADOS() error {
	if m.Kind == SweepFile {
		return &stockError{Faults{{Message: "a GLADOS server runs only a manifest.yml, and this is a sweep file"}}, adviceOperator}
	}
	e := &stockError{slices.Clone(m.stock), adviceOperator}
	var floats int64
	for _, p := range m.params {
		p.checkBigIntegers(&e.faults)
	}
	for _, k := range m.sweep.keys {
		if k.isFloatRange() {
			floats = plus(floats, k.steps.n)
		}
	}
	operators := len(e.faults)
	advice := adviceFloat
	if n := m.sweep.grid.unfiltered(); n > maxStockGrid || floats > maxStockFloats {
		e.faults.add(0, "GLADOS lists every combination in memory, whatever the defaults, and %d or more are too many", n)
		advice = adviceSize
	} else {
		m.checkFloats(&e.faults)
	}
	if len(e.faults) == 0 {
		return nil
	}
	if e.faults = e.faults.sorted(); operators == 0 {
		e.advice = advice
	}
	return e
}

func (k key) isFloatRange() bool { return k.axis >= 0 && k.steps != nil && !k.steps.integer }

func (p param) checkBigIntegers(faults *Faults) {
	changed := p.typ != typeGroup && p.fallback.becomesFloat() || listValue(p.values).becomesFloat() ||
		slices.ContainsFunc(p.group, func(k key) bool { return listValue(k.values).becomesFloat() }) ||
		p.typ == typeInteger && slices.ContainsFunc([]number{p.span.min, p.span.max, p.span.step, p.span.fallback}, number.losesDigits)
	if changed {
		faults.add(p.line, "%sGLADOS would turn a large integer into a float; put it in quotes", p.subject())
	}
}

// checkFloats goes by the parameters, since GLADOS expands even a range that a group replaces.
func (m *Experiment) checkFloats(faults *Faults) {
	for _, p := range m.params {
		if p.typ != typeFloat || p.isConstant() {
			continue
		}
		steps, _ := p.span.expand() // it did expand in newSweep
		if problem := steps.stockProblem(); problem != "" {
			faults.add(p.line, "%sGLADOS %s", p.subject(), problem)
		}
	}
}

// stockProblem says how GLADOS's values differ from p's, if they do.
func (p progression) stockProblem() string {
	const asList = "list the values in a stringlist"
	stock, err := p.stockFloats(p.n + 1)
	if err != nil {
		return fmt.Sprintf("%v; %s", err, asList)
	}
	for i, f := range stock[:min(int64(len(stock)), p.n)] {
		if got, want := pythonFloat(f), p.at(int64(i)).text; got != want {
			return fmt.Sprintf("would write %s for %s; %s", got, want, asList)
		}
	}
	switch last := p.at(p.n - 1).text; {
	case int64(len(stock)) < p.n:
		return fmt.Sprintf("would leave out %s; %s", last, asList)
	case int64(len(stock)) > p.n:
		return fmt.Sprintf("would also run %s, which is beyond max; end the range on a step, such as %s", pythonFloat(stock[p.n]), last)
	}
	return ""
}

// stockFloats predicts up to limit of the values that GLADOS's runner gives a
// float range. It keeps a running sum, rounded to as many places as there are
// characters after the point in min, max or step, while that is below max + step.
func (s span) stockFloats(limit int64) ([]float64, error) {
	places := 0
	for _, n := range []number{s.min, s.max, s.step} {
		text := pythonFloat(n.float())
		_, fraction, found := strings.Cut(text, ".")
		if !found {
			return nil, fmt.Errorf("would crash on %s in a range", text)
		}
		places = max(places, len(fraction))
	}
	round := func(f float64) float64 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'f', places, 64), 64)
		return rounded
	}
	var values []float64
	step := s.step.float()
	end := round(s.max.float() + step)
	for sum := s.min.float(); int64(len(values)) < limit && round(sum) < end; sum += step {
		values = append(values, round(sum))
	}
	if len(values) == 0 {
		return nil, errors.New("would round the whole range away, and crash")
	}
	return values, nil
}
