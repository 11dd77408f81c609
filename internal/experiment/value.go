package experiment

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

type kind uint8

const (
	kindString kind = iota
	kindNull
	kindBool
	kindInt
	kindFloat
	kindList
	kindMap
)

// value is a YAML value as it reaches Python. On its way to GLADOS's runner,
// a manifest's is typed by js-yaml and stored as BSON.
type value struct {
	kind    kind
	text    string  // Python's str of it
	literal string  // a number's spelling in the manifest
	items   []value // a list's items; a map's keys and values in turn, sorted by key
}

func stringValue(s string) value { return value{text: s} }

func floatValue(f float64) value { return value{kind: kindFloat, text: pythonFloat(f)} }

func boolValue(b bool) value {
	if b {
		return value{kind: kindBool, text: "True"}
	}
	return value{kind: kindBool, text: "False"}
}

func texts(values []value) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = v.text
	}
	return out
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (r *report) value(n *yaml.Node) value {
	var items []value
	var shown []string
	switch {
	case n.Kind == yaml.SequenceNode:
		for _, child := range n.Content {
			v := r.value(child)
			items, shown = append(items, v), append(shown, v.repr())
		}
		return value{kind: kindList, text: "[" + strings.Join(shown, ", ") + "]", items: items}
	case n.Kind == yaml.MappingNode:
		m, _ := r.mapping(n, "")
		for _, name := range sortedKeys(m.entries) {
			k, v := stringValue(name), r.value(m.entries[name].node)
			items, shown = append(items, k, v), append(shown, k.repr()+": "+v.repr())
		}
		return value{kind: kindMap, text: "{" + strings.Join(shown, ", ") + "}", items: items}
	case isNull(n):
		return value{kind: kindNull, text: "None"}
	case n.Style != 0 && n.ShortTag() == "!!str":
		return stringValue(n.Value)
	case r.python:
		return pythonScalar(n)
	case slices.Contains([]string{"true", "True", "TRUE", "false", "False", "FALSE"}, n.Value):
		return boolValue(strings.EqualFold(n.Value, "true"))
	}
	return plainValue(n.Value)
}

// maxNumberText bounds the spelling of a number.
const maxNumberText = 64

// The numbers of YAML 1.2, which js-yaml reads: 010 is ten.
var (
	yamlInt   = pattern(`^[-+]?(0b[01_]*[01]|0o[0-7_]*[0-7]|0x[0-9a-fA-F_]*[0-9a-fA-F]|\d([\d_]*\d)?)$`)
	yamlFloat = pattern(`^(([-+]?\d[\d_]*(\.[\d_]*)?|\.[\d_]+)([eE][-+]?\d+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
)

// plainValue types an unquoted word.
func plainValue(word string) value {
	if len(word) > maxNumberText || strings.HasSuffix(word, "_") {
		return stringValue(word)
	}
	digits := strings.ToLower(strings.ReplaceAll(word, "_", ""))
	if yamlInt().MatchString(word) {
		base := 10
		if strings.ContainsAny(digits, "box") {
			base = 0
		}
		n, _ := new(big.Int).SetString(digits, base)
		return value{kind: kindInt, text: n.String(), literal: word}
	}
	f, err := strconv.ParseFloat(strings.NewReplacer(".inf", "inf", ".nan", "nan").Replace(digits), 64)
	switch {
	case err != nil || !yamlFloat().MatchString(word):
		return stringValue(word)
	case f == math.Trunc(f) && f >= math.MinInt32 && f <= math.MaxInt32:
		// JavaScript has one kind of number, and BSON stores the small whole ones as integers.
		return value{kind: kindInt, text: strconv.Itoa(int(f)), literal: word}
	}
	return value{kind: kindFloat, text: pythonFloat(f), literal: word}
}

// pythonScalar types a sweep file's scalar. A number that has both a tag and quotes keeps its spelling.
func pythonScalar(n *yaml.Node) value {
	v := pythonValue(n.Value)
	if v.kind == kindInt && n.Style&yaml.TaggedStyle != 0 && n.Tag == "!!float" {
		v = value{kind: kindFloat, text: v.text}.canonical()
	}
	if (v.kind == kindInt || v.kind == kindFloat) && n.Style&yaml.DoubleQuotedStyle != 0 && decimal().MatchString(n.Value) {
		v.text = n.Value
	}
	return v
}

// pythonValue types an unquoted word as Weights & Biases does: 1.0 and 1e3 are floats, and yes is true.
func pythonValue(word string) value {
	switch word {
	case "true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON":
		return boolValue(true)
	case "false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF":
		return boolValue(false)
	}
	v := plainValue(word)
	if v.kind == kindInt && !yamlInt().MatchString(word) {
		return value{kind: kindFloat, text: v.text}.canonical()
	}
	return v
}

// becomesFloat reports whether v holds an integer that GLADOS stores as a float, and so writes as one.
func (v value) becomesFloat() bool {
	if v.kind == kindInt {
		_, err := strconv.ParseInt(v.text, 10, 32)
		return err != nil
	}
	return slices.ContainsFunc(v.items, value.becomesFloat)
}

// repr is how Python shows v inside a list.
func (v value) repr() string {
	if v.kind != kindString {
		return v.text
	}
	quoted := strconv.Quote(v.text)
	if strings.Contains(v.text, "'") && !strings.Contains(v.text, `"`) {
		return quoted
	}
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
}

// pythonFloat is Python's repr of f: the shortest digits, with an exponent only below 1e-4 and from 1e16.
func pythonFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 0):
		return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(f, 'g', -1, 64)), "+")
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
