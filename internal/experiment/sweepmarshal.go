package experiment

import (
	"cmp"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
)

// set adds a key to a map.
func (v *value) set(key string, item value) {
	v.kind, v.items = kindMap, append(v.items, stringValue(key), item)
}

func mapOf(key string, item value) (v value) {
	v.set(key, item)
	return v
}

// setGiven adds a key unless its text, list or map is empty.
func (v *value) setGiven(key string, item value) {
	if item.text != "" || len(item.items) > 0 {
		v.set(key, item)
	}
}

func textList(words []string) value {
	list := value{kind: kindList}
	for _, word := range words {
		list.items = append(list.items, stringValue(word))
	}
	return list
}

func (m *Experiment) marshalSweepFile() []byte {
	var root value
	root.set("name", stringValue(m.Name))
	root.setGiven("description", stringValue(m.Description))
	root.setGiven("program", stringValue(m.Executable))
	root.setGiven("command", textList(m.command))
	cmp.Or(m.declared, &m.Search).addTo(&root)
	specs := make([]value, len(m.parameters))
	for i, p := range m.parameters {
		specs[i] = p.spec()
	}
	root.set("parameters", nest(m.parameters, specs, 0, func(v value) value { return mapOf("parameters", v) }))
	own := m.spec()
	own.set("timeout", intValue(int(m.Timeout/time.Second)))
	own.setGiven("tags", textList(m.Tags))
	root.set("glados", own)
	return encode(root.node(sweepScalar))
}

// sweepScalar writes a number whose spelling is not Python's with a tag and in quotes, which keeps that spelling.
func sweepScalar(v value) *yaml.Node {
	switch {
	case v.kind == kindString && hydraWord().MatchString(v.text) && pythonValue(v.text).kind == kindString && !yaml11Word().MatchString(v.text):
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: v.text}
	case v.kind == kindString:
		return manifestScalar(v)
	case v.canonical().text == v.text:
		return configScalar(v)
	case v.kind == kindInt:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.TaggedStyle | yaml.DoubleQuotedStyle, Tag: "!!int", Value: v.text}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.TaggedStyle | yaml.DoubleQuotedStyle, Tag: "!!float", Value: v.text}
}

func (s Search) addTo(root *value) {
	root.set("method", stringValue(string(s.Method)))
	if s.Trials > 0 {
		root.set("run_cap", intValue(int(s.Trials)))
	}
	if s.Metric == "" {
		return
	}
	metric := mapOf("name", stringValue(s.Metric))
	if metric.set("goal", stringValue(string(s.Goal))); s.Target != nil {
		metric.set("target", floatValue(*s.Target))
	}
	if root.set("metric", metric); s.EarlyStop != nil {
		stop := mapOf("type", stringValue("hyperband"))
		stop.set("min_iter", intValue(int(s.EarlyStop.First)))
		stop.set("eta", floatValue(s.EarlyStop.Eta))
		root.set("early_terminate", stop)
	}
}

func (p parameter) spec() value {
	switch {
	case p.constant:
		return mapOf("value", p.values[0])
	case p.dist != nil:
		return p.dist.spec()
	}
	spec, weights := mapOf("values", listValue(p.values)), listValue(nil)
	for _, w := range p.weights {
		weights.items = append(weights.items, floatValue(w))
	}
	spec.setGiven("probabilities", weights)
	return spec
}

func (d Distribution) spec() value {
	name, q := string(d.Shape), d.Step()
	switch {
	case d.Shape == Uniform && d.Q == 0 && d.Whole:
		name, q = "int_uniform", 0
	case q > 0:
		name = "q_" + name
	}
	spec := mapOf("distribution", stringValue(name))
	spec.set("min", floatValue(d.Min))
	spec.set("max", floatValue(d.Max))
	if q > 0 {
		spec.set("q", floatValue(q))
	}
	switch d.Shape {
	case Normal, LogNormal:
		spec.set("mu", floatValue(d.A))
		spec.set("sigma", floatValue(d.B))
	case Beta:
		spec.set("a", floatValue(d.A))
		spec.set("b", floatValue(d.B))
	default:
	}
	return spec
}

func (s Settings) spec() value {
	var spec, env, patterns value
	for _, name := range sortedKeys(s.Env) {
		env.set(name, stringValue(s.Env[name]))
	}
	for _, name := range sortedKeys(s.Patterns) {
		patterns.set(name, stringValue(s.Patterns[name].String()))
	}
	spec.setGiven("python", stringValue(s.Python))
	spec.setGiven("env", env)
	spec.setGiven("secrets", textList(s.Secrets))
	spec.setGiven("data", textList(s.Data))
	spec.setGiven("results", textList(s.Results))
	spec.setGiven("patterns", patterns)
	spec.setGiven("keep", textList(s.Keep))
	if s.Network {
		spec.set("network", boolValue(true))
	}
	if s.CPUs > 0 {
		spec.set("cpus", intValue(s.CPUs))
	}
	if s.GPUs != SharedGPUs {
		spec.set("gpus", intValue(s.GPUs))
	}
	if s.Memory > 0 {
		spec.set("memory", plainValue(strconv.FormatInt(s.Memory, 10)))
	}
	return spec
}
