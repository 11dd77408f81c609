package experiment

import (
	"slices"
)

// key is a name that every trial sets.
type key struct {
	name   string
	line   int
	axis   int           // which of the sweep's axes picks its value; -1 for a constant
	values []value       // by position on that axis, unless steps or levels is set
	steps  *progression  // of a range
	levels *Distribution // of a sweep file's range
}

func (k key) at(i int64) value {
	if k.steps != nil {
		return k.steps.at(i)
	}
	if k.levels != nil {
		return k.levels.value(k.levels.Level(i))
	}
	return k.values[i]
}

func keyNames(keys []key) []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return names
}

// sweep is every combination of the varying parameters, then of the groups'
// rows, with the last changing fastest. GLADOS's rule for defaults thins it out:
// of the parameters that have a default, at most one may differ from it.
type sweep struct {
	keys []key // in the order written: varying parameters, groups' keys, constants
	grid grid
}

func (s *sweep) count() int64 { return s.grid.count() }

func (s *sweep) row(i int64) []value {
	positions := s.grid.positions(i)
	row := make([]value, len(s.keys))
	for j, k := range s.keys {
		if k.axis < 0 {
			row[j] = k.at(0)
		} else {
			row[j] = k.at(positions[k.axis])
		}
	}
	return row
}

// newSweep returns nil after a fault.
func newSweep(params []param, r *report) *sweep {
	s, before := &sweep{}, r.failures
	var axes []axis
	var constants []key
	for _, p := range params {
		if p.typ == typeGroup {
			continue
		}
		if p.isBareBool() {
			r.stock.add(p.line, "%sGLADOS needs a default for a bool", p.subject())
		}
		k, a, err := p.expand()
		switch {
		case err != nil:
			r.fault(p.line, "%s%v", p.subject(), err)
		case p.isConstant():
			k.axis = -1
			constants = append(constants, k)
		default:
			if a.hasDefault && len(a.defaults) == 0 {
				r.warnings.add(p.line, "%sits default is not one of its values, so no other parameter can leave its own default; write -1 for none", p.subject())
			}
			k.axis, axes = len(axes), append(axes, a)
			s.keys = append(s.keys, k)
		}
	}
	for _, group := range joinGroups(params, r) {
		for _, k := range group {
			k.axis = len(axes)
			s.set(k, r)
		}
		axes = append(axes, axis{n: int64(len(group[0].values))})
	}
	for _, k := range constants {
		s.set(k, r)
	}
	if s.grid = newGrid(axes); s.count() == 0 {
		r.fault(params[0].line, "there are no trials: two parameters have a default that is not one of their values, "+
			"and only one may differ from its default; write default: -1 to try every value")
	}
	if r.failures > before {
		return nil
	}
	return s
}

// set adds a key, or replaces an earlier one of that name where it stands.
func (s *sweep) set(k key, r *report) {
	i := slices.IndexFunc(s.keys, func(earlier key) bool { return earlier.name == k.name })
	if i < 0 {
		s.keys = append(s.keys, k)
		return
	}
	r.warnings.add(k.line, "%.40q replaces the values given on line %d, so trials repeat", k.name, s.keys[i].line)
	s.keys[i] = k
}

// expand gives the values of a parameter that is not a group.
func (p param) expand() (key, axis, error) {
	k := key{name: p.name, line: p.line}
	switch p.typ {
	case typeInteger, typeFloat:
		steps, err := p.span.expand()
		if err != nil {
			return k, axis{}, err
		}
		k.steps = &steps
		return k, axis{steps.n, p.hasDefault(), steps.defaults()}, nil
	case typeBool:
		k.values = []value{boolValue(true), boolValue(false)}
	case typeString:
		k.values = []value{stringValue(p.fallback.text)}
	default:
		for _, v := range p.values {
			k.values = append(k.values, stringValue(v.text))
		}
	}
	a := axis{n: int64(len(k.values)), hasDefault: p.hasDefault()}
	for i, v := range k.values {
		if v.text == p.fallback.text {
			a.defaults = append(a.defaults, int64(i))
		}
	}
	return k, a, nil
}

func (p param) hasDefault() bool {
	if p.isRange() {
		return !p.span.fallback.isUnset()
	}
	return p.fallback.text != "-1" && p.fallback.text != ""
}

// joinGroups returns the groups to cross. GLADOS runs one group's rows after
// another's, which makes sense only for groups with the same keys: those are joined.
func joinGroups(params []param, r *report) [][]key {
	var groups [][]key
	owner := map[string]int{}
	for _, p := range params {
		if p.typ != typeGroup {
			continue
		}
		shared := slices.IndexFunc(p.group, func(k key) bool { _, taken := owner[k.name]; return taken })
		if shared < 0 {
			if len(owner)+len(p.group) > maxKeys {
				r.fault(p.line, "the groups have more than %d keys", maxKeys)
				return nil
			}
			if len(groups) > 0 {
				r.stock.add(p.line, "%sGLADOS does not cross two groups, so each trial would lack one group's keys; merge them", p.subject())
			}
			for _, k := range p.group {
				owner[k.name] = len(groups)
			}
			groups = append(groups, slices.Clone(p.group))
			continue
		}
		earlier := groups[owner[p.group[shared].name]]
		if !slices.Equal(keyNames(earlier), keyNames(p.group)) {
			r.fault(p.line, "%s%.40q is also in another group, whose other keys differ", p.subject(), p.group[shared].name)
			continue
		}
		for i, k := range p.group {
			earlier[i].values = slices.Concat(earlier[i].values, k.values)
		}
	}
	return groups
}
