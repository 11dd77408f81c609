// Package number reads the number in a cell of a results table, however a program printed it.
package number

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// wrapper matches what a numerical library prints around a single value, and
// captures the value: tensor(0.3, device='cuda:0'), np.float32(0.3) or TensorFlow's
// <tf.Tensor: shape=(), dtype=float32, numpy=0.3>.
var wrapper = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:\w+\.)*(?i:\w*tensor|\w*array|b?float\d*|u?int\d*|(?:long)?double|decimal)` +
		`\(\s*'?([^,']+)'?\s*(?:,\s*\w+=(?:[^()]|\([^()]*\))*)?\)|<tf\.(?:Tensor|Variable)\b[^>]* numpy=(.+)>)$`)
})

// Parse returns the number in a cell. Infinity is one; NaN, text and a list of
// several values are not. A percentage counts as it is written: 93% is 93.
func Parse(cell string) (float64, bool) {
	x, ok := parse(cell)
	return x, ok && !math.IsNaN(x)
}

// IsNaN reports whether the cell holds NaN, in any spelling that Parse knows.
func IsNaN(cell string) bool {
	x, ok := parse(cell)
	return ok && math.IsNaN(x)
}

func parse(cell string) (float64, bool) {
	text := Bare(cell)
	if text == "" || text[0] > '9' && !strings.ContainsAny(text[:1], "iInN") { // spares most text the cost of an error
		return 0, false
	}
	if strings.EqualFold(text, "-nan") { // as C prints it
		return math.NaN(), true
	}
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil
}

// Bare returns the cell without what is printed around a number.
func Bare(cell string) string {
	const mostLayers, longest = 8, 512
	for range mostLayers {
		cell = strings.TrimSpace(cell)
		if len(cell) < 2 || len(cell) > longest {
			break
		}
		switch last := len(cell) - 1; {
		case cell[last] == '%':
			return strings.TrimSpace(cell[:last])
		case cell[0] == '[' && cell[last] == ']', cell[0] == '(' && cell[last] == ')':
			cell = strings.TrimSuffix(cell[1:last], ",")
		case cell[last] == ')' || cell[last] == '>':
			parts := wrapper().FindStringSubmatch(cell)
			if parts == nil {
				return cell
			}
			cell = parts[1] + parts[2]
		default:
			return cell
		}
	}
	return cell
}
