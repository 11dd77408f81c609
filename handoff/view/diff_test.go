package view

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// spell writes a diff as text, a line for each difference.
func spell(t *testing.T, before, after Source, member string) string {
	t.Helper()
	d, err := Compare(t.Context(), before, after, member)
	if err != nil {
		t.Fatal(err)
	}
	lines := append([]string{fmt.Sprintf("+%d -%d ~%d", d.Added, d.Removed, d.Changed)}, d.Notes...)
	for i := 0; d.Table != nil && i < d.Table.Len(); i++ {
		old, fresh, err := d.Table.Row(i)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprint(old, fresh))
	}
	return strings.Join(lines, "\n") + spellLines(d.Lines)
}

func spellLines(lines []DiffLine) (text string) {
	for _, line := range lines {
		text += fmt.Sprintf("\n%c%s", line.Op, line.Text)
	}
	return text
}

func TestTableDiff(t *testing.T) {
	recorded := func(name string) string {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	const header = "Experiment Run,loss,x\n"
	for name, c := range map[string]struct{ before, after, want string }{
		"a recorded failure":  {recorded("addnums.csv"), recorded("one-trial-failed.csv"), "+0 -1 ~0\n[1 5 6 -4] []"},
		"run numbers shift":   {header + "0,5,1\n1,6,2\n2,7,3\n", header + "0,6,2\n1,8,3\n2,9,4\n", "+1 -1 ~1\n[3 7] [3 8]\n[] [4 9]\n[1 5] []"},
		"other spellings":     {header + "0,0.10,1\n1,-0,2\n", byteOrderMark + "x,loss\r\n\r\n\"1.0\",1e-1\r\n2,0\r\n", "+0 -0 ~0"},
		"repeated parameters": {header + "0,5,1\n1,6,1\n", header + "0,5,1\n1,7,1\n2,8,1\n", "+1 -0 ~1\n[1 6] [1 7]\n[] [1 8]"},
		"no parameter column": {"a\n1\n2\n", "a\n1\n3\n", "+0 -0 ~1\n[2] [3]"},
		"a result named x":    {"x,x\n5,1\n", "x,x\n6,1\n", "+0 -0 ~1\n[1 5] [1 6]"},
		"cells do not merge":  {"a,b,x\nab,c,1\n", "a,b,x\na,bc,1\n", "+0 -0 ~1\n[1 ab c] [1 a bc]"},
		"columns come and go": {"a,x\n1,1\n", "b,x\n1,1\n", "+0 -0 ~0\nnew columns: b\ncolumns gone: a"},
		"ragged":              {"a,x\n1,1\n", "a,x\n1,1\n2\n", "+0 -0 ~0\nnot compared: 1 ragged row"},
		"not a table":         {"a\n", "a\n\"b\n", "+1 -0 ~0\n@line 1\n a\n+\"b"},
	} {
		after := source(Results, c.after)
		after.Parameters = []string{"x", "y"}
		if got := spell(t, source(Results, c.before), after, ""); got != c.want {
			t.Errorf("%s:\n%s\nwant:\n%s", name, got, c.want)
		}
	}
}

func TestLogDiffIgnoresTimes(t *testing.T) {
	before := record("INFO", "one") + "b\nc\nd\ne\n"
	after := strings.Replace(before, "07:07:09", "11:12:13", 1) + record("ERROR", "new")
	if got, want := spell(t, source(Logs, before), source(Logs, after), ""), "+1 -0 ~0\n@line 4\n d\n e\n+ERROR | glados.experiment | new"; got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestLogDiffSaysWhereItStopped(t *testing.T) {
	long := strings.Repeat("a\n", maxDiffLines)
	if got := spell(t, source(Logs, long), source(Logs, long+"b\n"), ""); !strings.Contains(got, "only the first 200,000 lines") {
		t.Errorf("got:\n%s", got)
	}
}

func TestDiffMasksBothSides(t *testing.T) {
	after := source(Logs, "b\n")
	after.Secrets = []string{"known"}
	if got := spell(t, source(Logs, "known\n"), after, ""); strings.Contains(got, "known") {
		t.Errorf("got:\n%s", got)
	}
}

func TestArchiveDiff(t *testing.T) {
	before, after := zipOf("same", "1", "edited", "1\n", "gone", ""), zipOf("new", "12", "edited", "2\n", "same", "1")
	if got, want := spell(t, before, after, ""), "+1 -1 ~1\n~edited (changed, 2 B → 2 B)\n-gone (removed)\n+new (new, 2 B)"; got != want {
		t.Errorf("got:\n%s", got)
	}
	if got, want := spell(t, before, after, "edited"), "+1 -1 ~0\n@line 1\n-1\n+2"; got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestSourceDiff(t *testing.T) {
	before, after := zipOf("a.py", "x = 1\n", "same", "s"), zipOf("a.py", "x = 2\n", "same", "s", "weights", "\x00")
	lines, err := SourceDiff(t.Context(), before.Data, after.Data)
	if got, want := spellLines(lines), "\n=a.py (changed, 6 B → 6 B)\n@line 1\n-x = 1\n+x = 2\n=weights (new, 1 B)\n@not shown: binary"; err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
	lines, err = SourceDiff(t.Context(), nil, before.Data)
	if err != nil || !slices.Contains(lines, DiffLine{Added, "x = 1"}) {
		t.Errorf("a first revision: %v, %v", lines, err)
	}
}

func TestSourceDiffDoesNotTrustChecksums(t *testing.T) {
	before, after := zipOf("a.py", "plumless"), zipOf("a.py", "buckeroo") // one CRC-32
	if got := spell(t, before, after, ""); got != "+0 -0 ~0" {
		t.Fatalf("the checksums differ: %s", got)
	}
	if lines, err := SourceDiff(t.Context(), before.Data, after.Data); err != nil || !slices.Contains(lines, DiffLine{Added, "buckeroo"}) {
		t.Errorf("got %v, %v", lines, err)
	}
}

func TestAHugeListOfMembersIsRefused(t *testing.T) {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for range maxDirectoryBytes/60_000 + 1 {
		_, _ = w.CreateRaw(&zip.FileHeader{Name: "a", Comment: strings.Repeat("c", 60_000)})
	}
	_ = w.Close()
	if _, err := OpenZip(inMemory(b.Bytes()), nil); err == nil || !strings.Contains(err.Error(), "list of members is over") {
		t.Errorf("got %v", err)
	}
}

// Members are found by binary search, so their order must be a total one.
func TestEveryMemberIsFound(t *testing.T) {
	names := []string{""}
	for i := 0; len(names[i]) < 4; i++ {
		for _, c := range "0.1a9" {
			names = append(names, names[i]+string(c))
		}
	}
	var files []string
	for _, name := range names[1:] {
		files = append(files, name, "")
	}
	z, _ := OpenZip(zipOf(files...).Data, nil)
	for _, name := range names[1:] {
		if _, err := z.Text(t.Context(), name); err != nil {
			t.Fatal(err)
		}
	}
}

func TestManyScatteredChangesStayApart(t *testing.T) {
	var before, after strings.Builder
	for i := range 30_000 {
		if fmt.Fprintln(&before, i); i%7 != 0 {
			fmt.Fprintln(&after, i)
		}
		if i%5 == 0 {
			fmt.Fprintln(&after, "new", i)
		}
	}
	d, err := Compare(t.Context(), source(Logs, before.String()), source(Logs, after.String()), "")
	if err != nil || d.Added < 6000 || d.Added > 6060 || d.Added-d.Removed != 6000-4286 {
		t.Errorf("+%d -%d, %v; want about +6000 -4286", d.Added, d.Removed, err)
	}
}
