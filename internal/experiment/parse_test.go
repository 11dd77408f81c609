package experiment

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

// withParams is a manifest with these parameters, each a flow mapping's inside less useDefault, on lines 3 and up.
func withParams(params ...string) string {
	text := "trialResult: r.csv\nhyperparameters:"
	for _, p := range params {
		text += "\n- {useDefault: false, " + p + "}"
	}
	if len(params) == 0 {
		text += " []"
	}
	return text + "\n"
}

func ranged(name, typ, low, high, step, fallback string) string {
	return fmt.Sprintf("name: %s, type: %s, min: %s, max: %s, step: %s, default: %s", name, typ, low, high, step, fallback)
}

var x12 = ranged("x", "integer", "1", "2", "1", "-1")

func group(name, values string) string {
	return "name: " + name + ", type: paramgroup, default: -1, values: " + values
}

func TestEveryFaultHasItsLine(t *testing.T) {
	_, err := Parse([]byte(withParams(ranged("x", "float", "hi", "2", "0", "-1"), "name: b, type: truthy") + "timeout: -1\nscatter: true\nscatterIndVar: x\nname:\n"))
	faults, _ := errors.AsType[Faults](err)
	equal(t, faults.Error(), `line 1: scatterDepVar must name a column, since scatter is true
line 3: parameter "x": min must be a finite number, written like 0.5 or 1e-3, not "hi"
line 3: parameter "x": step must be greater than 0
line 4: parameter "b": type must be integer, float, bool, string, stringlist or paramgroup
line 5: timeout must be from 1 to 2147483647
line 8: name must not be empty`)
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	empty := withParams()
	for _, c := range []struct{ text, want string }{
		{"", "is empty"},
		{"- a", "key: value"},
		{"a: 1\nb: [\n", "not valid YAML"},
		{"a: 1\nb:\u00a02\nc: 3", "line 2: there is a no-break space"},
		{"```yaml\na: 1\n```", "line 1: remove the"},
		{"name: caf\xe9\n", "UTF-8"},
		{empty + "---\nname: b", "line 4: a second YAML document"},
		{empty + "trialResult: b", "line 3: \"trialResult\" is already set on line 1"},
		{empty + "#" + strings.Repeat("x", MaxSize), "larger than 1 MiB"},
		{empty + bomb, "aliases make"},
		{empty + "a: &a [*a]", "levels deep"},
		{empty + "a: " + strings.Repeat("[", 50) + strings.Repeat("]", 50), "levels deep"},
		{empty + "name: !!binary /w==", "tag !!binary"},
		{"trialResult: r.csv", "hyperparameters is missing"},
		{"hyperparameters: []", "trialResult must name"},
		{"hyperparameters: []\ntrialResult: ../r.csv", "relative path"},
		{empty + "trialExtraFile: /etc/passwd", "relative path"},
		{empty + "trialExtraFile: .", "relative path"},
		{empty + `experimentExecutable: "a/../../b"`, "relative path"},
		{empty + `experimentExecutable: "a\nb"`, "relative path"},
		{empty + "trialResultLineNumber: -2", "from -1"},
		{empty + "configFileFormat: json", "ini or yaml"},
		{empty + "tags: demo", "must be a list"},
		{withParams(ranged("f", "float", "0", ".inf", "1", "-1")), "finite"},
		{withParams(ranged("f", "float", "0", `"0x10"`, "1", "-1")), "finite"},
		{withParams(ranged("f", "float", "1e16", "1.0000000000001e16", "0.5", "-1")), "too small"},
		{withParams(ranged("x", "integer", "0", `"1`+strings.Repeat("0", 30)+`"`, "1", "-1")), "1e+30 values"},
		{withParams(ranged(`"a=b"`, "integer", "1", "2", "1", "-1")), "cannot be a name"},
		{withParams(ranged(`"a\nb"`, "integer", "1", "2", "1", "-1")), "one line"},
		{withParams(`name: s, type: string, default: "a\rb = 1"`), "carriage return"},
		{withParams("name: s, type: stringlist, default: -1, values: [a, null]"), "only text"},
		{withParams(group("g", "{a: [1], b: [2]}"), group("h", "{b: [1]}")), "also in another group"},
		{withParams(x12) + `dumbTextArea: "n{x} = 1"`, "in a name"},
		{withParams(x12) + "configFileFormat: yaml\n" + `dumbTextArea: "n{x}: 1"`, "in a name"},
		{empty + `dumbTextArea: "[a]\n[a]"`, "appears twice"},
		{withParams("name: s, type: string, default: "+strings.Repeat("x", 5000)) + "dumbTextArea: a = " + strings.Repeat("{s}", 1000), "larger than 4 MiB"},
	} {
		if _, err := Parse([]byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.120q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestDefaultsAndUnknownKeys(t *testing.T) {
	m := mustParse(t, withParams(x12+", stepp: 2")+"keepLogs: true\nsharedUsers: [eve]\ntime_out: 5\nscatterIndVar: x\n")
	equal(t, Faults(m.Warnings).Error(), `line 3: parameter "x": unknown key "stepp" is ignored; did you mean step?
line 5: unknown key "sharedUsers" is ignored
line 6: unknown key "time_out" is ignored; did you mean timeout?
line 7: scatterIndVar is ignored, since scatter is false`)
	equal(t, m.Timeout, 5*time.Hour)
	equal(t, string(m.Marshal()), `name: "Untitled"
description: ""
tags: []
hyperparameters:
- name: "x"
  type: "integer"
  min: 1
  max: 2
  step: 1
  default: -1
  useDefault: false
trialResult: "r.csv"
trialResultLineNumber: -1
trialExtraFile: ""
scatter: false
scatterIndVar: ""
scatterDepVar: ""
dumbTextArea: ""
timeout: 18000
sendEmail: false
workers: 1
experimentExecutable: ""
configFileFormat: "ini"
`)
}

func TestResultLine(t *testing.T) {
	for written, want := range map[string]int{"0": 1, `"0"`: 0, "2": 2, `"2"`: 2, "-1": -1, "": -1} {
		m := mustParse(t, withParams()+"trialResultLineNumber: "+written)
		equal(t, m.ResultLine, want)
		equal(t, mustParse(t, string(m.Marshal())).ResultLine, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := withParams(x12) + "timeout: 9\ndumbTextArea: |\n  a = 1\n"
	for _, saved := range []string{
		"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "---\n" + clean + "---\n", "\n\n" + clean,
		strings.NewReplacer("max: 2", `max: "2"`, "9", "'9'").Replace(clean),
	} {
		m := mustParse(t, saved)
		equal(t, fmt.Sprintf("%d %s %s", m.Count(), m.Timeout, m.Trial(1).Config()), "2 9s [DEFAULT]\na = 1\n\nx = 2\n")
	}
}

func TestUnrecordedSweeps(t *testing.T) {
	for _, c := range []struct{ text, trials, stock string }{
		{withParams("name: s, type: stringlist, default: -1, values: [010, 0x1F, 1_000, 0.10, 1e3, yes, 2026-01-02, !!str 1.0]"),
			"s=10, s=31, s=1000, s=0.1, s=1000, s=yes, s=2026-01-02, s=1.0", ""},
		{withParams(group("g", `{a: [[64, 1.5], {b: "it's", a: null}]}`)), `a=[64, 1.5], a={'a': None, 'b': "it's"}`, ""},
		{withParams(group("g", "{a: [1]}"), group("h", "{a: [2]}")), "a=1, a=2", ""},
		{withParams(group("g", "{a: [1, 2]}"), x12), "x=1 a=1, x=1 a=2, x=2 a=1, x=2 a=2", ""},
		{withParams(group("g", "{seed: [3000000000]}")), "seed=3000000000", "large integer"},
		{withParams(ranged("x", "integer", "9007199254740993", "9007199254740993", "1", "-1")), "x=9007199254740993", "large integer"},
		{withParams(ranged("x", "integer", "3000000000", "3000000000", "1", "-1")), "x=3000000000", ""},
		{withParams(ranged("f", "float", "0", "2", "0.6666666666666666", "-1")), "f=0.0, f=0.6666666666666666, f=1.3333333333333333, f=2.0", ""},
		{withParams(`name: s, type: stringlist, default: -1, values: ["{x}"]`, x12) + `dumbTextArea: "a = {x}"`, "s={x} x=1, s={x} x=2", "placeholder"},
		{withParams(x12) + "configFileFormat: yaml\ndumbTextArea: 'x: 9'", "x=1, x=2", "may keep either"},
		{withParams(x12) + `dumbTextArea: "[a]\n[b]\nx = {x}"`, "x=1, x=2", "more sections"},
		{withParams(x12) + `dumbTextArea: "a = {x}%"`, "x=1, x=2", "read back"},
		{"base: &b {type: integer, min: 1, max: 2, step: 1, default: -1}\n" + withParams("name: x, <<: *b, min: 2"), "x=2", ""},
	} {
		m := mustParse(t, c.text)
		for _, m := range []*Experiment{m, mustParse(t, string(m.Marshal()))} {
			equal(t, showAll(m), c.trials)
			if err := m.CheckGLADOS(); (err == nil) != (c.stock == "") || !strings.Contains(fmt.Sprint(err), c.stock) {
				t.Errorf("%s: CheckGLADOS = %v, want %q", c.text, err, c.stock)
			}
		}
	}
}

func TestConfigsAndCells(t *testing.T) {
	for _, c := range []struct{ text, config, csv string }{
		{withParams(x12) + `dumbTextArea: "[wait]\nt = 2"`, "[DEFAULT]\n[wait]\nt = 2\n[DEFAULT]\nx = 1\n", `["t" "x"] ["2" "1"]`},
		{withParams(`name: s, type: string, default: "a\nb = 1"`), "[DEFAULT]\n\ns = a\n\tb = 1\n", `["s"] ["a\nb = 1"]`},
		{withParams(`name: s, type: string, default: "50%"`), "[DEFAULT]\n\ns = 50%\n", `["s"] ["50%"]`},
		{withParams(x12) + `dumbTextArea: "out: run%(X)s\nloop = %(loop)s"`, "[DEFAULT]\nout: run%(X)s\nloop = %(loop)s\nx = 1\n", `["loop" "out" "x"] ["%(loop)s" "run1" "1"]`},
		{withParams(group("g", `{Z: [[1, 2]], a: ["no"], b: [true], c: [null], d: ["a: b"], e: [1e-5], f: ["1e-5"], g: ["a\nb"]}`)) + "configFileFormat: yaml",
			"Z:\n- 1\n- 2\na: 'no'\nb: true\nc: null\nd: 'a: b'\ne: 1.0e-05\nf: 1e-5\ng: \"a\\nb\"\n",
			`["Z" "a" "b" "c" "d" "e" "f" "g"] ["[1, 2]" "no" "True" "None" "a: b" "1e-05" "1e-5" "a\nb"]`},
		{withParams() + `dumbTextArea: "a =\n  b\n"`, "[DEFAULT]\na =\n  b\n", `["a"] ["\nb"]`},
		{withParams() + "configFileFormat: yaml", "{}\n", "[] []"},
	} {
		m := mustParse(t, c.text)
		equal(t, string(m.Trial(0).Config()), c.config)
		equal(t, fmt.Sprintf("%q %q", m.Columns(), m.Trial(0).Cells()), c.csv)
	}
}

func TestHugeSweepsAreCountedAndIndexed(t *testing.T) {
	million := func(name, fallback string) string { return ranged(name, "integer", "1", "1000000", "1", fallback) }
	m := mustParse(t, withParams(million("a", "-1"), million("b", "-1")))
	equal(t, m.Count(), 1e12)
	equal(t, show(m, 1e12-2), "a=1000000 b=999999")
	equal(t, GLADOSAdvice(m.CheckGLADOS()), adviceSize)

	m = mustParse(t, withParams(million("a", "5"), million("b", "7")))
	equal(t, m.Count(), 1_999_999)
	equal(t, GLADOSAdvice(m.CheckGLADOS()), adviceSize)

	m = mustParse(t, withParams(million("a", "-1"), million("b", "-1"), million("c", "-1"), million("d", "2")))
	equal(t, m.Count(), math.MaxInt64)
	equal(t, show(m, 1e6+2), "a=1 b=1 c=2 d=3")
}

func TestSketch(t *testing.T) {
	s := Sketch{Name: "n", TrialResult: "r.csv", Parameters: "x = -1..3 by 4\n\nf=0.5 .. 1 by 0.5\nm = a, 1e-3\nb = bool\nk = 2.5\nd = ../a.csv"}
	m, err := s.Manifest()
	if err != nil {
		t.Fatal(err)
	}
	equal(t, m.Count(), 16)
	equal(t, show(m, 15), "x=3 f=1.0 m=1e-3 b=False k=2.5 d=../a.csv")
	for parameters, want := range map[string]string{
		"x": "needs values", "x = 0.1..0.5": "needs a step", "x = 5..1": "greater than max", "x = 1..": "whole number",
		"x = 1..5 step 2": "write a range", "x = 1\nx = 2": "twice",
	} {
		s.Parameters = parameters
		if _, err := s.Manifest(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", parameters, err, want)
		}
	}
}

func TestATimeoutThatEqualsTheDefaultIsStillTheFilesOwn(t *testing.T) {
	const sweep = "program: a.py\nmethod: grid\nparameters: {x: {value: 1}}\n"
	for text, own := range map[string]bool{
		withParams(): false, withParams() + "timeout: 18000": true, sweep: false, sweep + "glados: {timeout: 18000}": true,
	} {
		m, err := Read("file", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			m = mustParse(t, string(m.Marshal()))
			equal(t, m.HasOwnTimeout(), own)
		}
	}
}
