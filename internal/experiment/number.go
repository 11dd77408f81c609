package experiment

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// number is a range's min, max, step or default.
type number struct {
	source value
	exact  *big.Rat // for a float, the shortest decimal that reads back as it
}

// What Python's int and float take from a string, infinity and NaN aside.
var (
	pythonInt     = pattern(`^[-+]?\d+(_\d+)*$`)
	pythonDecimal = pattern(`^[-+]?(\d+(_\d+)*(\.(\d+(_\d+)*)?)?|\.\d+(_\d+)*)([eE][-+]?\d+)?$`)
)

// newNumber converts v as GLADOS does. It cuts the fraction off an unquoted integer, and refuses a quoted one.
func newNumber(v value, integer bool) (number, error) {
	text := strings.TrimSpace(v.text)
	if v.kind == kindBool {
		text = map[string]string{"True": "1", "False": "0"}[text]
	}
	digits := strings.ReplaceAll(text, "_", "")
	f, err := strconv.ParseFloat(digits, 64)
	switch {
	case len(text) > maxNumberText:
		return number{}, fmt.Errorf("is longer than %d characters", maxNumberText)
	case integer && pythonInt().MatchString(text):
		n, _ := new(big.Int).SetString(digits, 10)
		return number{v, new(big.Rat).SetInt(n)}, nil
	case integer && (v.kind != kindFloat || math.IsInf(f, 0) || math.IsNaN(f)):
		return number{}, errors.New("must be a whole number")
	case integer:
		return number{v, new(big.Rat).SetFloat64(math.Trunc(f))}, nil
	case err != nil || !pythonDecimal().MatchString(text):
		return number{}, errors.New("must be a finite number, written like 0.5 or 1e-3")
	}
	exact, _ := new(big.Rat).SetString(pythonFloat(f))
	return number{v, exact}, nil
}

func (n number) float() float64 { return toFloat(n.exact) }

func (n number) compare(other number) int { return n.exact.Cmp(other.exact) }

// isUnset reports whether n is -1, which stands for "no default".
func (n number) isUnset() bool { return n.exact.Cmp(big.NewRat(-1, 1)) == 0 }

// losesDigits reports whether JavaScript rounds n, an integer, when it reads the manifest.
func (n number) losesDigits() bool {
	_, fits := n.exact.Float64()
	return n.source.kind == kindInt && !fits
}

func toFloat(r *big.Rat) float64 {
	f, _ := r.Float64()
	return f
}

func numberValue(r *big.Rat, integer bool) value {
	if integer {
		return value{kind: kindInt, text: r.RatString()}
	}
	return floatValue(toFloat(r))
}

// number reads a key that has a value, and reports whether it is a number.
func (m mapping) number(key string, integer bool) (number, bool) {
	v := m.value(m.get(key))
	n, err := newNumber(v, integer)
	if err != nil {
		m.wrong(key, fmt.Sprintf("%v, not %.40q", err, v.text))
		return n, false
	}
	if integer && v.kind == kindFloat && floatValue(n.float()).text != v.text {
		m.warn(key, fmt.Sprintf("is a whole number, so %s counts as %s", v.text, n.exact.RatString()))
	}
	return n, true
}

// integer reads an optional whole number from least to math.MaxInt32.
func (m mapping) integer(key string, least, fallback int) int {
	if m.get(key) == nil {
		return fallback
	}
	n, ok := m.number(key, true)
	if !ok {
		return fallback
	}
	if f := n.float(); f < float64(least) || f > math.MaxInt32 {
		m.wrong(key, fmt.Sprintf("must be from %d to %d", least, math.MaxInt32))
		return fallback
	}
	return int(n.float())
}
