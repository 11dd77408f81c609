package experiment

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

var tunable = withParams(
	ranged("lr", "float", "0.00001", "0.10", "0.05", "-1"), ranged("n", "integer", "1", "3", "1", "2"),
	"name: opt, type: stringlist, default: -1, values: [adam, sgd]", "name: fast, type: bool, default: true",
	"name: SECRETs, type: string, default: SECRET1", ranged("SECRETk", "integer", "7", "7", "1", "-1"),
	ranged("SECRETa", "integer", "1", "2", "1", "-1"), group("SECRETg", "{SECRETa: [SECRET2]}"),
) + "dumbTextArea: 'path = SECRET3/{lr}'\n"

func apply(t *testing.T, m *Experiment, overrides string) (*Experiment, bool, error) {
	t.Helper()
	var parsed []Override
	if err := json.Unmarshal([]byte("["+overrides+"]"), &parsed); err != nil {
		t.Fatal(err)
	}
	return m.Apply(parsed)
}

func TestOffersHideConstantsAndGroups(t *testing.T) {
	got, _ := json.Marshal(mustParse(t, tunable).Offers())
	equal(t, string(got), `[{"name":"lr","type":"float","min":"0.00001","max":"0.10","step":"0.05"},`+
		`{"name":"n","type":"integer","min":"1","max":"3","step":"1","default":"2"},`+
		`{"name":"opt","type":"stringlist","values":["adam","sgd"]},`+
		`{"name":"fast","type":"bool","default":"True","values":["True","False"]}]`)
}

func TestApply(t *testing.T) {
	m := mustParse(t, tunable)
	before := string(m.Marshal()) + showAll(m)
	for _, c := range []struct {
		overrides, wire string
		count           int64
		beyond          bool
	}{
		{``, `max: 0.10`, 32, false},
		{`{"name":"lr","min":"0.10"}`, `min: "0.10"`, 16, false},
		{`{"name":"lr","step":"0.020"}`, `step: "0.020"`, 80, false},
		{`{"name":"lr","max":"0.11"}`, `max: "0.11"`, 48, true},
		{`{"name":"lr","min":"0"}`, `min: "0"`, 48, true},
		{`{"name":"lr","values":["1e-5","0.0010","1E-2"]}`, `values: ["1e-5", "0.0010", "1E-2"]`, 48, false},
		{`{"name":"lr","values":["1e-6"]}`, `type: "stringlist"`, 16, true},
		{`{"name":"lr","values":["1e-2","0.02"],"default":"0.01"}`, `default: "1e-2"`, 20, false},
		{`{"name":"n","default":"-1"}`, `default: "-1"`, 48, false},
		{`{"name":"n","default":"9"}`, `default: "9"`, 24, true},
		{`{"name":"opt","values":["sgd"]}`, `values: ["sgd"]`, 16, false},
		{`{"name":"fast","default":"False"}`, `default: false`, 32, false},
		{`{"name":"fast","values":["True","False"],"default":"-1"}`, `values: ["True", "False"]`, 48, false},
	} {
		out, beyond, err := apply(t, m, c.overrides)
		if err != nil {
			t.Fatal(c.overrides, err)
		}
		wire := string(out.Marshal())
		if !strings.Contains(wire, c.wire) || beyond != c.beyond || out.Count() != c.count {
			t.Errorf("%s: beyond %v, %d trials, and\n%s", c.overrides, beyond, out.Count(), wire)
		}
		equal(t, showAll(mustParse(t, wire)), showAll(out))
		equal(t, slices.Equal(out.Columns(), m.Columns()), true)
	}
	equal(t, string(m.Marshal())+showAll(m), before)
}

func TestApplyRefusesWithoutEchoing(t *testing.T) {
	m := mustParse(t, tunable)
	cases := []string{
		`{"name":"lr","min":"0.2"}`, `{"name":"lr","step":"0"}`, `{"name":"lr","step":"1e-30"}`, `{"name":"n","min":"1.0"}`,
		`{"name":"n"},{"name":"n"}`, `{"name":"n","values":[]}`, `{"name":"n","min":"1","values":["1"]}`, `{"name":"opt","min":"1"}`,
		`{"name":"fast","default":"-1"}`, `{"name":"n","default":"9"},{"name":"lr","default":"0.07"}`,
		`{"name":"n","values":["1"` + strings.Repeat(`,"1"`, MaxValues) + `]}`,
	}
	for _, text := range []string{`EVIL`, `1\nEVIL = 1`, `1\n`, ` 1`, `1%`, `{SECRETs}`, `../1`, `1_0`, `nan`, `0x1`, `1e-999`, ``, strings.Repeat("1", 65)} {
		for _, field := range []string{`"lr","max":"@"`, `"n","default":"@"`, `"lr","values":["@"]`, `"opt","values":["@"]`, `"opt","default":"@"`} {
			cases = append(cases, `{"name":`+strings.Replace(field, "@", text, 1)+`}`)
		}
	}
	for _, overrides := range cases {
		_, _, err := apply(t, m, overrides)
		if _, ok := errors.AsType[*OverrideError](err); !ok || strings.Contains(err.Error(), "EVIL") || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.80s: got %v", overrides, err)
		}
	}
	if _, _, err := apply(t, mustParse(t, withParams(x12)+"configFileFormat: yaml"), `{"name":"x","values":["1"]}`); err == nil {
		t.Error("numbers became strings in a YAML config")
	}
}

func TestHiddenNamesLookUnknown(t *testing.T) {
	m := mustParse(t, tunable)
	for _, fields := range []string{``, `,"min":"7"`, `,"values":[]`, `,"default":"SECRET1"`} {
		_, _, unknown := apply(t, m, `{"name":"nothing"`+fields+`}`)
		for _, name := range []string{"SECRETs", "SECRETk", "SECRETg", "SECRETa", "path", "timeout"} {
			_, _, err := apply(t, m, `{"name":"`+name+`"`+fields+`}`)
			if err == nil || err.Error() != unknown.Error() {
				t.Errorf("%s: got %v, want %v", name, err, unknown)
			}
		}
	}
}

func TestGLADOSAdvice(t *testing.T) {
	m := mustParse(t, tunable)
	equal(t, GLADOSAdvice(m.CheckGLADOS()), adviceFloat)
	listed, _, _ := apply(t, m, `{"name":"lr","values":["1e-5"]}`)
	equal(t, listed.CheckGLADOS(), nil)
	equal(t, GLADOSAdvice(mustParse(t, withParams(`name: s, type: string, default: "5%"`)).CheckGLADOS()), adviceOperator)
}
