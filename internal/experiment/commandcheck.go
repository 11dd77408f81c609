package experiment

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxWords bounds a command, and the macros in it and in env.
const maxWords = 1000

func (m *Experiment) readCommand(top, own mapping) {
	c := commandChecker{report: top.report, parameters: map[string]parameter{}}
	for _, p := range m.parameters {
		c.parameters[p.name()] = p
	}
	var lines []int
	if n := top.get("command"); n != nil && (n.Kind != yaml.SequenceNode || len(n.Content) == 0 || len(n.Content) > maxWords) {
		top.wrong("command", `must be a list with one argument to an item, such as [python, train.py, "${args}"]`)
	} else if n != nil {
		for _, item := range n.Content {
			if item.Kind != yaml.ScalarNode || isNull(item) && item.Value == "" {
				top.fault(item.Line, "each item of command must be text; quote one that holds a colon, a comma or a bracket")
			}
			m.command, lines = append(m.command, item.Value), append(lines, item.Line)
		}
		c.checkCommand(m.command, lines)
	}
	env := own.section("env")
	for name, text := range m.Env {
		c.checkText(text, env.lineOf(name), true)
	}
	switch {
	case top.get("program") != nil:
	case m.NeedsProgram():
		top.warn("program", "is missing, so staging looks for the only program beside this file; write, for example, program: train.py")
	case slices.Contains(m.command, macroProgram):
		top.require("program", "package.module")
	}
}

// commandChecker finds the macros that cannot work, and the values that would not stay text.
type commandChecker struct {
	*report
	parameters map[string]parameter
	macros     int
}

// hydraOverride matches an argument that Hydra would parse.
var hydraOverride = pattern(`^[+~]*[\w.@/]+=`)

func (c *commandChecker) checkCommand(words []string, lines []int) {
	start := commandStart(words)
	for i, word := range words {
		if listMacros[word] == nil {
			c.checkText(word, lines[i], macroPattern().FindString(word) == word)
		}
		if i > start && hydraOverride().MatchString(word) && slices.ContainsFunc(macros(word), c.interpolates) {
			c.fault(lines[i], "a value placed here holds ${, which Hydra would expand; pass it with ${args_no_hyphens}, which escapes it")
		}
	}
	if first := words[start]; start == 0 && first == macroEnv && len(words) == 1 || first == "" || first != macroEnv && c.holdsValue(first) {
		c.fault(lines[start], "command must start with a program, and not with a value")
	} else if strings.Contains(first, " ") && !strings.Contains(strings.Fields(first + " .")[0], "/") {
		c.fault(lines[start], "no shell splits %.60q; give each argument its own item of command", first)
	}
	for _, i := range codeWords(words) {
		if c.holdsValue(words[i]) {
			c.fault(lines[i], "a value is placed in text that runs as code; pass it as an argument of its own after that text, or as a variable under glados.env")
		}
	}
}

// checkText goes through the macros in one argument or variable. One that is not ours may be the program's, unless strict is set.
func (c *commandChecker) checkText(text string, line int, strict bool) {
	if strings.Contains(text, "\x00") {
		c.fault(line, "this holds a NUL character, which no program can be given")
	}
	for _, name := range macros(text) {
		macro := "${" + name + "}"
		_, isParameter := c.parameters[name]
		variable, isVariable := strings.CutPrefix(name, envVarPrefix)
		switch c.macros++; {
		case c.macros > maxWords:
			c.fault(line, "there are more than %d macros", maxWords)
			return
		case listMacros[macro] != nil:
			c.fault(line, "%s stands for several arguments, so it must be an item of command by itself", macro)
		case isVariable && !variableName().MatchString(variable):
			c.fault(line, "in ${envvar:%.40s}, what follows the colon %s", variable, variableRule)
		case isVariable || isParameter || slices.Contains([]string{macroEnv, macroInterpreter, macroProgram, macroJSON, macroJSONFile}, macro):
		case strict:
			c.fault(line, "${%.40s} is neither a macro nor a parameter; for a variable of your own shell, write ${envvar:NAME}", name)
		case variableName().MatchString(name):
			c.warnings.add(line, "${%.40s} is neither a macro nor a parameter, so the program is given it as it is", name)
		}
	}
}

