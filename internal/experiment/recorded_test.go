package experiment

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// recording is what the real GLADOS did with one manifest.
type recording struct {
	Name       string           `json:"name"`
	Parameters jsontext.Value   `json:"hyperparameters"`
	Written    string           `json:"hyperparameters_yaml"`
	Template   string           `json:"dumbTextArea"`
	Format     Format           `json:"configFileFormat"`
	Count      int64            `json:"trial_count"`
	Trials     []jsontext.Value `json:"trials"`
	Truncated  string           `json:"truncated"`
	First      string           `json:"first_config_text"`
	Configs    []string         `json:"config_texts"`
	Columns    []string         `json:"csv_param_columns"`
	Cells      []string         `json:"first_row_param_cells"`
	Error      jsontext.Value   `json:"error"`
	Bug        string           `json:"bug"`
}

func recordings(tb testing.TB) (all []recording) {
	data, err := os.ReadFile("testdata/sweeps.json")
	if err == nil {
		err = json.Unmarshal(data, &all)
	}
	if err != nil || len(all) == 0 {
		tb.Fatal("no recordings:", err)
	}
	return all
}

func (c recording) manifest() []byte {
	_ = c.Parameters.Compact()
	return fmt.Appendf(nil, "trialResult: r.csv\nconfigFileFormat: %q\ndumbTextArea: %q\nhyperparameters: %s\n",
		c.Format, c.Template, cmp.Or(c.Written, string(c.Parameters)))
}

// show gives a trial as "x=1 y=2".
func show(m *Experiment, i int64) string {
	pairs := m.Trial(i).Values()
	for j, name := range m.Names() {
		pairs[j] = name + "=" + pairs[j]
	}
	return strings.Join(pairs, " ")
}

func showAll(m *Experiment) string {
	var trials []string
	for i := range m.Count() {
		trials = append(trials, show(m, i))
	}
	return strings.Join(trials, ", ")
}

func showRecorded(trial jsontext.Value) string {
	d := jsontext.NewDecoder(bytes.NewReader(trial))
	_, _ = d.ReadToken()
	var pairs []string
	for d.PeekKind() == '"' {
		token, _ := d.ReadToken()
		name := token.String()
		token, _ = d.ReadToken()
		pairs = append(pairs, name+"="+token.String())
	}
	return strings.Join(pairs, " ")
}

// rightTrials holds the right result of each recorded bug that has one.
var rightTrials = map[string]string{
	"float_step_not_dividing":      "f=0.0, f=0.3, f=0.6, f=0.9",
	"float_step_not_dividing_2":    "f=1.0, f=1.4, f=1.8",
	"float_step_larger_than_range": "f=0.0",
	"float_negative_zero":          "f=-1.0, f=-0.9, f=-0.8, f=-0.7, f=-0.6, f=-0.5, f=-0.4, f=-0.3, f=-0.2, f=-0.1, f=0.0, f=0.1, f=0.2",
	"float_1e_05_quoted":           "f=1e-05, f=2e-05, f=3e-05, f=4e-05, f=5e-05",
	"float_1e_05_unquoted":         "f=1e-05, f=2e-05, f=3e-05, f=4e-05, f=5e-05",
	"float_0_00001_plain_quoted":   "f=1e-05, f=2e-05, f=3e-05, f=4e-05, f=5e-05",
	"float_only_step_tiny":         "f=0.0, f=5e-05, f=0.0001",
	"float_1_5e_05":                "f=1.5e-05, f=3e-05, f=4.5e-05",
	"float_1_5e_07":                "f=1.5e-07, f=3e-07, f=4.5e-07",
	"float_1e16":                   "f=1e+16, f=2e+16, f=3e+16",
	"string_with_percent":          "x=1 s=50%, x=2 s=50%",
	"string_with_newline":          "s=a\nb",
	"paramgroup_two":               "a=1 b=3, a=1 b=4, a=2 b=3, a=2 b=4",

	"template_section_captures_params":     "x=1 y=3, x=1 y=4, x=2 y=3, x=2 y=4",
	"template_one_param_in_second_section": "x=1, x=2",
}

