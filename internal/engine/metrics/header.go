package metrics

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// header is the line that names a file's columns.
type header struct {
	line      line
	names     []string
	separator rune // of the rows
}

// findHeader looks among a file's first lines for a line of names above a row
// with values. What comes before it is a title.
func findHeader(head []line) (header, error) {
	var plain, comments []line // the comments are those since the last plain line
	for _, l := range head {
		switch {
		case l.isComment() && !isHashColumn(l):
			comments = append(comments, l)
			continue
		case strings.Trim(l.text, separators+`"`) == "":
			continue
		}
		slices.Reverse(comments)
		for _, above := range slices.Concat(plain[max(len(plain)-1, 0):], comments) {
			if h, ok := headerAbove(above, l); ok {
				return h, h.checkTitle(plain)
			}
		}
		plain, comments = append(plain, l), nil
	}
	return textHeader(plain, head[0])
}

// isHashColumn reports whether a line's first cell is "#", the name of a column of row numbers.
func isHashColumn(l line) bool {
	return len(l.text) > 1 && l.text[0] == '#' && strings.ContainsAny(l.text[1:2], ",;|")
}

// headerAbove tries each separator, and keeps the one that makes most of the row values.
func headerAbove(above, row line) (best header, found bool) {
	text := above.text
	if above.isComment() && !isHashColumn(above) { // as numpy.savetxt writes it
		text = strings.TrimLeft(text, "# \t")
	}
	bestShare := 0.0
	for _, separator := range separators {
		names := split(text, separator)
		if own := likeliestSeparator(text); len(split(text, own)) > 1 && (separator == ' ' || len(names) == 1) {
			if separator != ' ' || text == above.text {
				continue
			}
			names = split(text, own) // savetxt puts spaces between values, whatever its header has
		}
		cells, fits := fit(names, row.text, separator)
		if !fits || !areNames(names) || len(names) == 1 && separator != ',' {
			continue
		}
		if share := valueShare(cells, separator); share > bestShare {
			best, bestShare = header{above, names, separator}, share
		}
	}
	return best, bestShare > 0
}

// valueShare is the share of the cells that are numbers or marks of a missing one.
func valueShare(cells []string, separator rune) float64 {
	values := 0
	for i, cell := range cells {
		missing := cell == "" && i > 0 && !allBlank(cells[1:]) || slices.Contains([]string{"NA", "N/A", "None", "null"}, cell)
		if isNumber(cell) || separator != ',' && hasDecimalComma(cell) || missing && len(cells) > 1 {
			values++
		}
	}
	return float64(values) / float64(len(cells))
}

// areNames is false for a row with a number, and for a title that a spreadsheet padded with separators.
func areNames(cells []string) bool {
	return !allBlank(cells) && (len(cells) <= 2 || !allBlank(cells[1:])) &&
		!slices.ContainsFunc(cells, func(cell string) bool { return isNumber(cell) || hasDecimalComma(cell) })
}

// checkTitle refuses a header if the line before it could as well be the header, or a row.
func (h header) checkTitle(plain []line) error {
	i := slices.Index(plain, h.line) - 1
	if i < 0 {
		return nil
	}
	title := plain[i]
	cells, fits := fit(h.names, title.text, h.separator)
	padded := len(cells) > 1 && allBlank(cells[1:])
	prose := !strings.Contains(h.line.text, " ") && strings.Contains(title.text, ", ") ||
		len(h.names) == 1 && !strings.Contains(h.line.text, " ") && strings.Contains(title.text, " ")
	if !fits || padded || prose {
		return nil
	}
	return fmt.Errorf("has two lines that could be its header, %d and %d: begin a title with #", title.number, h.line.number)
}

// labelledValue matches the start of a number that is a word of its own, as in "loss: 0.5" or "epoch=3".
var labelledValue = regexp.MustCompile(`(?:^|[\s=:])[-+]?\.?\d`)

// textHeader finds the header when no row with values lines up under any line:
// the file holds only text, or no row, or is faulty.
func textHeader(plain []line, first line) (header, error) {
	if len(plain) > 0 {
		first = plain[0]
	}
	h := headerAt(first)
	for i := 0; i+1 < len(plain); i++ {
		candidate := headerAt(plain[i])
		if _, fits := fit(candidate.names, plain[i+1].text, candidate.separator); fits && len(candidate.names) > 1 && areNames(candidate.names) {
			h = candidate
			break
		}
	}
	if !areNames(h.names) || slices.ContainsFunc(h.names, labelledValue.MatchString) {
		return h, fmt.Errorf("has no header: line %d holds values where the names of the columns should be", h.line.number)
	}
	return h, h.checkTitle(plain)
}

func headerAt(l line) header {
	separator := likeliestSeparator(l.text)
	return header{l, split(l.text, separator), separator}
}

// likeliestSeparator is the one, other than the space, that gives a line the most cells.
func likeliestSeparator(text string) rune {
	return slices.MaxFunc([]rune(strings.TrimSuffix(separators, " ")), func(a, b rune) int { return len(split(text, a)) - len(split(text, b)) })
}
