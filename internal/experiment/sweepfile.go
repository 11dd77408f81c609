package experiment

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Method is how a sweep chooses its trials.
type Method string

// The methods.
const (
	Grid   Method = "grid"
	Random Method = "random"
	Bayes  Method = "bayes"
)

// Goal says which way a metric gets better.
type Goal string

// The goals.
const (
	Minimize Goal = "minimize"
	Maximize Goal = "maximize"
)

// DefaultTrials is the budget of a search whose file has no run_cap.
const DefaultTrials = 50

// Search says which trials to run, and what to look for.
type Search struct {
	Method    Method
	Trials    int64      // the most trials to run; 0 for a grid that runs whole
	Metric    string     // empty if there is none
	Goal      Goal       // set whenever Metric is
	Target    *float64   // a value of the metric that is good enough
	EarlyStop *EarlyStop // nil if every trial runs to its end
	// RepeatOver is a parameter whose values every setting runs with. Only a Request can name one.
	RepeatOver string
}

// EarlyStop compares trials at the steps First, First·Eta, First·Eta² and so on.
type EarlyStop struct{ First, Eta float64 }

// sweepKeys are the keys of a sweep file. Those from project on mean something only to Weights & Biases.
var sweepKeys = []string{
	"name", "description", "program", "command", "method", "metric", "run_cap", "early_terminate", "parameters", "glados",
	"project", "entity", "apiVersion", "kind", "controller",
}

// isSweepFile tells the two formats apart by the keys that only one of them has.
func isSweepFile(top mapping) bool {
	return !top.has("hyperparameters") && !top.has("trialResult") &&
		slices.ContainsFunc([]string{"parameters", "method", "program", "command", "metric"}, top.has)
}

func (m *Experiment) readSweepFile(top mapping) {
	m.Kind, m.Format, top.python = SweepFile, YAML, true
	m.Name, m.Description = cmp.Or(strings.TrimSpace(top.text("name")), Untitled), top.text("description")
	if m.Executable = top.path("program"); strings.HasPrefix(m.Executable, "-") {
		top.wrong("program", "must name a file; for a module, write command: [python, -m, NAME, \"${args}\"]")
	}
	m.Search = top.search()
	m.parameters = top.parameters(nil)
	m.checkParameters(top.report)
	own := top.section("glados")
	m.Settings, m.Tags = own.settings(), own.words("tags")
	m.readTimeout(own)
	m.readCommand(top, own)
	top.warnUnknown(sweepKeys)
	if top.failures > 0 {
		return
	}
	if m.compile(top.report); m.Search.Method == Grid && m.Count() < m.sweep.count() {
		top.warn("run_cap", fmt.Sprintf("cuts the grid to the first %d of its %d trials", m.Count(), m.sweep.count()))
	}
}

// section reads an optional mapping.
func (m mapping) section(key string) mapping {
	section := mapping{report: m.report}
	if n := m.get(key); n != nil {
		section, _ = m.mapping(n, m.subject+key)
	}
	section.line, section.subject = m.lineOf(key), m.subject+key+": "
	return section
}

func (m mapping) search() Search {
	s := Search{Method: Method(m.text("method"))}
	if m.require("method", "grid") && !slices.Contains([]Method{Grid, Random, Bayes}, s.Method) {
		m.wrong("method", "must be grid, random or bayes")
	}
	if s.Trials = int64(m.integer("run_cap", 1, 0)); s.Trials == 0 && s.Method != Grid {
		s.Trials = DefaultTrials
	}
	if n := m.get("metric"); n != nil && n.Kind == yaml.ScalarNode {
		m.wrong("metric", fmt.Sprintf("needs a name and a goal; write metric: {name: %.40s, goal: minimize}", n.Value))
	} else if n != nil {
		m.section("metric").readMetric(&s)
	} else if s.Method == Bayes {
		m.wrong("method", "bayes needs a metric; write, for example, metric: {name: loss, goal: minimize}")
	}
	if m.get("early_terminate") == nil {
		return s
	}
	if s.EarlyStop = m.section("early_terminate").earlyStop(); m.get("metric") == nil {
		m.warn("early_terminate", "is ignored, since there is no metric")
		s.EarlyStop = nil
	}
	return s
}

func (m mapping) readMetric(s *Search) {
	if s.Metric = m.text("name"); m.require("name", "loss") && !validName(s.Metric) {
		m.wrong("name", "must be one line of text, and not empty")
	}
	if s.Goal = cmp.Or(Goal(m.text("goal")), Minimize); s.Goal != Minimize && s.Goal != Maximize {
		m.wrong("goal", "must be minimize or maximize")
	}
	if m.get("target") != nil {
		s.Target = new(m.float("target", 0))
	}
	m.warnUnknown([]string{"name", "goal", "target"})
}

func (m mapping) earlyStop() *EarlyStop {
	if m.require("type", "hyperband") && m.text("type") != "hyperband" {
		m.wrong("type", "must be hyperband")
	}
	e := &EarlyStop{Eta: m.float("eta", 3)}
	if e.Eta <= 1 {
		m.wrong("eta", "must be greater than 1")
	}
	switch {
	case m.get("min_iter") != nil:
		e.First = float64(max(1, m.integer("min_iter", 0, 1)))
	case m.get("max_iter") == nil:
		m.wrong("min_iter", "is missing; write, for example, min_iter: 3, or else max_iter and s")
	case m.require("s", "2"):
		e.First = max(1, math.Floor(float64(m.integer("max_iter", 1, 1))/math.Pow(e.Eta, float64(m.integer("s", 1, 1)))))
	}
	m.warnUnknown([]string{"type", "min_iter", "max_iter", "s", "eta", "strict"})
	return e
}

func (m *Experiment) checkParameters(r *report) {
	if len(m.parameters) > maxKeys {
		r.fault(m.parameters[maxKeys].line, "there are more than %d parameters", maxKeys)
		m.parameters = m.parameters[:maxKeys]
	}
	lines := map[string]int{}
	for _, p := range m.parameters {
		name := p.name()
		if line, taken := lines[name]; taken {
			r.fault(p.line, "parameter %.60q is already set on line %d", name, line)
		}
		if lines[name] = p.line; name == m.Search.Metric {
			r.fault(p.line, "parameter %.60q has the metric's name; rename one", name)
		}
		if m.Search.Method == Grid && p.dist != nil && p.dist.Levels() == 0 {
			r.fault(p.line, "parameter %.60q: a grid cannot list a continuous range; give it values or q, or write method: random", name)
		}
	}
}

// compileSweepFile crosses the parameters, the last changing fastest. A continuous one stays at its median.
func (m *Experiment) compileSweepFile() {
	m.sweep = &sweep{}
	var axes []axis
	for _, p := range m.parameters {
		k, n := key{name: p.name(), line: p.line, axis: -1, values: p.values}, int64(len(p.values))
		if d := p.dist; d != nil && d.Levels() > 0 {
			k.levels, n = d, d.Levels()
		} else if d != nil {
			k.values, n = []value{d.value(d.Quantile(0.5))}, 1
		}
		if !p.constant {
			k.axis, axes = len(axes), append(axes, axis{n: n})
		}
		m.sweep.keys = append(m.sweep.keys, k)
	}
	m.sweep.grid = newGrid(axes)
	m.layout = &sweepLayout{parameters: m.parameters, program: m.Executable, command: m.command, env: m.Env}
}

// SetProgram sets Executable, for a file that names no program or names it loosely.
func (m *Experiment) SetProgram(name string) {
	if m.Executable = name; m.Kind == SweepFile {
		m.compileSweepFile()
	}
}
