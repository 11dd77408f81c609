package experiment

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// yamlLayout writes one flat mapping, sorted by name: each key with its type,
// and each "name: text" line of the template as a string.
type yamlLayout struct {
	template
	names []string
	order []int // the key behind each name
}

func newYAMLLayout(t template, r *report) *yamlLayout {
	unsorted := keyNames(t.keys)
	l := &yamlLayout{template: t, names: slices.Sorted(slices.Values(unsorted))}
	for _, name := range l.names {
		l.order = append(l.order, slices.Index(unsorted, name))
	}
	var names strings.Builder
	for name, text := range l.entries {
		names.WriteString(name + "\n")
		if _, isKey := slices.BinarySearch(l.names, name); isKey && text != placeholder(name) {
			r.warnings.add(t.line, "dumbTextArea's line for %.40q is ignored, since a parameter has that name", name)
			r.stock.add(t.line, "dumbTextArea sets %.40q, as a parameter does, and GLADOS may keep either; remove that line", name)
		}
	}
	for _, k := range t.keys {
		if k.axis >= 0 && strings.Contains(names.String(), placeholder(k.name)) {
			r.fault(t.line, "dumbTextArea has %s in a name, so the trials' keys would differ; use it after the colon", placeholder(k.name))
		}
	}
	l.checkRefills(r)
	return l
}

// entries yields the template's lines, split at the first colon.
func (l *yamlLayout) entries(yield func(name, text string) bool) {
	for line := range strings.Lines(l.text) {
		name, text, found := strings.Cut(strings.TrimSpace(line), ":")
		if found && !strings.HasPrefix(name, "#") && !yield(strings.TrimSpace(name), strings.TrimSpace(text)) {
			return
		}
	}
}

func (l *yamlLayout) config(row []value) []byte {
	all := map[string]value{}
	filler := l.filler(texts(row))
	for name, text := range l.entries {
		all[filler.Replace(name)] = stringValue(filler.Replace(text))
	}
	for i, k := range l.keys {
		all[k.name] = row[i]
	}
	root := value{kind: kindMap}
	for _, name := range sortedKeys(all) {
		root.items = append(root.items, stringValue(name), all[name])
	}
	return encode(root.node(configScalar))
}

// yaml11Word matches the unquoted words that a YAML 1.1 reader, such as PyYAML, does not take for text.
var yaml11Word = pattern(`^(|~|<<|=|null|Null|NULL|[Yy]es|YES|[Nn]o|NO|true|True|TRUE|false|False|FALSE|[Oo]n|ON|[Oo]ff|OFF` +
	`|[-+]?(0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][\d_]*(:[0-5]?\d)*|\d[\d_]*(:[0-5]?\d)+\.[\d_]*|\.(inf|Inf|INF))|\.(nan|NaN|NAN)` +
	`|([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?|\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d.*)$`)

// configScalar spells a value as PyYAML does, which is how GLADOS writes it.
func configScalar(v value) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: v.text}
	switch v.kind {
	case kindString:
		if strings.Contains(v.text, "\n") {
			n.Style = yaml.DoubleQuotedStyle
		} else if yaml11Word().MatchString(v.text) {
			n.Style = yaml.SingleQuotedStyle
		}
	case kindNull:
		n.Value = "null"
	case kindBool:
		n.Value = strings.ToLower(v.text)
	case kindFloat:
		if !strings.Contains(v.text, ".") {
			n.Value = strings.NewReplacer("e", ".0e", "inf", ".inf", "nan", ".nan").Replace(v.text)
		}
	}
	return n
}

func (l *yamlLayout) columns() []string { return l.names }

func (l *yamlLayout) cells(row []value) []string {
	cells := make([]string, len(l.order))
	for i, k := range l.order {
		cells[i] = row[k].text
	}
	return cells
}
