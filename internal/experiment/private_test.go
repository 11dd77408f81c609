package experiment

import (
	"slices"
	"testing"
)

func TestPrivateColumns(t *testing.T) {
	const parameters = `trialResult: r.csv
hyperparameters:
- {name: x, type: integer, min: 1, max: 3, step: 1, default: -1, useDefault: false}
- {name: Epochs, type: integer, min: 5, max: 5, step: 1, default: -1, useDefault: false}
- {name: data, type: string, default: /home/me/data, useDefault: false}
- {name: opt, type: stringlist, values: [adam], default: -1, useDefault: false}
`
	for rest, want := range map[string][]string{
		"":                       {"data", "epochs"},
		"configFileFormat: yaml": {"Epochs", "data"},
		`dumbTextArea: "db_password = hunter2\nwidth = {x}\nname = '{opt}'\nurl = db://u:p@h/{x}\nn = {Epochs}\nalias = %(db_password)s"`: {
			"alias", "data", "db_password", "n", "url",
		},
	} {
		m := mustParse(t, parameters+rest)
		narrowed, _, err := m.Apply([]Override{{Name: "x", Min: new("2"), Max: new("2")}})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(m.PrivateColumns(), want) || !slices.Equal(narrowed.PrivateColumns(), want) {
			t.Errorf("%s: got %q, and %q once narrowed; want %q", rest, m.PrivateColumns(), narrowed.PrivateColumns(), want)
		}
	}
}
