package experiment

import (
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// SharedGPUs is the GPUs of trials that share whatever GPUs there are.
const SharedGPUs = -1

// Settings are a sweep file's keys under glados. Python, Secrets, Data and Network only ask:
// what a trial may reach is what the operator confirmed at staging.
type Settings struct {
	Python   string            // as written: a name on PATH, or a path that may start with ~
	Env      map[string]string // as written; Trial.Command fills it in
	Secrets  []string
	Data     []string // as written
	Network  bool
	Results  []string                  // patterns for path.Match, inside the trial's folder
	Patterns map[string]*regexp.Regexp // by metric; the first group is its value
	Keep     []string                  // like Results
	CPUs     int                       // of one trial; 0 if the file does not say
	GPUs     int                       // of one trial, or SharedGPUs
	Memory   int64                     // of one trial, in bytes; 0 if the file does not say
}

var settingKeys = []string{"python", "env", "secrets", "data", "network", "results", "patterns", "keep", "timeout", "cpus", "gpus", "memory", "tags"}

var variableName = pattern(`^[A-Za-z_]\w*$`)

const variableRule = "is not a variable's name: letters, digits and _, with no digit first"

func (m mapping) settings() Settings {
	s := Settings{
		Python: m.text("python"), Env: m.section("env").variables(), Secrets: m.words("secrets"), Data: m.words("data"), Network: m.flag("network"),
		Results: m.globs("results"), Patterns: m.section("patterns").patterns(), Keep: m.globs("keep"),
		CPUs: m.integer("cpus", 1, 0), GPUs: m.integer("gpus", 0, SharedGPUs), Memory: m.size("memory"),
	}
	for _, name := range s.Secrets {
		if !variableName().MatchString(name) {
			m.wrong("secrets", "holds an item that "+variableRule) // it may be the secret itself
		} else if _, set := s.Env[name]; set {
			m.wrong("secrets", "names "+name+", which env sets too; remove one")
		}
	}
	if strings.ContainsFunc(s.Python+strings.Join(s.Data, ""), unicode.IsControl) {
		m.fault(m.line, "%spython and data must each be one line of text", m.subject)
	}
	// A mistyped key of our own would quietly change what runs.
	for key, guess := range m.unknown(settingKeys) {
		m.fault(m.lineOf(key), "%sunknown key %.40q%s", m.subject, key, guess)
	}
	return s
}

// words reads a list of text. One item needs no brackets.
func (m mapping) words(key string) (words []string) {
	n := m.get(key)
	if n == nil {
		return nil
	}
	nodes := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		nodes = n.Content
	}
	for _, item := range nodes {
		if item.Kind != yaml.ScalarNode || isNull(item) && item.Value != "~" || item.Value == "" {
			m.fault(item.Line, "%sthe items of %s must be text", m.subject, key)
			continue
		}
		words = append(words, item.Value)
	}
	return words
}

func (m mapping) globs(key string) []string {
	globs := m.words(key)
	for i, glob := range globs {
		globs[i] = m.localPath(key, glob)
		if _, err := path.Match(glob, ""); err != nil {
			m.wrong(key, fmt.Sprintf("holds %.60q, whose [ is not closed", glob))
		}
	}
	return globs
}

func (m mapping) variables() map[string]string {
	env := map[string]string{}
	for _, name := range m.keys() {
		if env[name] = m.text(name); !variableName().MatchString(name) {
			m.fault(m.lineOf(name), "%s%.40q %s", m.subject, name, variableRule)
		}
	}
	return env
}

func (m mapping) patterns() map[string]*regexp.Regexp {
	patterns := map[string]*regexp.Regexp{}
	for _, name := range m.keys() {
		switch re, err := regexp.Compile(m.text(name)); {
		case !validName(name):
			m.fault(m.lineOf(name), "%sa name must be one line of text, and not empty", m.subject)
		case err != nil:
			m.wrong(name, fmt.Sprintf("is not a regular expression in RE2's syntax: %.200v", err))
		case re.NumSubexp() == 0:
			m.wrong(name, `needs a group around the value, such as (\d+)`)
		default:
			patterns[name] = re
		}
	}
	return patterns
}

// size reads an optional amount of memory. Less than 1 MiB means that the unit was forgotten.
func (m mapping) size(key string) int64 {
	if m.get(key) == nil {
		return 0
	}
	n, err := humanize.ParseBytes(m.text(key))
	if err != nil || n < 1<<20 || n > math.MaxInt64/2 {
		m.wrong(key, "must be a size of 1MiB or more, such as 8GiB")
		return 0
	}
	return int64(n)
}

// EnvVars lists the X of each ${envvar:X} in the command and in Env, sorted.
func (m *Experiment) EnvVars() (names []string) {
	texts := slices.Clone(m.command)
	for _, text := range m.Env {
		texts = append(texts, text)
	}
	for _, text := range texts {
		for _, macro := range macros(text) {
			if name, ok := strings.CutPrefix(macro, envVarPrefix); ok {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
