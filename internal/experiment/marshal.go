package experiment

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Marshal writes a file of the same kind, which Parse reads as the same experiment. A manifest has every
// key that GLADOS needs and none that it does not know.
// Numbers keep their spelling, and all text is quoted, so that no YAML reader retypes it.
func (m *Experiment) Marshal() []byte {
	marshal := m.marshalManifest
	if m.Kind == SweepFile {
		marshal = m.marshalSweepFile
	}
	if m.timeoutGiven && m.Timeout == defaultTimeout*time.Second {
		return append(marshal(), ownTimeoutMark...)
	}
	return marshal()
}

func (m *Experiment) marshalManifest() []byte {
	line := intValue(m.ResultLine)
	if m.ResultLine == 0 {
		line = stringValue("0") // GLADOS turns an unquoted 0 into 1
	}
	var tags []value
	for _, tag := range m.Tags {
		tags = append(tags, stringValue(tag))
	}
	params := &yaml.Node{Kind: yaml.SequenceNode}
	for _, p := range m.params {
		params.Content = append(params.Content, p.node())
	}
	root := &yaml.Node{Kind: yaml.MappingNode}
	put(root, "name", stringValue(m.Name))
	put(root, "description", stringValue(m.Description))
	put(root, "tags", listValue(tags))
	root.Content = append(root.Content, word("hyperparameters"), params)
	put(root, "trialResult", stringValue(m.TrialResult))
	put(root, "trialResultLineNumber", line)
	put(root, "trialExtraFile", stringValue(m.TrialExtraFile))
	put(root, "scatter", boolValue(m.Scatter))
	put(root, "scatterIndVar", stringValue(m.ScatterX))
	put(root, "scatterDepVar", stringValue(m.ScatterY))
	put(root, "dumbTextArea", stringValue(m.template))
	put(root, "timeout", intValue(int(m.Timeout/time.Second)))
	put(root, "sendEmail", boolValue(m.sendEmail))
	put(root, "workers", intValue(1))
	put(root, "experimentExecutable", stringValue(m.Executable))
	put(root, "configFileFormat", stringValue(string(m.Format)))
	return encode(root)
}

func (p param) node() *yaml.Node {
	n := &yaml.Node{Kind: yaml.MappingNode}
	put(n, "name", stringValue(p.name))
	put(n, "type", stringValue(p.typ))
	fallback := p.fallback
	switch p.typ {
	case typeInteger, typeFloat:
		put(n, "min", p.span.min.source)
		put(n, "max", p.span.max.source)
		put(n, "step", p.span.step.source)
		fallback = p.span.fallback.source
	case typeStringList:
		put(n, "values", listValue(p.values))
	case typeGroup:
		lists := value{kind: kindMap}
		for _, k := range p.group {
			lists.items = append(lists.items, stringValue(k.name), listValue(k.values))
		}
		put(n, "values", lists)
	}
	if !p.isBareBool() {
		put(n, "default", fallback)
	}
	put(n, "useDefault", boolValue(p.useDefault))
	return n
}

func intValue(n int) value { return plainValue(strconv.Itoa(n)) }

func listValue(items []value) value { return value{kind: kindList, items: items} }

func word(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func put(mapping *yaml.Node, key string, v value) {
	n := v.node(manifestScalar)
	if n.Kind != yaml.ScalarNode {
		n.Style = yaml.FlowStyle
	}
	mapping.Content = append(mapping.Content, word(key), n)
}

func manifestScalar(v value) *yaml.Node {
	switch v.kind {
	case kindString:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: strings.ToValidUTF8(v.text, "\uFFFD")}
	case kindInt, kindFloat:
		return word(v.literal)
	}
	return configScalar(v)
}

// node builds v's YAML, with scalar deciding how single values are spelled.
func (v value) node(scalar func(value) *yaml.Node) *yaml.Node {
	if v.kind < kindList {
		return scalar(v)
	}
	n := &yaml.Node{Kind: yaml.SequenceNode}
	if v.kind == kindMap {
		n.Kind = yaml.MappingNode
	}
	for _, item := range v.items {
		n.Content = append(n.Content, item.node(scalar))
	}
	return n
}

func encode(root *yaml.Node) []byte {
	var b bytes.Buffer
	e := yaml.NewEncoder(&b)
	e.SetIndent(2)
	e.CompactSeqIndent()
	// The nodes are this package's own, and a buffer takes every write.
	_, _ = e.Encode(root), e.Close()
	return b.Bytes()
}
