package experiment

import (
	"fmt"
	"strings"
)

const defaultSection = "DEFAULT"

// iniFile is a config as GLADOS's runner reads it back for the CSV. Ini has no
// standard, and the cells depend on the habits of Python's configparser: names
// in lower case, indented continuation lines, and % references.
type iniFile struct {
	sections []map[string]string // DEFAULT first
	first    map[string]int      // the first section that sets each name
	last     string              // the section that the file ends in
	problems []string
	expanded int // bytes that references have brought in, which maxConfig bounds
}

func optionName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func readINI(text string) *iniFile {
	f := &iniFile{sections: []map[string]string{{}}, first: map[string]int{}}
	opened := map[string]bool{}
	var in, indent int
	var option string
	var parts []string // the lines of option's value
	finish := func() {
		if option != "" {
			f.sections[in][option] = strings.TrimRight(strings.Join(parts, "\n"), "\n")
		}
		option = ""
	}
	for raw := range strings.Lines(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")) {
		line := strings.TrimSpace(raw)
		if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
			continue
		}
		if line == "" || option != "" && indentOf(raw) > indent {
			parts = append(parts, line)
			continue
		}
		finish()
		indent = indentOf(raw)
		if end := strings.IndexByte(line, ']'); line[0] == '[' && end > 1 {
			in = f.open(line[1:end], opened)
		} else if split := strings.IndexAny(line, "=:"); split > 0 {
			option, parts = optionName(line[:split]), append(parts[:0], strings.TrimSpace(line[split+1:]))
			f.declare(option, in)
		} else {
			f.problems = append(f.problems, fmt.Sprintf("%.40q is neither name = value, a [section] nor a comment", line))
		}
	}
	finish()
	return f
}

func (f *iniFile) open(section string, opened map[string]bool) int {
	if f.last = section; section == defaultSection {
		return 0
	}
	if opened[section] {
		f.problems = append(f.problems, fmt.Sprintf("the section %.40q appears twice", section))
	}
	opened[section] = true
	f.sections = append(f.sections, map[string]string{})
	return len(f.sections) - 1
}

func (f *iniFile) declare(option string, in int) {
	if _, repeated := f.sections[in][option]; repeated {
		f.problems = append(f.problems, fmt.Sprintf("%.40q is set twice; to place a parameter, write its {name} as the value", option))
	}
	if first, seen := f.first[option]; !seen || in < first {
		f.first[option] = in
	}
}

func (f *iniFile) names() []string { return sortedKeys(f.first) }

// find returns the section that a name's cell comes from, or -1.
func (f *iniFile) find(name string) int {
	if in, ok := f.first[name]; ok {
		return in
	}
	return -1
}

const (
	maxReferenceDepth = 10  // configparser's own limit
	maxReferences     = 100 // in one value, however nested
)

// interpolate resolves %% and %(name)s. If configparser could not, it returns raw and false.
func (f *iniFile) interpolate(raw string, section int) (string, bool) {
	var out strings.Builder
	references := 0
	var expand func(rest string, depth int) bool
	expand = func(rest string, depth int) bool {
		for {
			before, after, found := strings.Cut(rest, "%")
			out.WriteString(before)
			if found && depth > maxReferenceDepth || references > maxReferences {
				return false
			}
			if !found {
				return true
			}
			if tail, escaped := strings.CutPrefix(after, "%"); escaped {
				out.WriteByte('%')
				rest = tail
				continue
			}
			name, tail, closed := strings.Cut(after, ")s")
			name, opened := strings.CutPrefix(strings.ToLower(name), "(")
			target, known := f.sections[section][name]
			if !known {
				target, known = f.sections[0][name]
			}
			references, f.expanded = references+1, f.expanded+len(target)
			if !opened || !closed || !known || f.expanded > maxConfig || !expand(target, depth+1) {
				return false
			}
			rest = tail
		}
	}
	if !expand(raw, 1) {
		return raw, false
	}
	return out.String(), true
}
