package engine

import (
	"fmt"
	"strings"
	"testing"
)

func TestReadResult(t *testing.T) {
	const clean, three = `["a" "b"] ["1" "2"]`, "h\nrow1\nrow2\nrow3\n"
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"a,b\n1,2\n", 1, clean},
		{"a,b\n1,2", -1, clean},
		{"\ufeffa,b\r\n1,2\r\n", 1, clean},
		{"\ufeff\"a\",\"b\"\n\"1\",\"2\"\n", 1, clean},
		{"\xff\xfea\x00,\x00b\x00\n\x001\x00,\x002\x00", 1, clean},
		{"\n \na,b\n,\n\r\n1,2\n\n , \n", 1, clean},
		{"a,b\n1,2\n\n,\n", -1, clean},
		{"a,b\n1,2,\n", 1, clean},
		{"a,b,\n1,2\n", 1, clean},
		{"a,b\n5\",\n", 1, `["a" "b"] ["5\"" ""]`},
		{three, 0, `["h"] ["h"]`},
		{three, 2, `["h"] ["row2"]`},
		{three, -1, `["h"] ["row3"]`},
		{"h\n" + strings.Repeat("1\n", maxResultRow) + "2", -1, `["h"] ["2"]`},
		{three, 9, "ends at row 3, but trialResultLineNumber is 9"},
		{"", 1, "is empty"},
		{"a,b\n", 1, "has a header but no row"},
		{"a,b\n", -1, "has a header but no row"},
		{"a,b\n1\n", 1, "has 1 cells in the row but 2 in the header"},
		{"a,b\n1,2,3\n", 1, "has 3 cells in the row but 2 in the header"},
		{"a\n\xe9\n", 1, "is not UTF-8 text"},
		{"a\n" + strings.Repeat("1", 2*maxResultRow), 1, "has a row of more than 1 MiB"},
	} {
		header, row, err := readResult(strings.NewReader(c.text), c.line)
		got := fmt.Sprintf("%q %q", header, row)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("line %d of %.40q: got %.80s, want %s", c.line, c.text, got, c.want)
		}
	}
}
