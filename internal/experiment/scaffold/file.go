package scaffold

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"glados-agent/internal/experiment"
)

// file is a sweep file, as short as it can be written.
type file struct {
	program               Program
	command               []string
	method                experiment.Method
	metric                string
	goal                  experiment.Goal
	runCap, timeout       int
	parameters, constants []parameter
	env                   [][2]string
}

// parameter has a value or a range.
type parameter struct {
	Option
	Range Range
	value *string
}

func (f file) marshal() []byte {
	root := mapping(0)
	put(root, "program", text(cmp.Or(f.program.Module, f.program.File)))
	if f.command != nil {
		command := &yaml.Node{Kind: yaml.SequenceNode}
		for _, word := range f.command {
			command.Content = append(command.Content, text(word))
		}
		put(root, "command", command)
	}
	put(root, "method", text(string(cmp.Or(f.method, experiment.Grid))))
	if f.metric != "" {
		put(root, "metric", put(put(mapping(yaml.FlowStyle), "name", text(f.metric)), "goal", text(string(f.goal))))
	}
	if f.runCap > 0 {
		put(root, "run_cap", plain(strconv.Itoa(f.runCap)))
	}
	parameters := mapping(0)
	for _, p := range f.parameters {
		put(parameters, p.Name, p.node())
	}
	if len(f.parameters) == 0 {
		put(parameters, "unused", put(mapping(yaml.FlowStyle), "value", plain("0")))
	}
	if put(root, "parameters", parameters); len(f.settings().Content) > 0 {
		put(root, "glados", f.settings())
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = encoder.Encode(root) // to memory, from nodes that are all valid
	return out.Bytes()
}

func (f file) settings() *yaml.Node {
	settings, env := mapping(0), mapping(0)
	if f.program.Imports != "" {
		put(env, "PYTHONPATH", text(f.program.Imports))
	}
	for _, variable := range f.env {
		put(env, variable[0], text(variable[1]))
	}
	if len(env.Content) > 0 {
		put(settings, "env", env)
	}
	if f.timeout > 0 {
		put(settings, "timeout", plain(strconv.Itoa(f.timeout)))
	}
	return settings
}

func (p parameter) node() *yaml.Node {
	node := mapping(yaml.FlowStyle)
	switch {
	case p.value != nil:
		return put(node, "value", p.scalar(*p.value))
	case p.Range.Values != nil:
		values := &yaml.Node{Kind: yaml.SequenceNode}
		for _, value := range p.Range.Values {
			values.Content = append(values.Content, p.scalar(value))
		}
		return put(node, "values", values)
	case p.Range.Log:
		put(node, "distribution", text(string(experiment.LogUniform)))
	}
	return put(put(node, "min", plain(p.Range.Min)), "max", plain(p.Range.Max))
}

// scalar leaves True and False as text for a flag that takes a value, since a bool could make a switch of it.
func (o Option) scalar(value string) *yaml.Node {
	switch {
	case o.Type == Bool && o.Style != Flag && (value == "True" || value == "False"):
		return plain(strings.ToLower(value))
	case o.Type != Text && typeOf(value) != Text:
		return plain(value)
	}
	return text(value)
}

func mapping(style yaml.Style) *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Style: style} }

func put(mapping *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	mapping.Content = append(mapping.Content, text(key), value)
	return mapping
}

func plain(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: value} }

// text is quoted wherever a YAML reader could take it for something else.
func text(value string) *yaml.Node {
	var node yaml.Node
	_ = node.Encode(strings.ToValidUTF8(value, "?")) // any string can be encoded
	return &node
}
