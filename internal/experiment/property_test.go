package experiment

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// randomSweep returns a manifest, and its trials as listing and filtering them all gives.
func randomSweep(rng *rand.Rand) (text string, trials []string) {
	type partial struct {
		text    string
		changed int
	}
	all := []partial{{}}
	var params []string
	for i := range 1 + rng.IntN(4) {
		name, fallback := fmt.Sprint("p", i), fmt.Sprint(rng.IntN(5)-1)
		var values []string
		if low, high, step := rng.IntN(2), 2+rng.IntN(3), 1+rng.IntN(2); rng.IntN(2) == 0 {
			for v := low; v <= high; v += step {
				values = append(values, fmt.Sprint(v))
			}
			params = append(params, ranged(name, "integer", fmt.Sprint(low), fmt.Sprint(high), fmt.Sprint(step), fallback))
		} else {
			for range high {
				values = append(values, fmt.Sprint(rng.IntN(3)))
			}
			params = append(params, fmt.Sprintf("name: %s, type: stringlist, default: %s, values: [%s]", name, fallback, strings.Join(values, ", ")))
		}
		var longer []partial
		for _, p := range all {
			for _, v := range values {
				next := partial{p.text + " " + name + "=" + v, p.changed}
				if fallback != "-1" && v != fallback {
					next.changed++
				}
				longer = append(longer, next)
			}
		}
		all = longer
	}
	for _, p := range all {
		if p.changed <= 1 {
			trials = append(trials, p.text[1:])
		}
	}
	return withParams(params...), trials
}

func TestIndexingEqualsListing(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		text, trials := randomSweep(rng)
		m, err := Parse([]byte(text))
		if (err != nil) != (len(trials) == 0) {
			t.Fatalf("%s: %v, want %d trials", text, err, len(trials))
		}
		if err == nil && showAll(m) != strings.Join(trials, ", ") {
			t.Fatalf("%s: got %s, want %q", text, showAll(m), trials)
		}
	}
}

func TestAnyTextSurvivesMarshal(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"a", " ", "\n", "\t", ": ", "#", "'", `"`, `\`, "%", "{x}", "-", "1", ".", "e", "null", "é", "\u2028", "\ufeff", "\x1b", "[", ","}
	for range 1000 {
		var text string
		for range rng.IntN(5) {
			text += pieces[rng.IntN(len(pieces))]
		}
		m := mustParse(t, withParams(x12, fmt.Sprintf("name: s, type: string, default: %+q", text))+"configFileFormat: "+[]string{"ini", "yaml"}[rng.IntN(2)])
		m.Description, m.Tags = text, []string{text}
		again := checkRoundTrip(t, m)
		if again.Description != text || again.Tags[0] != text || again.Trial(0).Values()[1] != text || !slices.Equal(again.Columns(), []string{"s", "x"}) {
			t.Fatalf("%q came back changed from\n%s", text, m.Marshal())
		}
	}
}

func checkRoundTrip(t *testing.T, m *Experiment) *Experiment {
	again := mustParse(t, string(m.Marshal()))
	equal(t, string(again.Marshal()), string(m.Marshal()))
	equal(t, again.Count(), m.Count())
	for _, i := range []int64{0, m.Count() / 2, m.Count() - 1} {
		a, b := m.Trial(i), again.Trial(i)
		if len(a.Config()) == 0 || !bytes.Equal(a.Config(), b.Config()) || !slices.Equal(a.Cells(), b.Cells()) || len(a.Cells()) != len(m.Columns()) {
			t.Fatalf("trial %d differs: %q, then %q", i, a.Config(), b.Config())
		}
	}
	return again
}

func FuzzParse(f *testing.F) {
	for _, c := range recordings(f) {
		f.Add(c.manifest())
	}
	f.Add([]byte(tunable))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err == nil {
			checkRoundTrip(t, m)
			m.Offers()
		} else if faults, _ := errors.AsType[Faults](err); len(faults) == 0 {
			t.Fatalf("an error without a fault: %v", err)
		}
	})
}

func BenchmarkParseAndApply(b *testing.B) {
	data := mustParse(b, tunable).Marshal()
	for b.Loop() {
		m, _ := Parse(data)
		out, _, _ := m.Apply([]Override{{Name: "n", Max: new("2")}})
		out.Marshal()
	}
}

func BenchmarkTrial(b *testing.B) {
	m := mustParse(b, tunable)
	for b.Loop() {
		trial := m.Trial(17)
		trial.Config()
		trial.Cells()
	}
}
