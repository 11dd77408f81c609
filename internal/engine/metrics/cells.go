package metrics

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"glados-agent/internal/number"
)

// separators are what may stand between cells, in the order in which a tie is
// settled. The space stands for any run of white space.
const separators = ",;\t| "

// split returns a line's cells, without the spaces around them.
func split(text string, separator rune) []string {
	cells := splitPadded(text, separator, separator != '\t')
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells
}

func splitPadded(text string, separator rune, spaceBeforeQuote bool) []string {
	if strings.Contains(text, `"`) {
		if spaceBeforeQuote {
			text = strings.TrimRight(text, " ")
		}
		reader := csv.NewReader(strings.NewReader(text))
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, spaceBeforeQuote
		cells, _ := reader.Read() // with lazy quotes, any line is a record
		return cells
	}
	if separator == ' ' {
		return strings.Fields(text)
	}
	return strings.Split(text, string(separator))
}

// restoreSpaces gives the text cells of a CSV row the spaces around them, which GLADOS keeps.
func restoreSpaces(cells []string, text string) {
	for i, padded := range splitPadded(text, ',', false) {
		if i < len(cells) && cells[i] != "" && cells[i] == strings.TrimSpace(padded) && !isNumber(padded) {
			cells[i] = padded
		}
	}
}

// fit returns a line's cells, and whether they line up with the header's. Blanks
// at the end of either do not count.
func fit(header []string, text string, separator rune) ([]string, bool) {
	cells := split(text, separator)
	if len(cells) > len(header) {
		cells = joinBrackets(cells, separator)
	}
	width := min(len(header), len(cells))
	if !allBlank(header[width:]) || !allBlank(cells[width:]) {
		return cells, false
	}
	return append(cells[:width], make([]string, len(header)-width)...), true
}

// joinBrackets rejoins a value such as tensor(0.3, device='cuda:0') that was written without quotes.
func joinBrackets(cells []string, separator rune) (joined []string) {
	start, depth := 0, 0
	for i, cell := range cells {
		depth += strings.Count(cell, "(") + strings.Count(cell, "[") - strings.Count(cell, ")") - strings.Count(cell, "]")
		if depth <= 0 {
			joined = append(joined, strings.Join(cells[start:i+1], strings.TrimSpace(string(separator))+" "))
			start, depth = i+1, 0
		}
	}
	return append(joined, cells[start:]...)
}

var (
	decimalComma = regexp.MustCompile(`^[-+]?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)? ?%?$`)
	thousands    = regexp.MustCompile(`^[-+]?[1-9]\d{0,2},\d{3}$`)
)

func hasDecimalComma(cell string) bool {
	return strings.Contains(cell, ",") && decimalComma.MatchString(cell)
}

func hasDecimalPoint(cell string) bool { return strings.Contains(cell, ".") && isNumber(cell) }

func isNumber(cell string) bool {
	_, ok := number.Parse(cell)
	return ok || number.IsNaN(cell)
}

// usePoints rewrites a row's decimal commas. Beside a decimal point, a comma means something else.
func usePoints(cells []string, separator rune, line int) error {
	first := slices.IndexFunc(cells, hasDecimalComma)
	if separator == ',' || first < 0 || slices.ContainsFunc(cells, hasDecimalPoint) {
		return nil
	}
	certain := func(cell string) bool { return hasDecimalComma(cell) && !thousands.MatchString(cell) }
	if separator != ';' && !slices.ContainsFunc(cells, certain) {
		return fmt.Errorf("has %s on line %d, whose comma could mark decimals or thousands: write a point, or no comma", cells[first], line)
	}
	for i, cell := range cells {
		if hasDecimalComma(cell) {
			cells[i] = strings.Replace(strings.ReplaceAll(cell, ".", ""), ",", ".", 1)
		}
	}
	return nil
}
