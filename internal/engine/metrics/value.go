package metrics

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"glados-agent/internal/number"
)

const (
	// MaxNames bounds a trial's metrics, besides the sweep's own.
	MaxNames = 500
	maxName  = 128 // bytes
	maxText  = 64  // bytes of a number
)

// Spec is what a sweep says about its metrics. All of it is optional.
type Spec struct {
	Metric     string                    // the one that the sweep optimises
	Patterns   map[string]*regexp.Regexp // by name; the first group is the value
	Results    []string                  // patterns of result files
	Parameters []string                  // names that are not metrics
}

// IsParameter also knows batch-size as "Batch size" and batch_size, and anything in a dictionary of settings.
func (s Spec) IsParameter(name string) bool {
	if outer, _, nested := strings.Cut(name, "."); nested && settings[outer] && name != s.Metric {
		return true
	}
	return slices.ContainsFunc(s.Parameters, func(p string) bool {
		return p == name || len(p) == len(name) && name != s.Metric && strings.EqualFold(underscored.Replace(p), underscored.Replace(name))
	})
}

var underscored = strings.NewReplacer("-", "_", " ", "_")

var settings = wordSet("args cfg config hparams hyperparameters parameters params")

// Value is one value that a program reported. Its strings may share memory with a whole line: clone what you keep.
type Value struct {
	Name   string
	Text   string  // the number as the program spelled it, without a tensor(…) or % around it
	Number float64 // which may be NaN or infinite
	Step   string  // a number, or empty if the program gave none
}

// newValue is false unless text holds a number, and name can head a column.
func newValue(name, text, step string) (Value, bool) {
	text = number.Bare(text)
	x, ok := number.Parse(text)
	if !ok && number.IsNaN(text) {
		x, ok = math.NaN(), true
	}
	return Value{name, text, x, step}, ok && len(text) <= maxText && isName(name)
}

func isName(name string) bool {
	return name != "" && len(name) <= maxName && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// step is a place on a curve. Where a row names several, the highest rank holds.
type step struct {
	text string
	rank int
}

const (
	batchRank = 1 + iota // a step that starts again with each epoch
	epochRank
	iterationRank
	globalRank
)

// stepRank is 0 for a name that does not count steps.
func stepRank(name string) int {
	if len(name) < len("iter") || len(name) > len("global_step") {
		return 0
	}
	for _, known := range []step{
		{"epoch", epochRank}, {"episode", epochRank}, {"round", epochRank}, {"generation", epochRank},
		{"step", iterationRank}, {"iter", iterationRank}, {"iteration", iterationRank},
		{"global_step", globalRank}, {"_step", globalRank},
	} {
		if len(name) == len(known.text) && strings.EqualFold(name, known.text) {
			return known.rank
		}
	}
	return 0
}

func (s *step) offer(text string, rank int) {
	if rank > s.rank && len(text) <= maxText {
		if x, ok := number.Parse(text); ok && !math.IsInf(x, 0) {
			*s = step{number.Bare(text), rank}
		}
	}
}
