package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const someResources = `resources:
  thesis:   {folder: ~/thesis, changes: true}
  beside:   {folder: thesis}
  evaluate: {command: [~/bin/eval, "--split=${split}", "${n}", "$${n}", "${TOKEN}", 0.10], in: thesis, secrets: [TOKEN], timeout: 600,
             parameters: {split: [val, 0.10], n: {min: 1, max: 8}}}
  tracker:  {unit: mlflow.service, actions: [restart]}
  database: {compose: lab-db, actions: [start, stop, restart]}
`

func TestResourcesAreReadAndLocated(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	p, err := Read(strings.NewReader(someResources))
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Resources.Locate(dir, dir); err == nil || !strings.Contains(err.Error(), "there is no folder "+dir+"/thesis") {
		t.Errorf("a missing folder gives %v", err)
	}
	p, _ = Read(strings.NewReader("\ufeff" + strings.ReplaceAll(someResources, "\n", "\r\n")))
	if err := os.Mkdir(dir+"/thesis", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := p.Resources.Locate(dir, dir); err != nil || p.Resources["thesis"].Folder != dir+"/thesis" || p.Resources["beside"].Folder != dir+"/thesis" {
		t.Errorf("got %+v, %v", p.Resources, err)
	}
	got := p.Resources["evaluate"].Arguments(func(name string) string { return "${" + strings.ToUpper(name) + "}" })
	if want := []string{dir + "/bin/eval", "--split=${SPLIT}", "${N}", "${n}", "${TOKEN}", "0.10"}; !slices.Equal(got, want) {
		t.Errorf("the arguments are %q", got)
	}
	if p.Equal(Default()) {
		t.Error("resources make no difference")
	}
}

func TestABadResourceIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		`a: {}`:                         "give it one of",
		`a: here`:                       "is a mapping",
		`"../a": {folder: x}`:           "a name is",
		`bundle_1: {folder: x}`:         "staged bundles",
		`a: {folder: x, unit: y.timer}`: `unknown key "unit"`,
		`a: {folder: x, change: true}`:  `unknown key "change"`,
		`a: {command: ls -l}`:           "must be a list",
		`a: {command: [ls, ~]}`:         "in quotes",
		`a: {command: [ls], in: a}`:     "must name a folder",
		`a: {command: ["${x}"]}`:        "not among its parameters",
		`a: {unit: "*.service"}`:        "whole name",
		`a: {compose: ~/db}`:            "project's name",

		`a: {command: [ls], timeout: -1}`:                                  "timeout must",
		`a: {command: [ls], secrets: [A=B]}`:                               "not a name for a secret",
		`a: {compose: db, actions: [reload]}`:                              "not one of start, stop, restart",
		`a: {command: [ls], parameters: {x: [1]}}`:                         "has no ${x}",
		`a: {command: ["${x}"], parameters: {x: []}}`:                      "needs either",
		`a: {command: ["${x}"], parameters: {x: {min: 2, max: 1}}}`:        "needs either",
		`a: {command: ["${x}"], parameters: {x: {min: 1, max: 2, by: 1}}}`: "a parameter is a list",
	} {
		if _, err := Read(strings.NewReader("resources: {" + text + "}")); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gives %v, want %q", text, err, cause)
		}
	}
}

func TestAParameterAllowsOnlyWhatIsDeclared(t *testing.T) {
	for _, c := range []struct {
		Parameter
		allowed, refused []string
	}{
		{Parameter{Values: []string{"val", "0.10"}}, []string{"val", "0.10"}, []string{"", "VAL", "0.1", "val "}},
		{Parameter{Min: "1", Max: "16"}, []string{"1", "16"}, []string{"0", "17", "1.5", "1e1", "010", "+2", "0x2", "2\n", "1_0", "4/2"}},
		{Parameter{Min: "0", Max: "0.5"}, []string{"0", "0.10", "1e-5"}, []string{"nan", "inf", "0.50000000000000000001", "-1e-999", "1e999999999"}},
	} {
		for _, value := range slices.Concat(c.allowed, c.refused) {
			if got := c.Allows(value); got != slices.Contains(c.allowed, value) {
				t.Errorf("%+v allows %q: %t", c.Parameter, value, got)
			}
		}
	}
}
