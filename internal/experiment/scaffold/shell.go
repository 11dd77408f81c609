package scaffold

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// These match the usual ways in which a shell script takes its settings.
var (
	shellComment  = regexp.MustCompile(`(?m)^\s*#.*$`)
	handsOn       = regexp.MustCompile(`(?i)python[\w.}"]*\s+(?:-u\s+)?(?:-m\s+([\w.]+)|\S*?([\w][\w./-]*\.py))(?:.|\\\n)*\$\{?[@*]`)
	caseOption    = regexp.MustCompile(`(?m)(?:^|[\s|(;])--([A-Za-z][\w-]*)(=\*)?(?:\s*\|\s*-\w)?\)\s*(?:shift\s*;?\s*)?(\w+)=\S*\$`)
	getoptsOption = regexp.MustCompile(`(?:^|[\s(;])([A-Za-z])\)\s*(\w+)="?\$\{?OPTARG`)
	positional    = regexp.MustCompile(`(?m)(?:^|[\s;])(\w+)="?\$(?:([1-9])|\{([1-9])(?::?-"?([^}$"]*)"?|:?\?[^}]*)?\})`)
	withDefault   = regexp.MustCompile(`\$\{([A-Za-z_]\w*):?[-=]["']?([^}$"']+)["']?\}`)
	insistedOn    = regexp.MustCompile(`\$\{([A-Za-z_]\w*):?\?`)
)

// Delegate returns the Python program to which a shell script hands its arguments, if it does.
func (p Program) Delegate() (Program, bool) {
	match := handsOn.FindStringSubmatch(shellComment.ReplaceAllString(p.source, ""))
	if p.Language != Shell || match == nil {
		return Program{}, false
	}
	module := strings.ReplaceAll(match[1], ".", "/")
	for _, file := range []string{match[2], filepath.Join(filepath.Dir(p.File), match[2]), module + ".py", module + "/__main__.py"} {
		if filepath.IsLocal(file) && isFile(filepath.Join(p.Folder, file)) {
			return Program{Folder: p.Folder, File: file, Module: match[1], Language: Python}, true
		}
	}
	return Program{}, false
}

// ShellUsage finds a shell script's options, its named arguments, and the variables that have defaults.
func (p Program) ShellUsage() (u Usage) {
	source := shellComment.ReplaceAllString(p.source, "")
	taken := map[string]bool{"HOME": true, "PATH": true, "TMPDIR": true, "PYTHON": true, "PYTHONPATH": true, "CUDA_VISIBLE_DEVICES": true}
	add := func(variable string, o Option) {
		if taken[variable] || !isValidName(o.Name) {
			return
		}
		if first := regexp.MustCompile(`(?m)(?:^|;)\s*` + variable + `=["']?([^\s$"';]+)`).FindStringSubmatch(source); first != nil && o.Default == nil {
			o.Default = &first[1]
		}
		o.guessType()
		o.Required = o.Default == nil && (o.Style == Position || o.Style == Env || o.role() != nil)
		taken[variable], u.Options = true, append(u.Options, o)
	}
	for _, m := range caseOption.FindAllStringSubmatch(source, -1) {
		add(m[3], Option{Name: m[1], Style: map[string]Style{"": Spaced, "=*": Flag}[m[2]]})
	}
	for _, m := range getoptsOption.FindAllStringSubmatch(source, -1) {
		add(m[2], Option{Name: m[2], Style: Short, Flag: "-" + m[1]})
	}
	if len(u.Options) == 0 {
		all := positional.FindAllStringSubmatch(source, -1)
		for place := '1'; ; place++ {
			i := slices.IndexFunc(all, func(m []string) bool { return cmp.Or(m[2], m[3]) == string(place) })
			if i < 0 {
				break
			}
			o := Option{Name: all[i][1], Style: Position}
			if all[i][4] != "" {
				o.Default = &all[i][4]
			}
			add(o.Name, o)
		}
	}
	for _, m := range withDefault.FindAllStringSubmatch(source, -1) {
		add(m[1], Option{Name: m[1], Style: Env, Default: &m[2]})
	}
	for _, m := range insistedOn.FindAllStringSubmatch(source, -1) {
		add(m[1], Option{Name: m[1], Style: Env})
	}
	return u
}
