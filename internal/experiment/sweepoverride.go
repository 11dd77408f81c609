package experiment

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

func (p parameter) offer() Offer {
	d := p.dist
	if d == nil {
		return Offer{Name: p.name(), Type: typeStringList, Values: texts(p.values)}
	}
	o := Offer{Name: p.name(), Type: typeFloat, Min: pythonFloat(d.Min), Max: pythonFloat(d.Max)}
	if d.Step() > 0 {
		o.Min, o.Max, o.Step = d.Text(d.Level(0)), d.Text(d.Level(d.Levels()-1)), d.Text(d.Step())
	}
	if d.Integer() {
		o.Type = typeInteger
	}
	if d.Log() {
		o.Scale = Log
	}
	return o
}

func (p *parameter) apply(o Override) (beyond bool, err error) {
	if err := o.checkShape(p.dist != nil); err != nil {
		return false, err
	}
	switch {
	case o.Default != nil:
		return false, errors.New("takes no default in this bundle; give it one value instead")
	case p.dist == nil:
		return false, p.pick(o.Values)
	case o.Values != nil:
		return p.listNumbers(o.Values)
	}
	return p.moveRange(o)
}

// pick chooses among the declared values. A number may be spelled in another way.
func (p *parameter) pick(chosen []string) error {
	if chosen == nil {
		return nil
	}
	declared := *p
	p.values, p.weights = nil, nil
	sum := 0.0
	for _, text := range chosen {
		i := slices.IndexFunc(declared.values, func(v value) bool { return v.text == text })
		if i < 0 {
			i = slices.IndexFunc(declared.values, func(v value) bool { return v.kind == kindBool && strings.EqualFold(v.text, text) })
		}
		if n, err := (span{}).parse(text); i < 0 && err == nil {
			i = slices.IndexFunc(declared.values, func(v value) bool { return v.kind == kindFloat && v.text == pythonFloat(n.float()) })
		}
		if i < 0 {
			return errors.New("values must be among its declared values")
		}
		if p.values = append(p.values, declared.values[i]); declared.weights != nil {
			p.weights, sum = append(p.weights, declared.weights[i]), sum+declared.weights[i]
		}
	}
	if sum == 0 {
		p.weights = nil
	}
	for i := range p.weights {
		p.weights[i] /= sum
	}
	return nil
}

func (d Distribution) excludes(x float64) bool { return x < d.Min || x > d.Max }

// listNumbers turns a range into a list of the agent's numbers, as it spelled them.
func (p *parameter) listNumbers(numbers []string) (beyond bool, err error) {
	d, kind := p.dist, kindFloat
	if d.Integer() {
		kind = kindInt
	}
	p.dist, p.values = nil, nil
	for _, text := range numbers {
		n, err := span{integer: d.Integer()}.parse(text)
		if err != nil {
			return false, errors.New("each of values " + err.Error())
		}
		p.values, beyond = append(p.values, value{kind: kind, text: text}), beyond || d.excludes(n.float())
	}
	return beyond, nil
}

// moveRange changes the bounds. With a step, the range becomes the list of min, min + step and so on.
func (p *parameter) moveRange(o Override) (beyond bool, err error) {
	declared, offer := *p.dist, p.offer()
	s := span{integer: declared.Integer()}
	s.min, _ = newNumber(stringValue(offer.Min), s.integer)
	s.max, _ = newNumber(stringValue(offer.Max), s.integer)
	if err := s.override(o); err != nil {
		return false, err
	}
	d := declared
	if o.Min != nil {
		d.Min = s.min.float()
	}
	if o.Max != nil {
		d.Max = s.max.float()
	}
	switch o.Scale {
	case Log:
		d.Shape = LogUniform
	case Linear:
		d.Shape = Uniform
	}
	beyond, p.dist = declared.excludes(d.Min) || declared.excludes(d.Max), &d
	if o.Step == nil {
		return beyond, d.check()
	}
	steps, err := s.expand()
	if err != nil || steps.n > MaxValues {
		return false, errors.New("step gives more than " + strconv.Itoa(MaxValues) + " values")
	}
	p.dist = nil
	for i := range steps.n {
		p.values = append(p.values, steps.at(i))
	}
	return beyond, nil
}
