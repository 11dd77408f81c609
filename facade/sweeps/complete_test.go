package sweeps

import (
	"io"
	"strings"
	"testing"

	"glados-agent/internal/experiment"
)

func TestCompletingAServersResults(t *testing.T) {
	const whole = "Experiment Run,a,b,k,x\n0,7,8,\"p,q\",1\n1, 9,10,\"p,q\",2\n"
	for name, c := range map[string]struct{ format, given, want, note string }{
		"whole":                  {"ini", whole, "", ""},
		"whole, with YAML":       {"yaml", whole, "", ""},
		"a row cut short":        {"ini", "Experiment Run,a,b,k,x\n0,7,8,\"p,q\",1\n1,9,10\n", strings.Replace(whole, " 9", "9", 1), "1 run (1)"},
		"no columns":             {"yaml", "Experiment Run,a,b\r\n0,7,8\r\n1, 9,10\r\n", strings.Replace(whole, " 9", `" 9"`, 1), "(k, x)"},
		"results of their names": {"yaml", "Experiment Run,k,x\n1,5,6\n", "Experiment Run,k,x,k,x\n1,5,6,\"p,q\",2\n", "(k, x)"},
		"a ragged row stays so":  {"yaml", "Experiment Run,a,b\n1,5\n", "Experiment Run,a,b,k,x\n1,5,\"p,q\",2\n", "(k, x)"},
		"a row without results":  {"ini", "Experiment Run,a,b,k,x\n1,\"p,q\",2\n", "", ""},
		"another sweep's values": {"ini", "Experiment Run,a,b,k,x\n0,7,8,\"p,q\",2\n1,9,10\n", "", ""},
		"another sweep's runs":   {"yaml", "Experiment Run,a\n0,7\n2,8\n", "", ""},
		"another table":          {"yaml", "a,b\n0,7\n", "", ""},
		"no table":               {"yaml", "Experiment Run,a\n0,\"7\n", "", ""},
		"empty":                  {"yaml", "", "", ""},
	} {
		m, err := experiment.Parse([]byte("trialResult: out.csv\nconfigFileFormat: " + c.format + `
hyperparameters:
  - {name: x, type: integer, min: 1, max: 2, step: 1, default: -1, useDefault: false}
  - {name: k, type: string, default: "p,q", useDefault: false}`))
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		note, write := completeResults(m, io.NewSectionReader(strings.NewReader(c.given), 0, int64(len(c.given))))
		if write != nil {
			err = write(&got)
		}
		if err != nil || got.String() != c.want || !strings.HasSuffix(note, c.note) || (note == "") != (write == nil) {
			t.Errorf("%s: got %q, noted as %q, and %v", name, got.String(), note, err)
		}
	}
}
