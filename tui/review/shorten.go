package review

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"glados-agent/tui/ui"
)

// numberWidth is the most cells that a fraction takes in a table. The line under the table has it in full.
const numberWidth = 8

var exponentPadding = strings.NewReplacer("e+0", "e", "e+", "e", "e-0", "e-")

func formatNumber(x float64, format byte, digits int) string {
	return exponentPadding.Replace(strconv.FormatFloat(x, format, digits, 64))
}

// shortValue draws outside text in at most w cells. A number is rounded to fit, since one cut short would read as another.
func shortValue(text string, w int) string {
	if strings.ContainsAny(text, ".eE") {
		if x, ok := finite(text); ok && len(text) > min(w, numberWidth) {
			return shortNumber(x, min(w, numberWidth))
		}
	} else if x, ok := finite(text); ok && len(text) > w {
		return shortNumber(x, w)
	}
	return ui.Safe(text, w)
}

func finite(text string) (float64, bool) {
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil && !math.IsNaN(x) && !math.IsInf(x, 0)
}

// shortNumber writes x in at most w cells: as a plain decimal if that shows enough of its digits, and otherwise with an exponent.
func shortNumber(x float64, w int) string {
	digits := 2
	if w >= numberWidth {
		digits = 3
	}
	for decimals := min(w, numberWidth); decimals >= 0; decimals-- {
		if s := formatNumber(x, 'f', decimals); len(s) <= w && (x == 0 || math.Abs(x) >= math.Pow10(digits-1-decimals)) {
			return s
		}
	}
	for decimals := min(w, numberWidth); decimals >= 0; decimals-- {
		if s := formatNumber(x, 'e', decimals); len(s) <= w {
			return s
		}
	}
	return ui.Clip("…", w)
}

var nameWord = regexp.MustCompile(`\pL+`)

// shortName draws a column's name in at most w cells. It shortens the words
// before the last dot first, then the longest: optimizer.learning_rate, o.learning_rate, o.lea_rat.
func shortName(name string, w int) string {
	name = ui.Safe(name, 4*maxCellWidth)
	last := strings.LastIndexByte(name, '.') + 1
	path, leaf := name[:last], name[last:]
	fits := func() bool { return ui.Width(path+leaf) <= w }
	cutWords := func(s *string, longest, shortest int) {
		for n := longest; n >= shortest && !fits(); n-- {
			*s = nameWord.ReplaceAllStringFunc(*s, func(word string) string {
				letters := []rune(word)
				return string(letters[:min(len(letters), n)])
			})
		}
	}
	cutWords(&path, 3, 1)
	if strings.ContainsAny(leaf, "_-/ ") {
		cutWords(&leaf, 8, 2)
	}
	return ui.Clip(path+leaf, w)
}
