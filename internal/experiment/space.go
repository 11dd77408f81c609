package experiment

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// space is what every method but the grid chooses from, for either kind of file.
type space struct {
	// searched are chosen together, as one setting. Each setting is run with every combination of crossed.
	searched, crossed []dimension
	settings          int64
}

// dimension is a parameter, or a manifest's group, with the places in a trial's row that it fills.
type dimension struct {
	parameter
	places []int  // a group has several, and each of its values is a list with an item for each
	hidden bool   // a group, of which agents are not told
	usual  *value // a manifest's default, if it has one
}

func (d dimension) fill(row []value, v value) {
	if !d.hidden {
		row[d.places[0]] = v
		return
	}
	for i, place := range d.places {
		row[place] = v.items[i]
	}
}

// groupText names one of a group's rows.
func groupText(texts []string) string { return strings.Join(texts, "\x00") }

// dimensions lists what varies between the declared trials.
func (m *Experiment) dimensions() (all []dimension) {
	groups := map[int]int{} // by axis, the group's index in all
	for place, k := range m.sweep.keys {
		i := slices.IndexFunc(m.params, func(p param) bool { return p.name == k.name && m.offers(p) })
		switch at, seen := groups[k.axis]; {
		case k.axis < 0:
		case m.Kind == SweepFile:
			all = append(all, dimension{parameter: m.parameters[place], places: []int{place}})
		case i >= 0:
			all = append(all, m.params[i].dimension(k, place))
		case seen:
			all[at].places = append(all[at].places, place)
		default:
			groups[k.axis], all = len(all), append(all, dimension{places: []int{place}, hidden: true})
		}
	}
	for _, at := range groups {
		d := &all[at]
		for row := range m.sweep.keys[d.places[0]].values {
			var items []value
			for _, place := range d.places {
				items = append(items, m.sweep.keys[place].values[row])
			}
			d.values = append(d.values, value{kind: kindList, text: groupText(texts(items)), items: items})
		}
	}
	return all
}

// dimension keeps the step of a range of integers. That of a float range only serves a grid, and is dropped.
func (p param) dimension(k key, place int) dimension {
	d := dimension{parameter: parameter{path: []string{p.name}, values: k.values}, places: []int{place}}
	if s := p.span; p.isRange() {
		d.dist = &Distribution{Shape: Uniform, Min: s.min.float(), Max: s.max.float(), Whole: s.integer}
		if s.integer && s.step.float() > 1 {
			d.dist.Q, d.dist.Origin = s.step.float(), math.Mod(d.dist.Min, s.step.float())
		}
		if p.hasDefault() {
			d.usual = new(numberValue(s.fallback.exact, s.integer))
		}
	} else if i := slices.Index(texts(k.values), p.fallback.text); i >= 0 {
		d.usual = &k.values[i]
	}
	return d
}

func (m *Experiment) newSpace(search Search, overrides []Override) (s *space, beyond bool, err error) {
	all := m.dimensions()
	for i, o := range overrides {
		at := slices.IndexFunc(all, func(d dimension) bool { return !d.hidden && d.name() == o.Name })
		if at < 0 {
			return nil, false, errNotOffered
		}
		if slices.ContainsFunc(overrides[:i], func(earlier Override) bool { return earlier.Name == o.Name }) {
			return nil, false, &OverrideError{o.Name, "is given twice"}
		}
		outside, err := all[at].apply(o)
		if err != nil {
			return nil, false, &OverrideError{o.Name, err.Error()}
		}
		all[at].usual, beyond = nil, beyond || outside
	}
	s = &space{}
	for _, d := range all {
		switch repeated := !d.hidden && d.name() == search.RepeatOver; {
		case repeated && !d.listValues():
			return nil, false, &OverrideError{d.name(), "has too many values to repeat over; list the ones to use"}
		case repeated || d.hidden && search.Method == Points:
			s.crossed = append(s.crossed, d)
		default:
			s.searched = append(s.searched, d)
		}
	}
	if search.Method == Points {
		return s, beyond, s.lineUp()
	}
	return s, beyond, s.prepareToSample(search)
}