// completed holds the trials of the manifests that GLADOS refuses for lack of a key that Marshal supplies.
var completed = map[string]string{"int_default_missing": "x=1, x=2", "int_useDefault_missing": "x=1, x=2", "stringlist_default_missing": "s=a"}

func TestDefaultsMayBeLeftOut(t *testing.T) {
	m := mustParse(t, "trialResult: r.csv\nhyperparameters: [{name: a, type: bool}, {name: b, type: bool}, {name: g, type: paramgroup, values: {c: [1]}}]")
	equal(t, showAll(mustParse(t, string(m.Marshal()))), "a=True b=True c=1, a=True b=False c=1, a=False b=True c=1, a=False b=False c=1")
	m = mustParse(t, string(mustParse(t, "trialResult: r.csv\nconfigFileFormat: yaml\nhyperparameters: [{name: a, type: bool}, {name: b, type: bool}]").Marshal()))
	if equal(t, string(m.Trial(3).Config()), "a: false\nb: false\n"); m.CheckGLADOS() == nil {
		t.Error("GLADOS would be sent a bool with no default")
	}
	if _, err := Parse([]byte("trialResult: r.csv\nhyperparameters: [{name: s, type: string}]")); err == nil {
		t.Error("a constant without its value was accepted")
	}
}

func TestRecordings(t *testing.T) {
	for _, c := range recordings(t) {
		t.Run(c.Name, func(t *testing.T) {
			m, err := Parse(c.manifest())
			if want, ok := completed[c.Name]; ok {
				equal(t, showAll(mustParse(t, string(m.Marshal()))), want)
				return
			}
			right, hasRight := rightTrials[c.Name]
			if !hasRight && (c.Error != nil || c.Bug != "") {
				if err == nil {
					t.Fatal("accepted, with", showAll(m))
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, m := range []*Experiment{m, mustParse(t, string(m.Marshal()))} {
				if err := m.CheckGLADOS(); (err != nil) != hasRight {
					t.Errorf("CheckGLADOS = %v, and the recorded bug is %q", err, c.Bug)
				}
				if hasRight {
					equal(t, showAll(m), right)
				} else {
					c.compare(t, m)
				}
			}
		})
	}
}

func (c recording) compare(t *testing.T, m *Experiment) {
	if m.Count() != c.Count {
		t.Fatalf("%d trials, want %d", m.Count(), c.Count)
	}
	for i, trial := range c.Trials {
		at := int64(i)
		if c.Truncated != "" && i >= 12 {
			at = c.Count - int64(len(c.Trials)-i)
		}
		equal(t, show(m, at), showRecorded(trial))
	}
	// Ours always end with a newline, and are otherwise the same.
	ended := func(config string) string { return strings.TrimSuffix(config, "\n") + "\n" }
	equal(t, string(m.Trial(0).Config()), ended(c.First))
	for i, config := range c.Configs {
		equal(t, string(m.Trial(int64(i)).Config()), ended(config))
	}
	if c.Format != YAML && (!slices.Equal(m.Columns(), c.Columns) || !slices.Equal(m.Trial(0).Cells(), c.Cells)) {
		t.Errorf("CSV has %q %q, want %q %q", m.Columns(), m.Trial(0).Cells(), c.Columns, c.Cells)
	}
}

// The prediction of GLADOS's floats must reproduce its bugs, value for value.
func TestStockFloatsMatchRecordings(t *testing.T) {
	for _, c := range recordings(t) {
		m, err := Parse(c.manifest())
		if err != nil || c.Bug == "" || !strings.HasPrefix(c.Name, "float_") {
			continue
		}
		floats, err := m.params[0].span.stockFloats(100)
		if (err != nil) != (c.Error != nil) || int64(len(floats)) != c.Count {
			t.Fatalf("%s: predicted %v, %v", c.Name, floats, err)
		}
		for i, f := range floats {
			equal(t, "f="+pythonFloat(f), showRecorded(c.Trials[i]))
		}
	}
}

func mustParse(tb testing.TB, text string) *Experiment {
	tb.Helper()
	m, err := Parse([]byte(text))
	if err != nil {
		tb.Fatalf("%v\nin\n%s", err, text)
	}
	return m
}

func equal[T comparable](tb testing.TB, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("got %#v, want %#v", got, want)
	}
}
