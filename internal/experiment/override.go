package experiment

import (
	"errors"
	"slices"
	"strconv"
)

// Offer is what the agent is told of a parameter that it may change.
type Offer struct {
	Name    string   `json:"name"`
	Type    string   `json:"type"`
	Min     string   `json:"min,omitempty"`
	Max     string   `json:"max,omitempty"`
	Step    string   `json:"step,omitempty"`
	Scale   Scale    `json:"scale,omitempty"`   // empty for a linear range
	Default string   `json:"default,omitempty"` // empty if it has none
	Values  []string `json:"values,omitempty"`
}

// Offers lists the ranges, string lists and bools. Constants, groups and the template stay hidden.
func (m *Experiment) Offers() []Offer {
	var offers []Offer
	for _, p := range m.params {
		if m.offers(p) {
			offers = append(offers, p.offer())
		}
	}
	for _, p := range m.parameters {
		if !p.constant {
			offers = append(offers, p.offer())
		}
	}
	return offers
}

// offers reports whether p varies, and no group replaces it.
func (m *Experiment) offers(p param) bool {
	return p.typ != typeGroup && !p.isConstant() && !slices.ContainsFunc(m.params, func(g param) bool {
		return slices.ContainsFunc(g.group, func(k key) bool { return k.name == p.name })
	})
}

func (p param) offer() Offer {
	o := Offer{Name: p.name, Type: p.typ, Default: p.fallback.text}
	if s := p.span; p.isRange() {
		o.Min, o.Max, o.Step, o.Default = s.spell(s.min), s.spell(s.max), s.spell(s.step), s.spell(s.fallback)
	} else {
		o.Values = p.choices()
	}
	if !p.hasDefault() {
		o.Default = ""
	}
	return o
}

func (p param) choices() []string {
	if p.typ == typeBool {
		return []string{"True", "False"}
	}
	return texts(p.values)
}

// spell gives n as the manifest does, if the agent could send that back.
func (s span) spell(n number) string {
	text := n.source.text
	if n.source.literal != "" {
		text = n.source.literal
	}
	if _, err := s.parse(text); err != nil {
		return numberValue(n.exact, s.integer).text
	}
	return text
}

// Override is the agent's change to one offered parameter.
type Override struct {
	Name    string   `json:"name"`
	Min     *string  `json:"min,omitzero"`
	Max     *string  `json:"max,omitzero"`
	Step    *string  `json:"step,omitzero"`
	Default *string  `json:"default,omitzero"`
	Values  []string `json:"values,omitzero"`
	Scale   Scale    `json:"scale,omitzero"`
}

// Scale is how a search spreads its points over a range.
type Scale string

// The scales.
const (
	Linear Scale = "linear"
	Log    Scale = "log"
)

// MaxValues bounds an Override's Values.
const MaxValues = 1000

// OverrideError is Apply's refusal. Its text is safe for the agent.
type OverrideError struct {
	Name    string // of an offered parameter, or empty
	Problem string // fixed words
}

func (e *OverrideError) Error() string {
	if e.Name == "" {
		return e.Problem
	}
	return "parameter " + e.Name + ": " + e.Problem
}

var errNotOffered = refusal("a name is not among the bundle's parameters; see list_bundles")

// Apply returns a copy of m with the agent's changes. Beyond says that one of
// them leaves a declared range, which needs the operator's approval.
//
// All that an override can bring in is a number or a value that the manifest
// declares. The error is an *OverrideError.
func (m *Experiment) Apply(overrides []Override) (out *Experiment, beyond bool, err error) {
	out = new(*m)
	out.Tags, out.params, out.parameters = slices.Clone(m.Tags), slices.Clone(m.params), slices.Clone(m.parameters)
	changed := map[string]bool{}
	for _, o := range overrides {
		var change func(Override) (bool, error)
		if i := slices.IndexFunc(m.params, func(p param) bool { return p.name == o.Name }); i >= 0 && m.offers(m.params[i]) {
			change = func(o Override) (bool, error) { return out.params[i].apply(o, m.Format) }
		} else if i := indexOfParameter(m.parameters, o.Name); i >= 0 && !m.parameters[i].constant {
			change = out.parameters[i].apply
		} else {
			return nil, false, errNotOffered
		}
		if changed[o.Name] {
			return nil, false, &OverrideError{o.Name, "is given twice"}
		}
		changed[o.Name] = true
		outside, err := change(o)
		if err != nil {
			return nil, false, &OverrideError{o.Name, err.Error()}
		}
		beyond = beyond || outside
	}
	settleDefaults(out.params, overrides)
	r := &report{}
	if out.compile(r); r.failures > 0 {
		return nil, false, &OverrideError{Problem: "these parameters leave no trial to run, since only one may differ from its default; " +
			"set default to -1 to try every value"}
	}
	out.stock = r.stock
	return out, beyond, nil
}

