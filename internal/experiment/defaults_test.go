package experiment

import (
	"strings"
	"testing"
)

var thinned = withParams("name: flag, type: bool, default: true", ranged("n", "integer", "1", "4", "1", "2"), ranged("m", "integer", "5", "7", "1", "5"))

func TestEveryListedValueRuns(t *testing.T) {
	for overrides, want := range map[string]string{
		`{"name":"flag","values":["False"]},{"name":"n","values":["1","2","4"]}`:                  "False 1 5|False 2 5|False 4 5",
		`{"name":"flag","values":["false"]},{"name":"n","values":["1","2"],"default":"1"}`:        "False 1 5|False 2 5",
		`{"name":"flag","values":["FALSE"]},{"name":"n","values":["3","4"]}`:                      "False 3 5|False 4 5",
		`{"name":"m","min":"7"},{"name":"n","min":"3"},{"name":"flag","values":["true","false"]}`: "True 3 7|True 4 7|False 3 7|False 4 7",
		// Where all of them ran already, the defaults still thin the sweep.
		`{"name":"flag","values":["False"]}`:                                "False 2 5",
		`{"name":"flag","default":"false"},{"name":"n","values":["1","2"]}`: "True 2 5|False 1 5|False 2 5|False 2 6|False 2 7",
	} {
		out, _, err := apply(t, mustParse(t, thinned), overrides)
		if err != nil {
			t.Fatal(overrides, err)
		}
		sent := mustParse(t, string(out.Marshal()))
		var trials []string
		for i := range sent.Count() {
			trials = append(trials, strings.Join(sent.Trial(i).Values(), " "))
		}
		equal(t, strings.Join(trials, "|"), want)
	}
}

func TestARealDefaultIsSentWithUseDefault(t *testing.T) {
	m := mustParse(t, withParams("name: flag, type: bool, default: false", ranged("n", "integer", "0", "4", "1", "0"), "name: s, type: string, default: a",
		"name: l, type: stringlist, default: a, values: [a, b]", ranged("free", "integer", "1", "2", "1", "-1"), ranged("given", "integer", "1", "2", "1", "-1")))
	out, _, err := apply(t, m, `{"name":"given","default":"2"}`)
	equal(t, err, nil)
	for _, p := range mustParse(t, string(out.Marshal())).params {
		equal(t, p.useDefault, p.name != "free")
	}
}
