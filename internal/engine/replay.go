package engine

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"glados-agent/internal/experiment"
)

type replayFile struct {
	name    string
	mode    os.FileMode
	content []byte
}

// replayFiles are run.sh, which runs a trial again in the exported code, and the files that it names.
func replayFiles(m *experiment.Experiment, t experiment.Trial, access Access) ([]replayFile, error) {
	const argsFile = "parameters.json"
	configFile, s := "config."+string(m.Format), quoter{mark: rand.Text()}
	files := []replayFile{{configFile, 0o600, t.Config()}}
	config, py := s.raw(`"$trial"/`+configFile), s.raw(`"$PYTHON"`)
	command := experiment.Command{Args: []string{"./" + m.Executable, config}}
	switch name := interpreterName(m.Executable); {
	case m.Kind == experiment.SweepFile:
		var err error
		command, err = t.Command(experiment.Launch{
			Interpreter: py, Home: s.raw(`"$HOME"`), ConfigFile: config, ArgsFile: s.raw(`"$trial"/` + argsFile),
			EnvVar: func(name string) (string, bool) { return s.variable(name), true },
		})
		if err != nil {
			return nil, err
		}
		command.Env = slices.Concat(offlineVariables, command.Env)
		files = append(files, replayFile{argsFile, 0o600, t.JSON()})
	case name == python:
		command.Args = append([]string{py}, command.Args...)
	case name == java:
		command.Args = append([]string{java, "-jar"}, command.Args...)
	}
	for _, name := range slices.Sorted(maps.Keys(access.Secrets)) {
		command.Env = append(command.Env, name+"="+s.variable(name))
	}
	var text strings.Builder
	text.WriteString("#!/bin/sh\n# Runs this trial again in the exported code, with no sandbox.\nset -e\n")
	text.WriteString(`trial=$(cd "$(dirname "$0")" && pwd)` + "\n" + `cd "$trial/../../` + CodeFolder + "\"\n")
	if slices.ContainsFunc(command.Args, func(arg string) bool { return strings.Contains(arg, py) }) {
		fmt.Fprintf(&text, "[ -n \"$PYTHON\" ] || PYTHON=%s\n", shellQuote(cmp.Or(access.Python, python)))
	}
	for _, variable := range command.Env {
		fmt.Fprintf(&text, "export %s\n", s.word(variable))
	}
	text.WriteString("exec")
	for _, arg := range command.Args {
		text.WriteString(" " + s.word(arg))
	}
	return append(files, replayFile{"run.sh", 0o700, []byte(text.String() + "\n")}), nil
}

// quoter quotes words for sh. What stands between two marks is its own syntax, and the rest is outside text.
type quoter struct{ mark string }

func (s quoter) raw(syntax string) string { return s.mark + syntax + s.mark }

var shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// variable stands for a variable of whoever runs the script.
func (s quoter) variable(name string) string {
	if !shellName.MatchString(name) {
		return s.raw(`"$(printenv -- ` + shellQuote(name) + `)"`)
	}
	return s.raw(`"${` + name + `?set it first}"`)
}

func (s quoter) word(text string) string {
	parts := strings.Split(text, s.mark)
	for i := 0; i < len(parts); i += 2 {
		if parts[i] != "" || len(parts) == 1 {
			parts[i] = shellQuote(parts[i])
		}
	}
	return strings.Join(parts, "")
}

var plainWord = regexp.MustCompile(`^[\w./=:,+@%-]+$`)

func shellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
