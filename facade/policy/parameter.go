package policy

import (
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// Parameter is what an agent may pick for one ${NAME} of a command: one of Values, or a number from Min to Max.
type Parameter struct {
	Values []string `json:"values,omitempty"`
	Min    string   `json:"min,omitzero"`
	Max    string   `json:"max,omitzero"`
}

// A leading zero is refused, since some programs would read such a number as octal.
var (
	wholeNumber = regexp.MustCompile(`^(0|-?[1-9]\d*)$`)
	anyNumber   = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,3})?$`)
	placeholder = regexp.MustCompile(`\$?\$\{(\w+)\}`)
)

// Whole reports whether p is a range of whole numbers.
func (p Parameter) Whole() bool {
	return wholeNumber.MatchString(p.Min) && wholeNumber.MatchString(p.Max)
}

// Allows reports whether an agent may pick the value.
func (p Parameter) Allows(value string) bool {
	if len(p.Values) > 0 {
		return slices.Contains(p.Values, value)
	}
	return (!p.Whole() || wholeNumber.MatchString(value)) && inOrder(p.Min, value) && inOrder(value, p.Max)
}

// inOrder compares two numbers exactly. It is false if either is no number.
func inOrder(low, high string) bool {
	if !anyNumber.MatchString(low) || !anyNumber.MatchString(high) {
		return false
	}
	a, _ := new(big.Rat).SetString(low)
	b, _ := new(big.Rat).SetString(high)
	return a.Cmp(b) <= 0
}

// Arguments is the command with each ${NAME} replaced by its value, and each $${NAME} by the text ${NAME}.
// A secret's name stays as it is, for a shell to expand.
func (r Resource) Arguments(value func(name string) string) (arguments []string) {
	for _, argument := range r.Command {
		arguments = append(arguments, placeholder.ReplaceAllStringFunc(argument, func(match string) string {
			if strings.HasPrefix(match, "$$") {
				return match[1:]
			}
			if name := match[len("${") : len(match)-len("}")]; !slices.Contains(r.Secrets, name) {
				return value(name)
			}
			return match
		}))
	}
	return arguments
}

// maxParameters, in bytes of JSON, lets a resource fit one reply.
const maxParameters = 5000

func (r Resource) parameterFaults() (faults []string) {
	used := map[string]bool{}
	r.Arguments(func(name string) string {
		if _, declared := r.Parameters[name]; !declared && !used[name] {
			faults = append(faults, fmt.Sprintf("its command has ${%s}, which is not among its parameters; for that text itself, write $${%[1]s}", name))
		}
		used[name] = true
		return ""
	})
	const longestValue, entry = 200, len(`{"name":"","type":"integer"},`)
	size := 0
	for _, name := range slices.Sorted(maps.Keys(r.Parameters)) {
		p := r.Parameters[name]
		text, _ := json.Marshal(p)
		switch size += entry + len(name) + len(text); {
		case !variableName.MatchString(name) || !used[name]:
			faults = append(faults, fmt.Sprintf("its command has no ${%s}", name))
		case len(p.Values) > 0 && p.Min+p.Max != "", len(p.Values) == 0 && !inOrder(p.Min, p.Max):
			faults = append(faults, fmt.Sprintf("the parameter %s needs either a list of values, or numbers for min and max, in that order", name))
		case slices.ContainsFunc(p.Values, func(value string) bool { return len([]rune(value)) > longestValue }):
			faults = append(faults, fmt.Sprintf("a value of %s is longer than %d characters", name, longestValue))
		}
	}
	if size > maxParameters {
		faults = append(faults, fmt.Sprintf("its parameters take more than %d bytes; split it in two", maxParameters))
	}
	return faults
}
