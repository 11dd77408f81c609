package experiment

import "slices"

// Repeats is how many trials in a row share a setting. It is 1 for a grid, whose order is GLADOS's.
func (m *Experiment) Repeats() int64 {
	if m.space == nil {
		return 1
	}
	return m.space.repeats()
}

// LogScaled names the parameters that are searched on a log scale.
func (m *Experiment) LogScaled() (names []string) {
	all := m.dimensions()
	if m.space != nil {
		all = m.space.searched
	}
	for _, d := range all {
		if d.dist != nil && d.dist.Log() {
			names = append(names, d.name())
		}
	}
	return names
}

// Repetition says which trials differ only in the parameter that is repeated over:
// those with the same setting, of which there are count.
func (m *Experiment) Repetition(t Trial) (setting string, count int64) {
	place := slices.IndexFunc(m.sweep.keys, func(k key) bool { return k.name == m.Search.RepeatOver })
	if place < 0 {
		return "", 1
	}
	count = int64(len(m.sweep.keys[place].values))
	if m.space != nil {
		count = int64(len(m.space.crossed[slices.IndexFunc(m.space.crossed, func(d dimension) bool { return !d.hidden })].values))
	}
	return groupText(slices.Delete(t.Values(), place, place+1)), count
}

// SweptNames lists the parameters that differ between trials, the one that is repeated over too.
func (m *Experiment) SweptNames() (names []string) {
	all := m.dimensions()
	if m.space != nil {
		all = slices.Concat(m.space.searched, m.space.crossed)
	}
	for _, d := range all {
		for _, place := range d.places {
			if d.dist != nil || slices.ContainsFunc(d.values, func(v value) bool { return v.text != d.values[0].text }) {
				names = append(names, m.sweep.keys[place].name)
			}
		}
	}
	return names
}

// Swept gives a trial's setting, as name=value for each parameter that differs between settings.
func (m *Experiment) Swept(t Trial) (pairs []string) {
	swept, values := m.SweptNames(), t.Values()
	for i, name := range m.Names() {
		if name != m.Search.RepeatOver && slices.Contains(swept, name) {
			pairs = append(pairs, name+"="+values[i])
		}
	}
	return pairs
}
