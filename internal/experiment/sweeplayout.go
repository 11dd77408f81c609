package experiment

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// sweepLayout gives a sweep file's trial its values. A row has one for each parameter.
type sweepLayout struct {
	parameters []parameter
	program    string
	command    []string
	env        map[string]string
}

func (l *sweepLayout) privateColumns() []string { return nil }

func (l *sweepLayout) columns() (names []string) {
	for _, p := range l.parameters {
		if !p.constant {
			names = append(names, p.name())
		}
	}
	return names
}

func (l *sweepLayout) cells(row []value) (cells []string) {
	for i, p := range l.parameters {
		if !p.constant {
			cells = append(cells, row[i].text)
		}
	}
	return cells
}

// nest makes one map of the parameters, given something for each. wrap is applied to each map inside it.
func nest(params []parameter, leaves []value, depth int, wrap func(value) value) value {
	tree := value{kind: kindMap}
	for i := 0; i < len(params); {
		name, child, end := params[i].path[depth], leaves[i], i+1
		if len(params[i].path) > depth+1 {
			for end < len(params) && params[end].path[depth] == name {
				end++
			}
			child = wrap(nest(params[i:end], leaves[i:end], depth+1, wrap))
		}
		tree.items, i = append(tree.items, stringValue(name), child), end
	}
	return tree
}

func (l *sweepLayout) tree(row []value) value {
	return nest(l.parameters, row, 0, func(v value) value { return v })
}

// config is the file that fills wandb.config.
func (l *sweepLayout) config(row []value) []byte {
	var root value
	root.set("wandb_version", intValue(1))
	for pair := range slices.Chunk(l.tree(row).items, 2) {
		root.set(pair[0].text, mapOf("value", pair[1]))
	}
	return encode(root.node(func(v value) *yaml.Node { return configScalar(v.canonical()) }))
}

// JSON is one object with all of a sweep file's parameters, for ${args_json_file}. It is nil for a manifest.
func (t Trial) JSON() []byte {
	if l, ok := t.layout.(*sweepLayout); ok {
		return l.json(t.row)
	}
	return nil
}

func (l *sweepLayout) json(row []value) []byte { return []byte(l.tree(row).json()) }

// join spells a list or a map, given how to spell its items and its keys.
func (v value) join(item, key func(value) string, comma, colon string) string {
	var parts []string
	if v.kind == kindList {
		for _, child := range v.items {
			parts = append(parts, item(child))
		}
		return "[" + strings.Join(parts, comma) + "]"
	}
	for pair := range slices.Chunk(v.items, 2) {
		parts = append(parts, key(pair[0])+colon+item(pair[1]))
	}
	return "{" + strings.Join(parts, comma) + "}"
}

// json spells v as Python's json.dumps does, which has words for the floats that JSON lacks.
func (v value) json() string {
	switch v.kind {
	case kindString:
		quoted, _ := jsontext.AppendQuote(nil, v.text) // YAML text is valid UTF-8
		return string(quoted)
	case kindNull, kindBool:
		return configScalar(v).Value
	case kindInt, kindFloat:
		return strings.NewReplacer("inf", "Infinity", "nan", "NaN").Replace(v.canonical().text)
	default:
		return v.join(value.json, value.json, ", ", ": ")
	}
}

// canonical respells, as Python would, a number that has kept the agent's spelling.
func (v value) canonical() value {
	if v.kind == kindInt {
		return plainValue(v.text)
	}
	if f, err := strconv.ParseFloat(v.text, 64); v.kind == kindFloat && err == nil && !math.IsNaN(f) {
		return floatValue(f)
	}
	return v
}
