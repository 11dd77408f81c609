package metrics

import (
	"regexp"
	"strings"

	"glados-agent/internal/number"
)

var groupedThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?`)

// leadingValue returns the number that text begins with, and how many bytes it
// takes. That is 0 for a time, a date, a fraction, a version or a quantity with a unit.
func leadingValue(text string) (value string, length int) {
	n := numberLength(text)
	if n == 0 {
		return wrappedValue(text)
	}
	value = text[:n]
	if n+1 < len(text) && text[n] == ',' && isDigit(text[n+1]) {
		if grouped := groupedThousands.FindString(text); grouped != "" {
			value, n = strings.ReplaceAll(grouped, ",", ""), len(grouped)
		}
	}
	switch rest := text[n:]; {
	case rest == "":
	case strings.HasPrefix(rest, "%|"), isDigit(rest[0]), isLetter(rest[0]), rest[0] == '_', rest[0] == '/':
		return "", 0
	case len(rest) > 1 && isDigit(rest[1]) && strings.IndexByte(":-.,", rest[0]) >= 0:
		return "", 0
	case rest[0] == '%':
		n++
	}
	return value, n
}

// wrappedValue reads the likes of tensor(0.31), [0.31] and '0.31'.
func wrappedValue(text string) (value string, length int) {
	if text == "" {
		return "", 0
	}
	if quote := text[0]; quote == '"' || quote == '\'' {
		if n := numberLength(text[1:]); n > 0 && n+1 < len(text) && text[n+1] == quote {
			return text[1 : n+1], n + 2
		}
		return "", 0
	}
	n := 0
	for n < min(len(text), maxText) && isWordByte(text[n]) {
		n++
	}
	if n == len(text) || text[n] != '(' && (n > 0 || text[0] != '[' && !strings.HasPrefix(text, "<tf.")) {
		return "", 0
	}
	length = n + closing(text[n:])
	if value = strings.TrimSuffix(number.Bare(text[:length]), "."); value == "" || numberLength(value) != len(value) {
		return "", 0
	}
	return value, length
}

// closing returns the length of the bracketed text that text begins with, or of as much as is worth a look.
func closing(text string) int {
	const longest = 512
	text = text[:min(len(text), longest)]
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '(', '[', '<':
			depth++
		case ')', ']', '>':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// numberLength is the length of the decimal number, NaN or infinity that text begins with.
func numberLength(text string) int {
	n := 0
	if text != "" && (text[0] == '-' || text[0] == '+') {
		n++
	}
	whole := digits(text[n:])
	n += whole
	if n < len(text) && text[n] == '.' {
		if fraction := digits(text[n+1:]); fraction > 0 {
			whole, n = whole+fraction, n+1+fraction
		}
	}
	if whole == 0 {
		for _, word := range []string{"nan", "infinity", "inf"} {
			if end := n + len(word); end <= len(text) && strings.EqualFold(text[n:end], word) && (end == len(text) || !isLetter(text[end])) {
				return end
			}
		}
		return 0
	}
	if n+1 < len(text) && text[n]|0x20 == 'e' {
		exponent := n + 1
		if text[exponent] == '-' || text[exponent] == '+' {
			exponent++
		}
		if d := digits(text[exponent:]); d > 0 {
			n = exponent + d
		}
	}
	return n
}

func digits(text string) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '.' }
