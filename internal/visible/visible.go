// Package visible makes outside text harmless to draw in a terminal.
package visible

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Hidden reports whether a terminal would obey r or draw nothing for it:
// controls, bidirectional and zero-width marks, tags, variation selectors,
// fillers, and unassigned or private code points.
func Hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	const brailleBlank = 0x2800
	return !unicode.IsGraphic(r) || r == brailleBlank ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Text returns s as one line in which every hidden character can be seen:
// ASCII controls as their pictures (␛), others as <U+202E>, and bytes that are
// not UTF-8 as <0xFF>.
func Text(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return Hidden(r) || r == utf8.RuneError }) {
		return s
	}
	const controlPictures = 0x2400
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, "<0x%02X>", s[0])
		case r < ' ':
			b.WriteRune(controlPictures + r)
		case Hidden(r):
			fmt.Fprintf(&b, "<%U>", r)
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// Lines is Text for each line of s, with the line breaks kept.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return strings.Join(lines, "\n")
}
