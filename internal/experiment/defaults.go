package experiment

import (
	"slices"
	"strings"
)

// settleDefaults has every value that the overrides list run, and says in useDefault which defaults are real.
func settleDefaults(params []param, overrides []Override) {
	var stuck []string // those that differ from their default in every trial
	for _, p := range params {
		if p.neverAtDefault() {
			stuck = append(stuck, p.name)
		}
	}
	for i := range params {
		p := &params[i]
		isSelf := func(name string) bool { return name == p.name }
		listed := slices.ContainsFunc(overrides, func(o Override) bool { return o.Name == p.name && o.Values != nil })
		// Only one parameter may differ from its default, so beside a stuck one p could run no other value.
		if others := slices.DeleteFunc(slices.Clone(stuck), isSelf); listed && len(others) > 0 {
			p.fallback, p.useDefault, stuck = stringValue("-1"), false, others
		}
		// The runner ignores useDefault, but without it the web app's Copy discards the default.
		p.useDefault = p.useDefault || p.typ == typeString || p.typ != typeGroup && p.hasDefault()
	}
}

func (p param) neverAtDefault() bool {
	if p.typ == typeGroup || p.isConstant() {
		return false
	}
	_, a, err := p.expand()
	return err == nil && a.hasDefault && len(a.defaults) == 0
}

// withBoolsSpelled takes true and false in any case for Python's True and False.
func (o Override) withBoolsSpelled() Override {
	spell := func(text string) string {
		for _, word := range []string{"True", "False"} {
			if strings.EqualFold(text, word) {
				return word
			}
		}
		return text
	}
	if o.Default != nil {
		o.Default = new(spell(*o.Default))
	}
	o.Values = slices.Clone(o.Values)
	for i, v := range o.Values {
		o.Values[i] = spell(v)
	}
	return o
}
