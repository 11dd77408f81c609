package experiment

import (
	"slices"
	"strings"
)

// PrivateColumns lists those of Columns that come from constants and template
// values, which the agent is never told. Apply does not change the list: a range
// that the agent narrows to one value is still known to it.
func (m *Experiment) PrivateColumns() []string { return slices.Clone(m.private) }

func (l *yamlLayout) privateColumns() (private []string) {
	for i, name := range l.names {
		if l.keys[l.order[i]].axis < 0 {
			private = append(private, name)
		}
	}
	return private
}

// privateColumns leaves out only the names whose whole value is that of a varying key.
func (l *iniLayout) privateColumns() (private []string) {
	public := map[string]bool{}
	for _, k := range l.keys {
		refers := slices.ContainsFunc(k.values, func(v value) bool { return strings.Contains(v.text, "%(") })
		public[placeholder(k.name)] = k.axis >= 0 && !refers
	}
	file := readINI(l.write(l.probe()))
	for _, name := range l.names {
		if !public[strings.Trim(file.sections[file.find(name)][name], `"'`)] {
			private = append(private, name)
		}
	}
	return private
}