func (c *commandChecker) holdsValue(word string) bool {
	return slices.ContainsFunc(macros(word), func(name string) bool {
		_, isParameter := c.parameters[name]
		return isParameter || strings.HasPrefix(name, envVarPrefix) || listMacros["${"+name+"}"] != nil || "${"+name+"}" == macroJSON
	})
}

func (c *commandChecker) interpolates(name string) bool {
	return slices.ContainsFunc(c.parameters[name].values, func(v value) bool { return strings.Contains(v.text, "${") })
}

// evaluator is a family of programs that run an argument as code.
type evaluator struct {
	name  func() *regexp.Regexp
	code  func() *regexp.Regexp // an option that holds code, or is followed by it; nil if the first operand is code
	value func() *regexp.Regexp // an option that is followed by something else
	all   bool                  // it reads options past its operands or, without code, joins them all into code
}

var evaluators = []evaluator{
	{name: pattern(`^(r?ba|da|a|z|k|mk|pdk|c|tc|fi|ya|hu|po|x?on)?sh[\d.]*$|^\$\{envvar:\w*SHELL\}$`),
		code: pattern(`^[-+][a-zA-Z]*[cC]|^--(init-)?command`), value: pattern(`^[-+][a-zA-Z]*[oO]$|^--(rcfile|init-file)$`)},
	{name: pattern(`^(i?python|pypy)[\d.]*t?$|^\$\{interpreter\}$`), code: pattern(`^-[bBdEiIOPqsSuvx]*c`), value: pattern(`^-[a-zA-Z]*[WX]$|^--check`)},
	{name: pattern(`^(perl|ruby|node|nodejs|bun|lua|luajit|php|julia|R|Rscript|octave|octave-cli|osascript|gnuplot)[\d.]*$`),
		code: pattern(`^-[a-zA-Z]*[eE]|^-[pr]$|^--(eval|print)`), value: pattern(`^-[ItJ]$|^--(require|import|threads)$`)},
	{name: pattern(`^env$|^\$\{env\}$`), code: pattern(`^-[iv0]*S|^--s`), value: pattern(`^-[iv0]*[uCa]$|^--(unset|chdir)$`)},
	{name: pattern(`^(su|runuser|script|flock|sg|sbatch|nix-shell|matlab|pwsh|powershell)$`),
		code: pattern(`(?i)^-[a-z]*c$|^-(r|batch|command)$|^--(command|wrap|run)`), all: true},
	{name: pattern(`^([gmn]?awk|sed)$`), value: pattern(`^-[vFf]$`)},
	{name: pattern(`^(eval|ssh|watch|parallel|tmux)$`), all: true},
}

// codeWords lists the words of a command that some program in it would run as code.
func codeWords(words []string) (code []int) {
	own := false // the words so far have started a script, whose arguments mean what it says
	for i, word := range words {
		for _, e := range evaluators {
			if e.name().MatchString(path.Base(word)) && (e.code != nil || !own) {
				code = append(code, e.codeAfter(words, i)...)
			}
		}
		own = own || word == macroProgram || word == "-m" || path.Ext(word) == ".py"
	}
	return code
}

func (e evaluator) codeAfter(words []string, at int) (code []int) {
	awaited := e.code == nil // the next operand is code
	for i := at + 1; i < len(words); i++ {
		word := words[i]
		takesValue := e.value != nil && e.value().MatchString(word)
		switch {
		case e.code != nil && e.code().MatchString(word):
			code, awaited = append(code, i), true
			if takesValue {
				i++
			}
		case takesValue:
			i++
		case strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+"):
			if awaited {
				code = append(code, i)
			}
		case awaited:
			code, awaited = append(code, i), e.all && e.code == nil
		case !e.all:
			return code
		}
	}
	return code
}
