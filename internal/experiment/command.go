package experiment

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// The macros that stand for one piece of text. listMacros has the others.
const (
	macroEnv         = "${env}"
	macroInterpreter = "${interpreter}"
	macroProgram     = "${program}"
	macroJSON        = "${args_json}"
	macroJSONFile    = "${args_json_file}"
	envVarPrefix     = "envvar:"
)

// listMacros give the arguments that each parameter becomes.
var listMacros = map[string]func(name string, v value) []string{
	"${args}":                func(name string, v value) []string { return []string{"--" + name + "=" + v.text} },
	"${args_no_equals}":      func(name string, v value) []string { return []string{"--" + name, v.text} },
	"${args_no_hyphens}":     func(name string, v value) []string { return []string{name + "=" + v.hydra()} },
	"${args_append_hydra}":   func(name string, v value) []string { return []string{"+" + name + "=" + v.hydra()} },
	"${args_override_hydra}": func(name string, v value) []string { return []string{"++" + name + "=" + v.hydra()} },
	"${args_no_boolean_flags}": func(name string, v value) []string {
		switch {
		case v.kind != kindBool:
			return []string{"--" + name + "=" + v.text}
		case v.text == "True":
			return []string{"--" + name}
		}
		return nil
	},
}

var macroPattern = pattern(`\$\{([^${}]*)\}`)

// macros lists the NAME of each ${NAME} in text.
func macros(text string) (names []string) {
	for _, match := range macroPattern().FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// Launch is what only the machine that runs a trial knows.
type Launch struct {
	Interpreter string                           // for ${interpreter}, and for python or python3 as the command
	ArgsFile    string                           // where the trial finds Trial.JSON, for ${args_json_file}
	ConfigFile  string                           // where it finds Trial.Config, for WANDB_SWEEP_PARAM_PATH
	Home        string                           // replaces a ~ that starts a variable of Env; empty leaves it
	EnvVar      func(name string) (string, bool) // for ${envvar:NAME}; may be nil
}

// Command is how a trial starts, in its own folder and with no shell.
type Command struct {
	Args []string // the first may be a name to look up on PATH
	Env  []string // NAME=value, to add to the trial's variables
}

// Command gives the command of a sweep file's trial. Each value is put in once, and never read again for macros.
func (t Trial) Command(launch Launch) (Command, error) {
	l, ok := t.layout.(*sweepLayout)
	if !ok {
		return Command{}, fmt.Errorf("a %s has no command", Manifest)
	}
	f := &filler{Launch: launch, layout: l, row: t.row}
	var c Command
	words := commandOrDefault(l.command, l.program)
	start := commandStart(words)
	for i, word := range words {
		switch spell := listMacros[word]; {
		case i == 0 && start == 1: // env with nothing to set
		case i == 0 && word == macroEnv:
			c.Args = append(c.Args, envProgram)
		case i == start && (word == "python" || word == "python3"):
			c.Args = append(c.Args, launch.Interpreter)
		case i == start && word == macroProgram:
			c.Args = append(c.Args, "./"+l.program)
		case spell != nil:
			for j, p := range l.parameters {
				c.Args = append(c.Args, spell(p.name(), t.row[j])...)
			}
		default:
			c.Args = append(c.Args, f.fill(word))
		}
	}
	if launch.ConfigFile != "" {
		c.Env = append(c.Env, "WANDB_SWEEP_PARAM_PATH="+launch.ConfigFile)
	}
	for _, name := range sortedKeys(l.env) {
		home, text := "", l.env[name]
		if launch.Home != "" && (text == "~" || strings.HasPrefix(text, "~/")) {
			home, text = launch.Home, text[1:]
		}
		c.Env = append(c.Env, name+"="+home+f.fill(text))
	}
	return c, f.err
}

const envProgram = "/usr/bin/env"

// commandOrDefault supplies the command of Weights & Biases, but starts a program that is not Python by itself.
func commandOrDefault(command []string, program string) []string {
	switch {
	case command != nil:
		return command
	case program == "" || path.Ext(program) == ".py":
		return []string{macroInterpreter, macroProgram, "${args}"}
	}
	return []string{macroProgram, "${args}"}
}

// commandStart finds the word that names what runs, past env and the variables that it sets.
func commandStart(words []string) int {
	if len(words) < 2 || words[0] != macroEnv && path.Base(words[0]) != "env" || strings.HasPrefix(words[1], "-") {
		return 0
	}
	return 1 + slices.IndexFunc(words[1:], func(word string) bool { return !strings.Contains(word, "=") })
}

// NeedsProgram reports whether Executable must be a file of the bundle. A command need not use it, or may take it for a module.
func (m *Experiment) NeedsProgram() bool {
	words := commandOrDefault(m.command, m.Executable) // a manifest has none
	i := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, macroProgram) })
	return i == 0 || i > 0 && words[i-1] != "-m"
}

// RunsProgram reports whether a sweep file's command starts Executable itself, and not through an interpreter.
func (m *Experiment) RunsProgram() bool {
	words := commandOrDefault(m.command, m.Executable)
	return m.Kind == SweepFile && slices.Contains([]string{macroProgram, m.Executable}, path.Clean(words[commandStart(words)]))
}

// filler replaces the macros in one piece of text.
type filler struct {
	Launch
	layout *sweepLayout
	row    []value
	err    error
}

func (f *filler) fill(text string) string {
	return macroPattern().ReplaceAllStringFunc(text, func(macro string) string {
		name := macro[2 : len(macro)-1]
		switch macro {
		case macroInterpreter:
			return f.Interpreter
		case macroProgram:
			return f.layout.program
		case macroJSON:
			return string(f.layout.json(f.row))
		case macroJSONFile:
			return f.ArgsFile
		}
		if variable, ok := strings.CutPrefix(name, envVarPrefix); ok {
			return f.envVar(variable)
		}
		if i := indexOfParameter(f.layout.parameters, name); i >= 0 {
			return f.row[i].text
		}
		if macro == macroEnv {
			return envProgram
		}
		return macro // the program's own, such as Hydra's ${now:%H}
	})
}

func (f *filler) envVar(name string) string {
	if f.EnvVar != nil {
		if text, ok := f.EnvVar(name); ok {
			return text
		}
	}
	f.err = fmt.Errorf("${envvar:%s} has no value; set %[1]s and stage the experiment again", name)
	return ""
}

func indexOfParameter(params []parameter, name string) int {
	return slices.IndexFunc(params, func(p parameter) bool { return p.name() == name })
}