// listValues turns a short discrete range into a list, and reports whether d is one.
func (d *dimension) listValues() bool {
	if dist := d.dist; dist != nil && dist.Levels() > 0 && dist.Levels() <= MaxValues {
		for i := range dist.Levels() {
			d.values = append(d.values, dist.value(dist.Level(i)))
		}
		d.dist = nil
	}
	return d.dist == nil
}

// lineUp checks that the parameters' values can advance together.
func (s *space) lineUp() error {
	s.settings = 1
	for i := range s.searched {
		d := &s.searched[i]
		if d.usual != nil {
			d.dist, d.values = nil, []value{*d.usual}
		}
		switch n := int64(len(d.values)); {
		case d.dist != nil:
			return &OverrideError{d.name(), "needs values for the method points: one, or one for each point"}
		case n > 1 && s.settings > 1 && n != s.settings:
			return &OverrideError{d.name(), "has another number of values than an earlier parameter; give each one value, or one for each point"}
		default:
			s.settings = max(s.settings, n)
		}
	}
	return nil
}

// prepareToSample puts each list in the form that sample expects, and divides the budget.
func (s *space) prepareToSample(search Search) error {
	for i := range s.searched {
		s.searched[i].tidy(search.Method)
	}
	if search.Trials < s.repeats() {
		return refusal("trials must be at least the number of values of repeat_over")
	}
	s.settings = min(search.Trials/s.repeats(), s.searchSpace().Size())
	return nil
}

// tidy drops the values that repeat or can never be drawn, and sorts a list of numbers.
// Only random follows the probabilities: bayes treats the values alike.
func (d *dimension) tidy(method Method) {
	weights := map[string]float64{}
	var values []value
	for i, v := range d.values {
		weight := 1.0
		if d.weights != nil {
			weight = d.weights[i]
		}
		if weights[v.text] == 0 && weight > 0 {
			values = append(values, v)
		}
		weights[v.text] += weight
	}
	if d.values = values; d.numeric() {
		slices.SortStableFunc(values, func(a, b value) int { return cmp.Compare(a.float(), b.float()) })
	}
	if weighted := d.weights != nil && method == Random; !weighted {
		d.weights = nil
		return
	}
	d.weights = nil
	for _, v := range values {
		d.weights = append(d.weights, weights[v.text])
	}
}

// numeric reports whether the list is of numbers, so that neighbours are likely to fare alike.
func (d dimension) numeric() bool {
	return len(d.values) > 2 && !slices.ContainsFunc(d.values, func(v value) bool { return math.IsNaN(v.float()) })
}

// float is NaN for what is not a number. A manifest's lists hold numbers as text.
func (v value) float() float64 {
	f, err := strconv.ParseFloat(v.text, 64)
	if err != nil {
		return math.NaN()
	}
	return f
}

// repeats is the number of trials of each setting.
func (s *space) repeats() int64 {
	n := int64(1)
	for _, d := range s.crossed {
		n = times(n, int64(len(d.values)))
	}
	return n
}

// trial fills in the searched dimensions with values, and the crossed ones for trial n.
func (m *Experiment) trial(values []value, n int64) Trial {
	row := m.sweep.row(0)
	for i, d := range m.space.searched {
		d.fill(row, values[i])
	}
	for _, d := range slices.Backward(m.space.crossed) {
		count := int64(len(d.values))
		d.fill(row, d.values[n%count])
		n /= count
	}
	return Trial{m.layout, row}
}

// point returns trial n of the method points.
func (m *Experiment) point(n int64) Trial {
	var values []value
	for _, d := range m.space.searched {
		values = append(values, d.values[min(n/m.space.repeats(), int64(len(d.values)-1))])
	}
	return m.trial(values, n)
}
