package visible

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for in, want := range map[string]string{
		"plain é 漢字 \ufffd":      "plain é 漢字 \ufffd",
		"\x1b[2J\r\n\t":          "␛[2J␍␊␉",
		"a\u202eb\u200b":         "a<U+202E>b<U+200B>",
		"\u009b\x7f\u2028":       "<U+009B><U+007F><U+2028>",
		"\U000e0041\ufe0f\u3164": "<U+E0041><U+FE0F><U+3164>",
		"\xff\xc3":               "<0xFF><0xC3>",
	} {
		if got := Text(in); got != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
	if got := Lines("a\x1b\nb"); got != "a␛\nb" {
		t.Errorf("Lines = %q", got)
	}
}

func FuzzText(f *testing.F) {
	f.Add("\x1b]0;title\a\u202e\xff")
	f.Fuzz(func(t *testing.T, in string) {
		out := Text(in)
		if !utf8.ValidString(out) || strings.ContainsFunc(out, Hidden) || Text(out) != out {
			t.Errorf("Text(%q) = %q", in, out)
		}
	})
}
