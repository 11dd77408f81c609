package experiment

import (
	"strings"
	"unicode"
)

// iniLayout writes [DEFAULT], the template, and a line for each key that the
// template has no placeholder for. The CSV's cells are read back from that text.
type iniLayout struct {
	template
	appended []int // the keys that get a line
	reopen   bool  // the template ends in another section, so [DEFAULT] is opened again
	names    []string
}

func newINILayout(t template, r *report) *iniLayout {
	l := &iniLayout{template: t}
	probe := l.probe()
	l.reopen = readINI(l.write(probe)).last != defaultSection
	before := r.failures
	appended := l.chooseAppended(r)
	if l.reopen = l.reopen && len(l.appended) > 0; l.reopen {
		r.stock.add(t.line, "GLADOS would put the parameters in the last section of dumbTextArea; end it with a [DEFAULT] line")
	}
	if r.failures == before {
		file := readINI(l.write(probe))
		l.names = file.names()
		l.checkFile(file, appended, r)
		l.checkValues(file, r)
		l.checkRefills(r)
	}
	return l
}

// probe is a row in which each varying key has its placeholder as its value, so that one config represents every trial.
func (t template) probe() []value {
	probe := make([]value, len(t.keys))
	for i, k := range t.keys {
		if probe[i] = stringValue(placeholder(k.name)); k.axis < 0 {
			probe[i] = k.at(0)
		}
	}
	return probe
}

// chooseAppended also returns the chosen keys, by their names as they are read back.
func (l *iniLayout) chooseAppended(r *report) map[string]key {
	seen := map[string]key{}
	for i, k := range l.keys {
		if l.uses(k) {
			continue
		}
		l.appended = append(l.appended, i)
		folded := optionName(k.name)
		if first, repeated := seen[folded]; repeated {
			r.fault(k.line, "%.40q and %.40q are one name in an ini file, which ignores case", first.name, k.name)
		}
		seen[folded] = k
		if strings.ContainsAny(k.name, "=:") || strings.ContainsAny(k.name[:1], "#;[") || indentOf(k.name) > 0 {
			r.fault(k.line, "%.40q cannot be a name in an ini file: it holds = or :, or starts with #, ;, [ or a space", k.name)
		}
	}
	return seen
}

// checkFile reports what is wrong with the config whatever the values are.
func (l *iniLayout) checkFile(file *iniFile, appended map[string]key, r *report) {
	for _, problem := range file.problems {
		r.fault(l.line, "dumbTextArea does not make a valid ini file: %s", problem)
	}
	all := strings.Join(l.names, "\n")
	for _, k := range l.keys {
		if l.uses(k) && strings.Contains(all, optionName(placeholder(k.name))) {
			r.fault(l.line, "dumbTextArea has %s in a name, so the trials' columns would differ; use it after the =", placeholder(k.name))
		}
	}
	for _, name := range l.names {
		in := file.find(name)
		if in > len(l.names) {
			r.stock.add(l.line, "GLADOS cannot find %.40q, because dumbTextArea has more sections than names; remove the empty ones", name)
		}
		if _, isAppended := appended[name]; !isAppended {
			file.checkPercent(file.sections[in][name], in, l.line, r)
		}
	}
}

func (l *iniLayout) checkValues(file *iniFile, r *report) {
	for _, k := range l.keys {
		for _, v := range k.values {
			if strings.ContainsAny(v.text, "\r\x00") {
				r.fault(k.line, "the value %.40q holds a carriage return or a NUL, which an ini file cannot", v.text)
			}
			if continued(v.text) != v.text {
				r.stock.add(k.line, "GLADOS would write the value %.40q as separate lines of the config; indent the later ones", v.text)
			}
			file.checkPercent(v.text, 0, k.line, r)
		}
	}
}

func (f *iniFile) checkPercent(raw string, section, line int, r *report) {
	if _, ok := f.interpolate(raw, section); !ok {
		r.stock.add(line, "GLADOS cannot read back the %% in %.40q, so those trials would give no row; write %%%%", raw)
		r.warnings.add(line, "a program that uses Python's configparser cannot read the %% in %.40q; write %%%%", raw)
	}
}

// continued indents the later lines of a value, if one of them would otherwise start a new entry.
func continued(text string) string {
	_, rest, _ := strings.Cut(text, "\n")
	for line := range strings.Lines(rest) {
		if indentOf(line) == 0 {
			return strings.ReplaceAll(text, "\n", "\n\t")
		}
	}
	return text
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace)) }

func (l *iniLayout) write(row []value) string {
	texts := texts(row)
	for i, text := range texts {
		texts[i] = continued(text)
	}
	var b strings.Builder
	b.WriteString("[" + defaultSection + "]\n")
	if l.text != "" {
		b.WriteString(l.filler(texts).Replace(l.text))
	}
	if l.reopen {
		b.WriteString("\n[" + defaultSection + "]")
	}
	for _, i := range l.appended {
		b.WriteString("\n" + l.keys[i].name + " = " + texts[i])
	}
	return b.String()
}

// config ends with a newline, which GLADOS leaves out: without one, a shell's "while read" loses the last line.
func (l *iniLayout) config(row []value) []byte {
	return []byte(strings.TrimSuffix(l.write(row), "\n") + "\n")
}

func (l *iniLayout) columns() []string { return l.names }

func (l *iniLayout) cells(row []value) []string {
	file := readINI(l.write(row))
	cells := make([]string, len(l.names))
	for i, name := range l.names {
		if in := file.find(name); in >= 0 {
			cells[i], _ = file.interpolate(file.sections[in][name], in)
		}
	}
	return cells
}
