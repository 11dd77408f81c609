package experiment

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parameter is one leaf of a sweep file's parameters: a constant, a list of values, or a distribution.
type parameter struct {
	path     []string // its name, under those of the parameters that it is nested in
	line     int
	constant bool
	values   []value
	weights  []float64     // the probability of each value; nil if they are equal
	dist     *Distribution // shared between copies, so replace it to change it
}

func (p parameter) name() string { return strings.Join(p.path, ".") }

var parameterKeys = []string{"value", "values", "probabilities", "distribution", "min", "max", "q", "mu", "sigma", "a", "b", "parameters"}

// parameters reads the leaves under the key "parameters", in the order written.
func (m mapping) parameters(above []string) (params []parameter) {
	if !m.require("parameters", "{lr: {values: [0.1, 0.01]}}") {
		return nil
	}
	all, _ := m.mapping(m.get("parameters"), m.subject+"parameters")
	for _, name := range all.keys() {
		p := parameter{path: append(slices.Clip(above), name), line: all.lineOf(name)}
		subject := fmt.Sprintf("parameter %.60q: ", p.name())
		node := all.entries[name].node
		if !validName(name) {
			m.fault(p.line, "%sits name must be one line of text, and not empty", subject)
		}
		if node.Kind != yaml.MappingNode {
			m.fault(p.line, "%swrite {value: 1} for a constant, {values: [1, 2]} for a list, or {min: 1, max: 9} for a range", subject)
			continue
		}
		spec, _ := m.mapping(node, "")
		spec.subject, spec.line = subject, p.line
		if spec.warnUnknown(parameterKeys); spec.has("parameters") {
			spec.exclude("parameters", "value", "values", "min", "max", "distribution")
			params = append(params, spec.parameters(p.path)...)
		} else {
			spec.readParameter(&p)
			params = append(params, p)
		}
	}
	return params
}

// exclude refuses each of the others beside the key.
func (m mapping) exclude(key string, others ...string) {
	for _, other := range others {
		if m.has(other) {
			m.wrong(other, "cannot go with "+key+"; remove one")
		}
	}
}

func (m mapping) readParameter(p *parameter) {
	switch name := m.text("distribution"); {
	case m.has("value") || name == "constant":
		if m.exclude("value", "values", "min", "max"); m.has("value") || m.require("value", "1") {
			p.constant, p.values = true, []value{m.value(m.entries["value"].node)}
		}
	case m.has("values") || strings.HasPrefix(name, "categorical"):
		m.exclude("values", "min", "max")
		if name != "" && !strings.HasPrefix(name, "categorical") {
			m.warn("distribution", "is ignored, since values lists them all")
		}
		p.values = m.filledList("values")
		p.weights = m.probabilities(len(p.values))
	case name == "" && !m.has("min") && !m.has("max"):
		m.fault(m.line, "%sneeds value, values, min and max, or a distribution", m.subject)
	default:
		p.dist = m.distribution(name)
	}
	if slices.ContainsFunc(p.values, func(v value) bool { return strings.Contains(v.text, "\x00") }) {
		m.fault(m.line, "%sa value holds a NUL character, which no program can be given", m.subject)
	}
}

func (m mapping) probabilities(n int) (weights []float64) {
	nodes, listed := m.list("probabilities")
	sum := 0.0
	for _, node := range nodes {
		if w, err := newNumber(m.value(node), false); err == nil && w.float() >= 0 {
			weights, sum = append(weights, w.float()), sum+w.float()
		}
	}
	if listed && (len(nodes) != n || len(weights) != n || math.Abs(sum-1) > 0.011) {
		m.wrong("probabilities", "must hold one number for each value, and add up to 1")
	}
	return weights
}

// distributionNames are those of Weights & Biases. Most also come with q_ in front.
var distributionNames = []string{
	"int_uniform", "uniform", "log_uniform", "log_uniform_values", "inv_log_uniform", "inv_log_uniform_values", "normal", "log_normal", "beta",
}

// tails is where a normal shape without bounds is cut off, in standard deviations.
const tails = 4

func (m mapping) distribution(name string) *Distribution {
	before := m.failures
	base, rounded := strings.CutPrefix(name, "q_")
	d := &Distribution{Shape: Shape(base)}
	switch base {
	case "", "int_uniform", "uniform":
		d.Shape, d.Whole = Uniform, base == "int_uniform" || base == "" && m.isInteger("min") && m.isInteger("max")
		d.Min, d.Max = m.bounds(d.Whole)
	case "log_uniform_values", "inv_log_uniform_values":
		d.Shape = LogUniform
		d.Min, d.Max = m.bounds(false)
	case "log_uniform", "inv_log_uniform":
		d.Shape = LogUniform
		d.Min, d.Max = m.logBounds(name)
	case "normal", "log_normal":
		d.A, d.B = m.float("mu", 0), m.positive("sigma")
		low, high := d.A-tails*d.B, d.A+tails*d.B
		if d.Log() {
			low, high = math.Exp(low), math.Exp(high)
		}
		d.Min, d.Max = m.float("min", significant(low, 9)), m.float("max", significant(high, 9))
	case "beta":
		d.A, d.B, d.Min, d.Max = m.positive("a"), m.positive("b"), m.float("min", 0), m.float("max", 1)
	default:
		m.wrong("distribution", fmt.Sprintf("%.40q is unknown; write constant, categorical or one of %s, with q_ in front to round to multiples of q",
			name, strings.Join(distributionNames, ", ")))
	}
	if rounded || m.get("q") != nil {
		d.Q, d.Whole = m.positive("q"), false
	}
	if err := d.check(); err != nil && m.failures == before {
		m.fault(m.line, "%s%v", m.subject, err)
	}
	if m.failures > before {
		return nil
	}
	return d
}

func (m mapping) isInteger(key string) bool {
	return m.get(key) != nil && m.value(m.get(key)).kind == kindInt
}

func (m mapping) bounds(integer bool) (low, high float64) {
	read := func(key, example string) float64 {
		if m.require(key, example) {
			if n, ok := m.number(key, integer); ok {
				return n.float()
			}
		}
		return 0
	}
	return read("min", "1"), read("max", "10")
}

// logBounds gives the real bounds of a distribution whose min and max are natural logarithms.
func (m mapping) logBounds(name string) (low, high float64) {
	from, to := m.bounds(false)
	if low, high = math.Exp(from), math.Exp(to); strings.Contains(name, "inv_") {
		low, high = 1/high, 1/low
	}
	if from > 0 && (to <= 1 || to > 30) {
		m.warn("distribution", fmt.Sprintf("%s takes logarithms as bounds, so this ranges from %.6g to %.6g; for %v to %v, write %[1]s_values", name, low, high, from, to))
	}
	return significant(low, 6), significant(high, 6)
}

// float reads an optional number.
func (m mapping) float(key string, fallback float64) float64 {
	if m.get(key) != nil {
		if n, ok := m.number(key, false); ok {
			return n.float()
		}
	}
	return fallback
}

// positive is 1 if the key is left out.
func (m mapping) positive(key string) float64 {
	f := m.float(key, 1)
	if f <= 0 {
		m.wrong(key, "must be greater than 0")
		return 1
	}
	return f
}
