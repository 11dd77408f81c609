package scaffold

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"glados-agent/internal/experiment"
)

// Plan is a sweep in the making.
type Plan struct {
	Program Program
	Usage   Usage
	Swept   []string          // names of options
	Given   map[string]string // a value for each required option that is not swept
	Metric  string
	Goal    experiment.Goal
}

// Conflict says why these options cannot be swept together, if they cannot.
func (u Usage) Conflict(swept []string) error {
	var aSwitch, placed, group string
	for _, o := range u.Options {
		switch {
		case !slices.Contains(swept, o.Name):
		case o.Style == Switch:
			aSwitch = o.Name
		case o.Style == Position || o.Style == Short || o.Style == Env:
			placed = o.Name
		case o.Style == Hydra && slices.ContainsFunc(swept, func(name string) bool { return strings.HasPrefix(name, strings.ReplaceAll(o.Name, "/", ".")+".") }):
			group = o.Name
		}
	}
	switch {
	case aSwitch != "" && placed != "":
		return fmt.Errorf("a sweep file cannot pass both the switch %s and %s, which has no --name; leave one out", aSwitch, placed)
	case group != "":
		return fmt.Errorf("each choice of %s has its own keys; sweep it or them", group)
	}
	return nil
}

// Guess proposes a value for a required option. It is false if there is no telling.
func (p Program) Guess(o Option) (string, bool) {
	switch r := o.role(); {
	case o.Default != nil:
		return *o.Default, true
	case len(o.Choices) > 0:
		return o.Choices[0], true
	case o.is("out", "output", "outdir", "save", "logdir", "log", "name") && o.Type != Int && o.Type != Float:
		return "out", true
	case r != nil && r.usual != "" && (o.Type == typeOf(r.usual) || o.Type == Float):
		return r.usual, true
	case o.Type == Int || o.Type == Float:
		return "1", true
	}
	entries, _ := os.ReadDir(p.Folder)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		stem := strings.ToLower(strings.TrimSuffix(e.Name(), filepath.Ext(e.Name())))
		return filepath.Ext(e.Name()) == ".py" || stem == "" || !o.is(stem) && (stem != "data" || !o.is("dataset", "input", "datadir"))
	})
	if len(entries) == 1 {
		return entries[0].Name(), true
	}
	return "", false
}

// File is the sweep file.
func (p Plan) File() []byte {
	f := p.file()
	f.metric, f.goal, f.method = p.Metric, p.Goal, experiment.Grid
	points := 1
	for _, o := range p.swept() {
		r, _ := o.Range()
		f.parameters = append(f.parameters, parameter{Option: o, Range: r})
		if points *= len(r.Values); points == 0 || points > experiment.DefaultTrials {
			points, f.method, f.runCap = 0, experiment.Bayes, experiment.DefaultTrials
		}
	}
	if f.method == experiment.Bayes && p.Metric == "" {
		f.method = experiment.Random
	}
	f.parameters = append(f.parameters, f.constants...)
	return f.marshal()
}

// FirstTrial is a sweep file of one trial, which passes each swept option its default.
func (p Plan) FirstTrial(seconds int) []byte {
	f := p.file()
	for _, o := range p.swept() {
		r, _ := o.Range()
		value, known := p.Program.Guess(o)
		if r.Values != nil && !slices.Contains(r.Values, value) {
			value = r.Values[len(r.Values)-1]
		} else if !known {
			value = r.Min
		}
		f.parameters = append(f.parameters, parameter{Option: o, value: &value})
	}
	f.parameters, f.timeout = append(f.parameters, f.constants...), seconds
	return f.marshal()
}

func (p Plan) swept() []Option {
	return slices.DeleteFunc(slices.Clone(p.Usage.Options), func(o Option) bool { return !slices.Contains(p.Swept, o.Name) })
}

// file has the command, the variables and the constants. It uses one macro for all parameters where that can pass them.
func (p Plan) file() file {
	f := file{program: p.Program}
	lastPosition := -1
	for i, o := range p.Usage.Options {
		if o.Style == Position && (o.Required || slices.Contains(p.Swept, o.Name)) {
			lastPosition = i
		}
	}
	var placed, named []string
	styles := map[Style]bool{} // of the parameters
	for i, o := range p.Usage.Options {
		text := "${" + o.Name + "}"
		if !slices.Contains(p.Swept, o.Name) {
			given, isGiven := p.Given[o.Name]
			if !isGiven && (o.Style != Position || i > lastPosition) {
				continue
			} else if !isGiven {
				given, _ = p.Program.Guess(o)
			}
			if o.Style == Position || o.Style == Short || o.Style == Env {
				placed = f.pass(o, given, placed)
				continue
			}
			f.constants = append(f.constants, parameter{Option: o, value: &given})
		}
		if styles[o.Style] = true; o.Style == Position {
			placed = f.pass(o, text, placed)
		} else {
			named = f.pass(o, text, named)
		}
	}
	switch {
	case styles[Position] || styles[Short] || styles[Env] || styles[Flag] && styles[Spaced]:
	case styles[Hydra]:
		named = []string{"${args_no_hyphens}"}
	case styles[Switch]:
		named = []string{"${args_no_boolean_flags}"}
	case styles[Spaced]:
		named = []string{"${args_no_equals}"}
	case styles[Flag]:
		named = []string{"${args}"}
	}
	arguments := slices.Concat(p.Usage.Words, named, placed)
	switch {
	case p.Program.Module != "":
		f.command = append([]string{"${interpreter}", "-m", "${program}"}, arguments...)
	case p.Program.Language == Shell && !slices.Equal(arguments, []string{"${args}"}):
		f.command = append([]string{"${program}"}, arguments...)
	case p.Program.Language == Python && (!slices.Equal(arguments, []string{"${args}"}) || filepath.Ext(p.Program.File) != ".py"):
		f.command = append([]string{"${interpreter}", "${program}"}, arguments...)
	}
	return f
}

// pass adds one option to the arguments, or to the variables.
func (f *file) pass(o Option, text string, arguments []string) []string {
	switch o.Style {
	case Flag:
		return append(arguments, "--"+o.Name+"="+text)
	case Spaced:
		return append(arguments, "--"+o.Name, text)
	case Short:
		return append(arguments, o.Flag, text)
	case Position:
		return append(arguments, text)
	case Hydra:
		return append(arguments, o.Name+"="+text)
	case Env:
		f.env = append(f.env, [2]string{o.Name, text})
	case Switch, Wandb:
	}
	return arguments
}
