package experiment

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// The parameter types.
const (
	typeInteger    = "integer"
	typeFloat      = "float"
	typeBool       = "bool"
	typeString     = "string"
	typeStringList = "stringlist"
	typeGroup      = "paramgroup"
)

// maxKeys bounds the parameters of a manifest, and the keys of its groups.
const maxKeys = 1000

// paramKeys are the keys of a parameter. GLADOS's web form also writes params, which nothing reads.
var paramKeys = []string{"name", "type", "default", "useDefault", "min", "max", "step", "values", "params"}

// param is one entry of hyperparameters.
type param struct {
	name, typ  string
	line       int
	useDefault bool // GLADOS's runner requires it and ignores it

	span     span    // integer and float
	fallback value   // the default of every other type
	values   []value // stringlist
	group    []key   // paramgroup, sorted by name
}

func (p param) isRange() bool { return p.typ == typeInteger || p.typ == typeFloat }

// isConstant reports whether p is written after the others, and stays out of the rule for defaults.
func (p param) isConstant() bool {
	return p.typ == typeString || p.isRange() && p.span.min.compare(p.span.max) == 0
}

// isBareBool reports whether p is a bool with no default, which GLADOS does not have.
func (p param) isBareBool() bool { return p.typ == typeBool && !p.hasDefault() }

func (p param) subject() string { return fmt.Sprintf("parameter %.40q: ", p.name) }

// params reads the list. As in GLADOS, a repeated name replaces the earlier entry where it stands.
func (r *report) params(nodes []*yaml.Node) []param {
	if len(nodes) > maxKeys {
		r.fault(nodes[maxKeys].Line, "there are more than %d parameters", maxKeys)
		return nil
	}
	var params []param
	for _, n := range nodes {
		m, ok := r.mapping(n, "a parameter")
		if !ok {
			continue
		}
		p := m.param()
		if i := slices.IndexFunc(params, func(q param) bool { return q.name == p.name }); i >= 0 {
			r.warnings.add(p.line, "%sreplaces the one on line %d", p.subject(), params[i].line)
			params[i] = p
		} else {
			params = append(params, p)
		}
	}
	return params
}

func (m mapping) param() param {
	p := param{name: m.text("name"), line: m.line}
	m.subject = p.subject()
	if !validName(p.name) {
		m.wrong("name", "must be one line of text, and not empty")
	}
	p.useDefault = m.flag("useDefault")
	switch p.typ = m.text("type"); p.typ {
	case typeInteger, typeFloat:
		p.span = m.span(p.typ == typeInteger)
	case typeBool:
		if p.fallback = boolValue(m.flag("default")); m.get("default") == nil {
			p.fallback = m.fallback()
		}
	case typeString:
		m.require("default", "some text")
		p.fallback = m.fallback()
	case typeStringList:
		p.fallback, p.values = m.fallback(), m.stringList()
	case typeGroup:
		p.fallback, p.group = m.fallback(), m.group()
	default:
		m.wrong("type", "must be integer, float, bool, string, stringlist or paramgroup")
	}
	m.warnUnknown(paramKeys)
	return p
}

func validName(name string) bool {
	return strings.TrimSpace(name) != "" && !strings.ContainsFunc(name, unicode.IsControl)
}

func (m mapping) span(integer bool) span {
	s := span{integer: integer}
	read := func(key, example string, into *number) (ok bool) {
		if m.require(key, example) {
			*into, ok = m.number(key, integer)
		}
		return ok
	}
	if s.fallback, _ = newNumber(intValue(-1), integer); m.get("default") != nil {
		s.fallback, _ = m.number("default", integer)
	}
	hasMin, hasMax, hasStep := read("min", "1", &s.min), read("max", "10", &s.max), read("step", "1", &s.step)
	if hasMin && hasMax && s.min.compare(s.max) > 0 {
		m.wrong("min", "is greater than max")
	}
	if hasStep && s.step.exact.Sign() <= 0 {
		m.wrong("step", "must be greater than 0")
	}
	return s
}

// fallback reads a default that GLADOS takes as text. -1 stands for none.
func (m mapping) fallback() value {
	if m.get("default") == nil {
		return intValue(-1)
	}
	m.text("default")
	return m.value(m.get("default"))
}

// filledList reads a list that must have an item.
func (m mapping) filledList(key string) []value {
	if !m.require(key, "[a, b]") {
		return nil
	}
	nodes, ok := m.list(key)
	if ok && len(nodes) == 0 {
		m.wrong(key, "must not be an empty list")
	}
	values := make([]value, len(nodes))
	for i, n := range nodes {
		values[i] = m.value(n)
	}
	return values
}

func (m mapping) stringList() []value {
	values := m.filledList("values")
	if slices.ContainsFunc(values, func(v value) bool { return v.kind == kindNull || v.kind >= kindList }) {
		m.wrong("values", "must hold only text; quote each item")
	}
	return values
}

// group reads lists that advance together. As in GLADOS, the alphabetically first decides how far.
func (m mapping) group() []key {
	if !m.require("values", "{a: [1, 2], b: [3, 4]}") {
		return nil
	}
	lists, ok := m.mapping(m.get("values"), m.subject+"values")
	if ok && len(lists.entries) == 0 {
		m.wrong("values", "must hold at least one list")
	}
	lists.subject = m.subject
	var keys []key
	for _, name := range sortedKeys(lists.entries) {
		if !validName(name) {
			m.wrong("values", "has a name that is empty or is not one line of text")
			continue
		}
		k := key{name: name, line: lists.lineOf(name), values: lists.filledList(name)}
		if len(k.values) == 0 {
			continue
		}
		keys = append(keys, k)
		switch rows := len(keys[0].values); {
		case len(k.values) < rows:
			lists.wrong(name, fmt.Sprintf("is shorter than %s; give the group's lists one length", keys[0].name))
		case len(k.values) > rows:
			lists.warn(name, fmt.Sprintf("is longer than %s, so it is cut to %d", keys[0].name, rows))
			keys[len(keys)-1].values = k.values[:rows]
		}
	}
	return keys
}
