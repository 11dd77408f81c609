package view

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"glados-agent/internal/number"
)

// Filter is a condition on one column.
type Filter struct {
	Column Column `json:"column"`
	Op     string `json:"op"` // = != < <= > >=, or ~ for "contains"
	Value  string `json:"value"`
}

// operators has the longer spellings first, so that a prefix match finds them.
var operators = []string{"<=", ">=", "!=", "<", ">", "=", "~"}

// ParseFilter reads a condition such as "< 0.5". A bare value means equality.
func ParseFilter(column Column, text string) (Filter, error) {
	f := Filter{Column: column, Op: "=", Value: strings.TrimSpace(text)}
	for _, op := range operators {
		if rest, ok := strings.CutPrefix(f.Value, op); ok {
			if op == "=" {
				rest = strings.TrimPrefix(rest, "=")
			}
			f.Op, f.Value = op, strings.TrimSpace(rest)
			break
		}
	}
	_, err := f.compile()
	return f, err
}

func (f Filter) String() string {
	return fmt.Sprintf("%s %s %s", f.Column, f.Op, cmp.Or(f.Value, `""`))
}

// compile returns the test of a cell. Against a number, a cell that is not a
// number passes no comparison, not even !=.
func (f Filter) compile() (func(cell string) bool, error) {
	bound, numeric := number.Parse(f.Value)
	switch {
	case !slices.Contains(operators, f.Op):
		return nil, fmt.Errorf("unknown comparison %q", f.Op)
	case f.Op == "~":
		return func(cell string) bool { return strings.Contains(cell, f.Value) }, nil
	case !numeric && f.Op != "=" && f.Op != "!=":
		return nil, errors.New(f.Op + " needs a number, such as 0.5 or 1e-3")
	case !numeric:
		return func(cell string) bool { return (strings.TrimSpace(cell) == f.Value) == (f.Op == "=") }, nil
	}
	unequal := f.Op == "!="
	passes := [3]bool{unequal || f.Op[0] == '<', !unequal && strings.HasSuffix(f.Op, "="), unequal || f.Op[0] == '>'}
	return func(cell string) bool {
		x, ok := number.Parse(cell)
		return ok && passes[1+compareNumbers(x, bound, cell, f.Value)]
	}, nil
}

// maxExact is where a float64 stops telling whole numbers, such as seeds, apart.
const maxExact = 1 << 53

// compareNumbers compares two numbers, given also the text they were read from.
func compareNumbers(x, y float64, xText, yText string) int {
	if x == y && math.Abs(x) >= maxExact {
		a, aWhole := new(big.Int).SetString(number.Bare(xText), 10)
		b, bWhole := new(big.Int).SetString(number.Bare(yText), 10)
		if aWhole && bWhole {
			return a.Cmp(b)
		}
	}
	return cmp.Compare(x, y)
}