// checkShape refuses the fields that do not go together, or with that type of parameter.
func (o Override) checkShape(isRange bool) error {
	movesRange := o.Min != nil || o.Max != nil || o.Step != nil || o.Scale != ""
	switch {
	case o.Values != nil && (len(o.Values) == 0 || len(o.Values) > MaxValues):
		return errors.New("values must hold from 1 to " + strconv.Itoa(MaxValues) + " items")
	case movesRange && !isRange:
		return errors.New("is not a range, so it takes no min, max, step or scale")
	case movesRange && o.Values != nil:
		return errors.New("takes either values or a range")
	case o.Scale == Log && o.Step != nil:
		return errors.New("takes no step on a log scale")
	case o.Scale != "" && o.Scale != Log && o.Scale != Linear:
		return errors.New("scale must be log or linear")
	}
	return nil
}

func (p *param) apply(o Override, format Format) (beyond bool, err error) {
	switch err := o.checkShape(p.isRange()); {
	case err != nil:
		return false, err
	case o.Values != nil && p.typ != typeStringList && format != INI:
		return false, errors.New("takes no values in this bundle, whose config is YAML")
	case p.isRange():
		return p.applyRange(o)
	}
	return false, p.pick(o)
}

// pick chooses among the declared values of a string list or a bool.
func (p *param) pick(o Override) error {
	choices := p.choices()
	if p.typ == typeBool {
		o = o.withBoolsSpelled()
	}
	if o.Default != nil {
		chosen := slices.Contains(choices, *o.Default)
		switch {
		case chosen && p.typ == typeBool:
			p.fallback = boolValue(*o.Default == "True")
		case chosen || *o.Default == "-1" && (p.typ == typeStringList || o.Values != nil):
			p.fallback = stringValue(*o.Default)
		default:
			return errors.New("default must be one of its declared values, or -1 for a list of values")
		}
	}
	if slices.ContainsFunc(o.Values, func(v string) bool { return !slices.Contains(choices, v) }) {
		return errors.New("values must be among its declared values")
	}
	if o.Values != nil {
		p.becomeList(o.Values, p.fallback.text)
	}
	return nil
}

func (p *param) becomeList(values []string, fallback string) {
	p.typ, p.fallback, p.values = typeStringList, stringValue(fallback), nil
	for _, v := range values {
		p.values = append(p.values, stringValue(v))
	}
}

// override takes the numbers that o gives.
func (s *span) override(o Override) (err error) {
	for _, field := range []struct {
		name string
		text *string
		into *number
	}{{"min", o.Min, &s.min}, {"max", o.Max, &s.max}, {"step", o.Step, &s.step}, {"default", o.Default, &s.fallback}} {
		if field.text == nil {
			continue
		}
		if *field.into, err = s.parse(*field.text); err != nil {
			return errors.New(field.name + " " + err.Error())
		}
	}
	switch {
	case s.min.compare(s.max) > 0:
		return errors.New("min is greater than max")
	case o.Step != nil && s.step.exact.Sign() <= 0:
		return errors.New("step must be greater than 0")
	}
	return nil
}

func (p *param) applyRange(o Override) (beyond bool, err error) {
	declared, s := p.span, &p.span
	if err := s.override(o); err != nil {
		return false, err
	}
	if _, err := s.expand(); err != nil {
		return false, errors.New("step is too small for this range")
	}
	newDefault := !s.fallback.isUnset() && s.fallback.compare(declared.fallback) != 0
	beyond = declared.excludes(s.min) || declared.excludes(s.max) || newDefault && declared.excludes(s.fallback)
	if o.Values == nil {
		return beyond, nil
	}
	outside, err := p.listNumbers(o.Values)
	return beyond || outside, err
}

// listNumbers turns a range into a string list, whose default is the item that equals the range's.
func (p *param) listNumbers(values []string) (beyond bool, err error) {
	s, fallback := p.span, "-1"
	if p.hasDefault() {
		fallback = s.spell(s.fallback)
	}
	for _, text := range values {
		n, err := s.parse(text)
		if err != nil {
			return false, errors.New("each of values " + err.Error())
		}
		beyond = beyond || s.excludes(n)
		if p.hasDefault() && n.compare(s.fallback) == 0 {
			fallback = text
		}
	}
	p.becomeList(values, fallback)
	return beyond, nil
}

func (s span) excludes(n number) bool { return n.compare(s.min) < 0 || n.compare(s.max) > 0 }

// decimal is all that the agent may write for a number.
var decimal = pattern(`^-?\d+(\.\d+)?([eE][-+]?\d{1,2})?$`)

// parse reads one of the agent's numbers. It stays a string, so that its spelling reaches the server.
func (s span) parse(text string) (number, error) {
	n, err := newNumber(stringValue(text), s.integer)
	if err == nil && !decimal().MatchString(text) {
		err = errors.New("must be a plain decimal number")
	}
	return n, err
}
