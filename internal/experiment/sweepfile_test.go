package experiment

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const fullSweep = `program: ./train.py
description: A small network
project: ignored
method: bayes
metric: {name: val/loss, goal: maximize, target: 0.9}
early_terminate: {type: hyperband, max_iter: 27, s: 2}
parameters:
  lr: {distribution: log_uniform_values, min: 1e-5, max: 1e-1}
  layers: {min: 1, max: 4}
  optimizer:
    parameters:
      name: {values: [adam, sgd, "1e3"], probabilities: [0.5, 0.25, 0.25]}
      decay: {value: 1e-5}
  token: {value: hunter22}
glados:
  python: ~/env/bin/python
  env: {CACHE: ~/cache, RATE: "${lr}", WHO: "${envvar:WHO}"}
  secrets: [HF_TOKEN]
  data: ../datasets
  network: true
  results: runs/*/metrics.json
  patterns: {accuracy: '\((\d+)%\)'}
  keep: [best.pt]
  timeout: 60
  cpus: 2
  gpus: 0
  memory: 8GiB
`

// reread checks that Marshal loses nothing.
func reread(t *testing.T, m *Experiment) *Experiment {
	t.Helper()
	again := mustParse(t, string(m.Marshal()))
	if !bytes.Equal(again.Marshal(), m.Marshal()) || !reflect.DeepEqual(again.Offers(), m.Offers()) || again.Count() != m.Count() ||
		!bytes.Equal(again.Trial(0).Config(), m.Trial(0).Config()) {
		t.Errorf("Marshal gave\n%s\nand then\n%s", m.Marshal(), again.Marshal())
	}
	return again
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

var testLaunch = Launch{Interpreter: "/py", ArgsFile: "/a.json", ConfigFile: "/c.yaml", Home: "/home",
	EnvVar: func(name string) (string, bool) { return "${lr} " + name, name == "WHO" }}

func TestSweepFile(t *testing.T) {
	m := reread(t, mustParse(t, fullSweep))
	same(t, "kind", m.Kind, SweepFile)
	same(t, "search", m.Search, Search{Bayes, 50, "val/loss", Maximize, new(0.9), &EarlyStop{3, 3}, ""})
	same(t, "pattern", m.Patterns["accuracy"].String(), `\((\d+)%\)`)
	same(t, "settings", m.Settings, Settings{
		Python: "~/env/bin/python", Env: m.Env, Secrets: []string{"HF_TOKEN"}, Data: []string{"../datasets"}, Network: true,
		Results: []string{"runs/*/metrics.json"}, Patterns: m.Patterns, Keep: []string{"best.pt"}, CPUs: 2, Memory: 8 << 30,
	})
	same(t, "columns", m.Columns(), []string{"lr", "layers", "optimizer.name"})
	same(t, "variables", m.EnvVars(), []string{"WHO"})
	same(t, "offers", m.Offers(), []Offer{
		{Name: "lr", Type: "float", Min: "1e-05", Max: "0.1", Scale: Log}, {Name: "layers", Type: "integer", Min: "1", Max: "4", Step: "1"},
		{Name: "optimizer.name", Type: "stringlist", Values: []string{"adam", "sgd", "1e3"}},
	})
	trial := m.Trial(0)
	same(t, "JSON", string(trial.JSON()), `{"lr": 0.001, "layers": 1, "optimizer": {"name": "adam", "decay": 1e-05}, "token": "hunter22"}`)
	same(t, "config", string(trial.Config()), "wandb_version: 1\nlr:\n  value: 0.001\nlayers:\n  value: 1\n"+
		"optimizer:\n  value:\n    name: adam\n    decay: 1.0e-05\ntoken:\n  value: hunter22\n")
	c, err := trial.Command(testLaunch)
	same(t, "error", err, nil)
	same(t, "command", c, Command{
		[]string{"/py", "train.py", "--lr=0.001", "--layers=1", "--optimizer.name=adam", "--optimizer.decay=1e-05", "--token=hunter22"},
		[]string{"WANDB_SWEEP_PARAM_PATH=/c.yaml", "CACHE=/home/cache", "RATE=0.001", "WHO=${lr} WHO"},
	})
	if _, err := trial.Command(Launch{}); err == nil || m.CheckGLADOS() == nil {
		t.Error("a variable without a value, or a GLADOS server, was accepted")
	}
}

func TestSweepFileGrid(t *testing.T) {
	const text = "program: a.py\nmethod: grid\nparameters:\n  z: {values: [1.0, 1e3, !!float 2, yes, '010', ~, [1, a], .inf]}\n" +
		"  a: {distribution: q_uniform, min: 0.05, max: 0.3, q: 0.1}\n"
	m := reread(t, mustParse(t, text))
	var first, second []string
	for i := range m.Count() {
		cells := m.Trial(i).Cells()
		first, second = append(first, cells[0]), append(second, cells[1])
	}
	same(t, "first", slices.Compact(first), []string{"1.0", "1000.0", "2.0", "True", "010", "None", "[1, 'a']", "inf"})
	same(t, "second", second[:4], []string{"0.1", "0.2", "0.3", "0.1"})
	same(t, "capped", reread(t, mustParse(t, text+"run_cap: 5\n")).Count(), 5)
}

func commandFile(command string) string {
	return "program: a.py\nmethod: grid\nparameters: {s: {value: 'a, ${b}'}, t: {value: true}, f: {value: false}, env: {value: pong}}\ncommand:\n- " +
		strings.ReplaceAll(command, "|", "\n- ") + "\n"
}

func TestCommand(t *testing.T) {
	for command, want := range map[string]string{
		"${env}|${interpreter}|${program}|${args}":    "/py|a.py|--s=a, ${b}|--t=True|--f=False|--env=pong",
		"python3|-m|a|${args_no_equals}":              "/py|-m|a|--s|a, ${b}|--t|True|--f|False|--env|pong",
		"${program}|${args_no_boolean_flags}":         "./a.py|--s=a, ${b}|--t|--env=pong",
		"x|${args_no_hyphens}":                        `x|s='a, \${b}'|t=True|f=False|env=pong`,
		"x|${args_append_hydra}|dir=${now:%H}":        `x|+s='a, \${b}'|+t=True|+f=False|+env=pong|dir=${now:%H}`,
		"x|${args_override_hydra}":                    `x|++s='a, \${b}'|++t=True|++f=False|++env=pong`,
		"x|${args_json}|--file=${args_json_file}":     `x|{"s": "a, ${b}", "t": true, "f": false, "env": "pong"}|--file=/a.json`,
		"${env}|A=${s}|python|python|${env}|0.10":     "/usr/bin/env|A=a, ${b}|/py|python|pong|0.10",
		`sh|-c|'${interpreter} a.py "$1"'|sh|${s}`:    `sh|-c|/py a.py "$1"|sh|a, ${b}`,
		"python|a.py|-c|${t}|eval|${f}|${envvar:WHO}": "/py|a.py|-c|True|eval|False|${lr} WHO",
		"bash|run.sh|-c|${t}":                         "bash|run.sh|-c|True",
	} {
		c, err := reread(t, mustParse(t, commandFile(command))).Trial(0).Command(testLaunch)
		if got := strings.Join(c.Args, "|"); got != want || err != nil {
			t.Errorf("%s: got %s, %v", command, got, err)
		}
	}
}

func TestValueInCodeIsRefused(t *testing.T) {
	for _, command := range []string{
		"sh|-c|run ${t}", "/bin/bash|-lc|run ${t}", "${env}|zsh|-o|pipefail|-c|--|run ${t}", "bash|-c|-x|${args}", "bash|-co|pipefail|${t}",
		"nice|conda|run|dash|-ec|${args_json}", "${interpreter}|-u|-W|ignore|-c|print(${t})", "python3.11|-cprint(${t})", "env|-S|run ${t}",
		"${env}|--split-string=run ${t}", "perl|-e|1;|-e|${t}", "Rscript|-e|f(${t})", "node|--eval=${t}", "awk|BEGIN{${t}}", "ssh|host|run|${args}",
		"flock|file|-c|run ${t}", "sbatch|--wrap=run ${t}", "sh|-c|cd ${envvar:WHO}", "busybox|sh|-c|${t}",
	} {
		if _, err := Parse([]byte(commandFile(command))); err == nil || !strings.Contains(err.Error(), "runs as code") {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func TestSweepFileFaults(t *testing.T) {
	lines := []struct{ text, fault string }{
		{"program: ../train.py", "stays inside"},
		{"method: grid", ""},
		{"metric: {name: loss, goal: lowest}", "minimize or maximize"},
		{"early_terminate: {type: hyperband, max_iter: 9}", "s is missing"},
		{"run_cap: 0", "must be from 1"},
		{"parameters:", ""},
		{"  a: 3", "{value: 1}"},
		{"  b: {min: 0.1, max: 1}", "continuous"},
		{"  c: {distribution: log_uniform_values, min: 0, max: 1}", "greater than 0"},
		{"  d: {distribution: loguniform, min: 1, max: 2}", "log_uniform_values"},
		{"  e: {min: 3}", "max is missing"},
		{"  f: {values: []}", "empty"},
		{"  g: {value: 1, values: [1]}", "cannot go with"},
		{"  h: {values: [1, 2], probabilities: [1, 1]}", "add up to 1"},
		{"  i: {distribution: q_uniform, min: 1, max: 3, q: 8}", "no multiple"},
		{"  j: {distribution: log_uniform, min: 1, max: 1000}", "too large"},
		{"  loss: {value: '${oc.env:HOME}'}", "metric's name"},
		{`  k: {value: "\0"}`, "NUL"},
		{"command:", ""},
		{"- python train.py", "its own item"},
		{"- ${arg}", "neither a macro"},
		{"- --all=${args}", "by itself"},
		{"- x=${loss}", "Hydra would expand"},
		{"glados:", ""},
		{"  results: /etc/*.json", "stays inside"},
		{"  keep: [a/../../b]", "stays inside"},
		{"  env: {A: '${HOME}'}", "${envvar:NAME}"},
		{"  secrets: [a-b]", "variable's name"},
		{"  patterns: {a: 'x'}", "needs a group"},
		{"  memory: 8", "8GiB"},
		{"  netwerk: true", "did you mean network"},
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.text + "\n")
	}
	_, faults := parse([]byte(text.String()))
	for i, line := range lines {
		if found := slices.ContainsFunc(faults, func(f Fault) bool { return f.Line == i+1 && strings.Contains(f.Message, line.fault) }); found != (line.fault != "") {
			t.Errorf("%s: want %q on line %d of\n%v", line.text, line.fault, i+1, faults)
		}
	}
}

func TestDistributions(t *testing.T) {
	for spec, want := range map[string]string{ // at 0, 0.25, 0.5 and 1
		"min: 1, max: 4":   "1 2 3 4",
		"min: 0, max: 1.0": "0.0 0.25 0.5 1.0",
		"distribution: q_uniform, min: 1, max: 64, q: 16":            "16 16 32 64",
		"distribution: q_uniform, min: -0.3, max: 0.9, q: 0.1":       "-0.3 0.0 0.3 0.9",
		"distribution: log_uniform, min: -2, max: 2":                 "0.135335 0.36788 1.0 7.38906",
		"distribution: inv_log_uniform, min: 0, max: 4":              "0.0183156 0.049787 0.135335 1.0",
		"distribution: log_uniform_values, min: 1e-5, max: 0.1":      "1e-05 0.0001 0.001 0.1",
		"distribution: inv_log_uniform_values, min: 1, max: 16":      "1.0 2.0 4.0 16.0",
		"distribution: q_log_uniform_values, min: 8, max: 128, q: 8": "8 16 32 128",
		"distribution: q_log_uniform, min: 0, max: 4":                "1 3 7 54",
		"distribution: normal":                                       "-4.0 -0.67444 0.0 4.0",
		"distribution: q_normal, mu: 100, sigma: 10, q: 5":           "60 95 100 140",
		"distribution: log_normal, sigma: 0.5":                       "0.135335283 0.71375 1.0 7.3890561",
		"distribution: q_log_normal, mu: 3":                          "1 10 20 1096",
		"distribution: beta, a: 2, b: 1":                             "0.0 0.5 0.70711 1.0",
		"distribution: q_beta, a: 2, b: 1, q: 0.25":                  "0.0 0.5 0.75 1.0",
	} {
		d := reread(t, mustParse(t, "program: a.py\nmethod: random\nparameters: {x: {"+spec+"}}")).parameters[0].dist
		same(t, spec, fmt.Sprint(d.Text(d.Quantile(0)), " ", d.Text(d.Quantile(0.25)), " ", d.Text(d.Quantile(0.5)), " ", d.Text(d.Quantile(1))), want)
		for i, last := 0.0, math.Inf(-1); i <= 100; i++ {
			x := d.Quantile(i / 100)
			if back := d.Quantile(d.CDF(x)); x < last || math.Abs(back-x) > 1e-9*(1+math.Abs(x)) {
				t.Errorf("%s: %v follows %v, and comes back as %v", spec, x, last, back)
			}
			last = x
		}
	}
}

func TestApplyToSweepFile(t *testing.T) {
	m := mustParse(t, fullSweep)
	declared := m.Marshal()
	for overrides, want := range map[string]string{
		`{"name": "lr", "min": "0.0001", "max": "0.01"}`:                "0.001 1 adam false",
		`{"name": "lr", "max": "10"}`:                                   "0.01 1 adam true",
		`{"name": "lr", "values": ["0.10", "1e-3"]}`:                    "0.10 1 adam false",
		`{"name": "lr", "values": ["1"]}`:                               "1 1 adam true",
		`{"name": "lr", "min": "0.02", "step": "0.02"}`:                 "0.02 1 adam false",
		`{"name": "layers", "min": "0"}`:                                "0.001 0 adam true",
		`{"name": "optimizer.name", "values": ["1e3", "sgd"]}`:          "0.001 1 1e3 false",
		`{"name": "optimizer.name", "values": ["lion"]}`:                "among its declared",
		`{"name": "optimizer.name", "min": "1"}`:                        "not a range",
		`{"name": "token", "values": ["hunter22"]}`:                     "not among",
		`{"name": "lr", "values": ["${oc.env:HOME}"]}`:                  "finite number",
		`{"name": "lr", "min": "0"}`:                                    "greater than 0",
		`{"name": "lr", "step": "1e-9"}`:                                "more than 1000",
		`{"name": "layers", "values": ["1.5"]}`:                         "whole number",
		`{"name": "layers", "max": "99999999999999999999999999999999"}`: "too large",
	} {
		out, beyond, err := apply(t, m, overrides)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(strings.Join(reread(t, out).Trial(0).Cells(), " "), " ", beyond)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", overrides, got, want)
		}
	}
	same(t, "the declared sweep", string(m.Marshal()), string(declared))
}
