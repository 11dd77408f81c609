package experiment

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/search"
)

var (
	tunableManifest = withParams(ranged("lr", "float", "0.0001", "1", "0.1", "-1"), ranged("n", "integer", "3", "23", "5", "8"),
		"name: opt, type: stringlist, default: -1, values: [adam, sgd]", "name: SECRET, type: string, default: hidden")
	tunableSweep = "program: a.py\nmethod: bayes\nmetric: {name: loss, goal: minimize}\nparameters:\n" +
		"  lr: {min: 0.0001, max: 1.0, distribution: log_uniform_values}\n  n: {min: 3, max: 23}\n  opt: {values: [adam, sgd]}\n" +
		"  batch: {values: [64, 16, 32]}\n  flag: {values: [true, false]}\n  SECRET: {value: hidden}\n"
)

func ask(t *testing.T, file, request string) (*Experiment, bool, error) {
	t.Helper()
	var r Request
	equal(t, json.Unmarshal([]byte(request), &r), nil)
	return mustParse(t, file).With(r)
}

func mustAsk(t *testing.T, file, request string) *Experiment {
	t.Helper()
	m, _, err := ask(t, file, request)
	equal(t, err, nil)
	// It is used as the engine has it, after it was stored.
	m, _, err = mustParse(t, string(m.Marshal())).With(m.Request)
	equal(t, err, nil)
	return m
}

func values(m *Experiment) string {
	var trials []string
	for i := range m.Count() {
		trials = append(trials, strings.Join(m.Trial(i).Values(), " "))
	}
	return strings.Join(trials, "|")
}

func TestPointsAdvanceTogether(t *testing.T) {
	const points = `{"method":"points","parameters":[{"name":"lr","values":["0.1","1e-3","0.1"]},{"name":"opt","values":["sgd","adam","adam"]}`
	m := mustAsk(t, tunableManifest, points+`]}`)
	equal(t, values(m), "0.1 8 sgd hidden|1e-3 8 adam hidden|0.1 8 adam hidden")
	listed, err := m.Enumerate(0)
	equal(t, err, nil)
	equal(t, listed.CheckGLADOS(), nil)
	equal(t, values(listed), values(m))
	equal(t, values(mustAsk(t, tunableManifest, points+`,{"name":"n","values":["3","4"]}],"repeat_over":"n"}`)),
		"0.1 3 sgd hidden|0.1 4 sgd hidden|1e-3 3 adam hidden|1e-3 4 adam hidden|0.1 3 adam hidden|0.1 4 adam hidden")
}

func TestEverySampledSettingIsInsideItsSpace(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, file := range []string{tunableManifest, tunableSweep} {
		m := mustAsk(t, file, `{"method":"random","parameters":[{"name":"lr","max":"0.01","scale":"log"}]}`)
		same(t, "log scales", m.LogScaled(), []string{"lr"})
		sampler, small := search.NewRandom(m.Space(), rng.Uint64()), 0
		var history []search.Trial
		for n := range int64(200) {
			p, _ := sampler.Next(history)
			history = append(history, search.Trial{Point: p})
			setting := m.SettingAt(p)
			back, inside := m.Locate(setting)
			same(t, "the setting", m.SettingAt(back), setting)
			same(t, "the trial's setting", m.SettingOf(m, m.TrialOf(setting, n)), setting)
			lr := stringValue(setting[0]).float()
			if !inside || lr < 0.0001 || lr > 0.01 || file == tunableManifest && !slices.Contains([]string{"3", "8", "13", "18", "23"}, setting[1]) {
				t.Fatal(setting)
			}
			if lr < 0.001 {
				small++
			}
		}
		if small < 95 || small > 105 {
			t.Errorf("%d of 200 lie in the lower half of the scale", small)
		}
	}
}

func TestTheBudgetIsCutToTheSpaceAndToWholeRepeats(t *testing.T) {
	for request, want := range map[string]int64{
		`{"method":"random"}`: DefaultTrials,
		`{"method":"random","trials":99,"parameters":[{"name":"lr","values":["1","1"]}]}`: 10,
		`{"method":"random","trials":14,"repeat_over":"n"}`:                               10,
	} {
		equal(t, mustAsk(t, tunableManifest, request).Count(), want)
	}
}

func TestARequestIsRefusedWithoutEchoing(t *testing.T) {
	for request, want := range map[string]string{
		`{"method":"bayes"}`:                                                            "give metric and goal",
		`{"method":"bayes","metric":"EVIL"}`:                                            "give goal",
		`{"metric":"lr","goal":"minimize"}`:                                             "cannot be the metric",
		`{"method":"EVIL"}`:                                                             "method must be",
		`{"trials":5}`:                                                                  "give method too",
		`{"repeat_over":"SECRET"}`:                                                      "repeat_over must name",
		`{"method":"random","repeat_over":"lr"}`:                                        "too many values",
		`{"method":"points"}`:                                                           "needs values",
		`{"parameters":[{"name":"lr","scale":"log"}]}`:                                  "scale is for",
		`{"method":"random","trials":2,"repeat_over":"n"}`:                              "at least the number",
		`{"method":"random","parameters":[{"name":"SECRET"}]}`:                          "not among",
		`{"method":"random","parameters":[{"name":"opt","values":["EVIL"]}]}`:           "declared values",
		`{"method":"random","parameters":[{"name":"opt","scale":"log"}]}`:               "not a range",
		`{"method":"random","parameters":[{"name":"lr","scale":"EVIL"}]}`:               "log or linear",
		`{"method":"random","parameters":[{"name":"lr","min":"0","scale":"log"}]}`:      "greater than 0",
		`{"method":"points","parameters":[{"name":"lr","values":["0.1","0.2","0.3"]}]}`: "another number of values",
	} {
		if _, _, err := ask(t, tunableManifest, request); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "EVIL") || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: %v", request, err)
		}
	}
	if _, _, err := ask(t, tunableSweep, `{"method":"grid"}`); err == nil || !strings.Contains(err.Error(), "is continuous") {
		t.Error(err)
	}
}

func TestAWideningIsSpelledOut(t *testing.T) {
	overrides := `[{"name":"n","values":["2","256","30"]},{"name":"lr","min":"1e-6"}]`
	for _, file := range []string{tunableManifest, tunableSweep} {
		m, beyond, err := ask(t, file, `{"method":"random","parameters":`+overrides+`}`)
		equal(t, err == nil && beyond, true)
		same(t, "widenings", mustParse(t, file).Widenings(m.Request.Parameters),
			[]string{"lr: 1e-6, declared minimum 0.0001", "n: 2, declared minimum 3", "n: 256, declared maximum 23"})
	}
}
