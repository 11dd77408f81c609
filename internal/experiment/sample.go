package experiment

import (
	"slices"
	"sort"

	"glados-agent/internal/search"
)

// Setting is a point that a search has chosen, as the text of each value. It is a stored format.
// What follows is for the result of With, if its method samples.
type Setting []string

// Space is what a sampler chooses from.
func (m *Experiment) Space() search.Space { return m.space.searchSpace() }

func (s *space) searchSpace() (all search.Space) {
	for _, d := range s.searched {
		var dim search.Dimension
		switch {
		case d.categorical():
			dim.Choices = len(d.values)
		case d.dist == nil:
			dim.Levels, dim.Snap = int64(len(d.values)), func(u float64) float64 { return d.middle(d.indexAt(u)) }
		case d.dist.Levels() > 0:
			dim.Levels, dim.Snap = d.dist.Levels(), func(u float64) float64 { return d.dist.CDF(d.dist.Quantile(u)) }
		}
		all = append(all, dim)
	}
	return all
}

// categorical reports whether a coordinate is an index. The values of any other list each have a stretch of [0, 1].
func (d dimension) categorical() bool { return d.dist == nil && d.weights == nil && !d.numeric() }

// edge is where the stretch of value i begins.
func (d dimension) edge(i int) float64 {
	if d.weights == nil {
		return float64(i) / float64(len(d.values))
	}
	var before, all float64
	for j, weight := range d.weights {
		if all += weight; j < i {
			before = all
		}
	}
	return before / all
}

func (d dimension) middle(i int) float64 { return (d.edge(i) + d.edge(i+1)) / 2 }

func (d dimension) indexAt(u float64) int {
	return sort.Search(len(d.values)-1, func(i int) bool { return u < d.edge(i+1) })
}

// SettingAt gives a sampler's point its values.
func (m *Experiment) SettingAt(p search.Point) Setting {
	setting := make(Setting, len(p))
	for i, d := range m.space.searched {
		switch {
		case d.dist != nil:
			setting[i] = d.dist.Text(d.dist.Quantile(p[i]))
		case d.categorical():
			setting[i] = d.values[int(p[i])].text
		default:
			setting[i] = d.values[d.indexAt(p[i])].text
		}
	}
	return setting
}

// Locate is the inverse of SettingAt. It reports false for a setting outside the space.
func (m *Experiment) Locate(setting Setting) (p search.Point, inside bool) {
	for i, d := range m.space.searched {
		x := stringValue(setting[i]).float()
		at := slices.IndexFunc(d.values, func(v value) bool { return v.text == setting[i] })
		if at < 0 {
			at = slices.IndexFunc(d.values, func(v value) bool { return v.float() == x }) // spelled in another way
		}
		switch {
		case d.dist != nil && d.dist.holds(x):
			p = append(p, d.dist.CDF(x))
		case at < 0:
			return nil, false
		case d.categorical():
			p = append(p, float64(at))
		default:
			p = append(p, d.middle(at))
		}
	}
	return p, true
}

// holds reports whether x is one of the distribution's values.
func (d Distribution) holds(x float64) bool {
	if d.Step() > 0 {
		return stringValue(d.Text(d.Quantile(d.CDF(x)))).float() == x
	}
	return x >= d.Min && x <= d.Max
}

// TrialOf returns trial n, which has a setting that SettingAt gave.
func (m *Experiment) TrialOf(setting Setting, n int64) Trial {
	values := make([]value, len(setting))
	for i, d := range m.space.searched {
		if values[i] = (value{kind: kindFloat, text: setting[i]}); d.dist == nil {
			values[i] = d.values[slices.IndexFunc(d.values, func(v value) bool { return v.text == setting[i] })]
		} else if d.dist.Integer() {
			values[i].kind = kindInt
		}
	}
	return m.trial(values, n)
}

// SettingOf reads the setting off a trial of another experiment that was made from the same file.
func (m *Experiment) SettingOf(other *Experiment, t Trial) (setting Setting) {
	names := other.Names()
	for _, d := range m.space.searched {
		var parts []string
		for _, place := range d.places {
			parts = append(parts, t.row[slices.Index(names, m.sweep.keys[place].name)].text)
		}
		setting = append(setting, groupText(parts))
	}
	return setting
}

// maxEnumerated bounds the values in a manifest that lists its trials, which keeps it under MaxSize.
const maxEnumerated = 50_000

// Enumerate returns a manifest that lists the trials of the method random or points as one
// parameter group, which is how GLADOS can run them. The error is an *OverrideError.
func (m *Experiment) Enumerate(seed uint64) (*Experiment, error) {
	tooMany := refusal("a GLADOS server cannot be sent so many points; ask for fewer")
	group := param{name: "points", typ: typeGroup, fallback: stringValue("-1")}
	var places []int
	for _, d := range slices.Concat(m.space.searched, m.space.crossed) {
		places = append(places, d.places...)
	}
	if times(m.Count(), int64(len(places))) > maxEnumerated {
		return nil, tooMany
	}
	for _, place := range places {
		group.group = append(group.group, key{name: m.sweep.keys[place].name})
	}
	for _, t := range m.allTrials(seed) {
		for i, place := range places {
			group.group[i].values = append(group.group[i].values, m.forGroup(t.row[place]))
		}
	}
	out := new(*m)
	out.Search = *m.declared
	out.params = slices.DeleteFunc(slices.Clone(m.params), func(p param) bool { return p.typ == typeGroup || !p.isConstant() })
	for slices.ContainsFunc(out.params, func(p param) bool { return p.name == group.name }) {
		group.name += "_"
	}
	if places != nil {
		out.params = append(out.params, group)
	}
	listed, err := Parse(out.Marshal())
	if err != nil {
		return nil, tooMany
	}
	listed.private = m.private
	return listed, nil
}

// forGroup has a number keep its spelling in an ini config, and its type in a YAML one.
func (m *Experiment) forGroup(v value) value {
	switch {
	case v.kind != kindInt && v.kind != kindFloat:
		return v
	case m.Format == INI:
		return stringValue(v.text)
	}
	return plainValue(v.text)
}

func (m *Experiment) allTrials(seed uint64) (all []Trial) {
	if m.Search.Method == Points {
		for n := range m.Count() {
			all = append(all, m.Trial(n))
		}
		return all
	}
	sampler := search.NewRandom(m.Space(), seed)
	var chosen []search.Trial
	for range m.space.settings {
		p, _ := sampler.Next(chosen) // the space has at least that many
		chosen = append(chosen, search.Trial{Point: p})
		for n := range m.Repeats() {
			all = append(all, m.TrialOf(m.SettingAt(p), n))
		}
	}
	return all
}
