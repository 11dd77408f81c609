package metrics

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
)

// read gives the result as "name=value" pairs, or the error.
func read(text string, row int) string {
	result, err := Read(strings.NewReader(text), row)
	if err != nil {
		return err.Error()
	}
	var pairs []string
	for i, name := range result.Names {
		pairs = append(pairs, name+"="+result.Values[i])
	}
	return strings.Join(pairs, " ")
}

func TestEveryFormGivesTheSameResult(t *testing.T) {
	for name, text := range map[string]string{
		"clean":             "loss,acc\n1.5,2\n0.25,3\n",
		"no final newline":  "loss,acc\n1.5,2\n0.25,3",
		"BOM and CRLF":      "\ufeff\"loss\",\"acc\"\r\n\"1.5\",\"2\"\r\n0.25,3\r\n",
		"CR":                "loss,acc\r1.5,2\r0.25,3\r",
		"UTF-16":            "\xff\xfe" + strings.Join(strings.Split("loss,acc\n1.5,2\n0.25,3\n", ""), "\x00") + "\x00",
		"blank lines":       "\n \nloss,acc\n\n1.5,2\n\t\n0.25,3\n\n",
		"trailing commas":   "loss,acc,\n1.5,2\n0.25,3,,\n",
		"padded":            "loss, acc\n 1.5, 2\n0.25, \"3\"\n",
		"semicolons":        "\"loss\";\"acc\"\n1,5;2\n0,25;3\n",
		"Excel's hint":      "sep=;\nloss;acc\n1.5;2\n0.25;3\n",
		"tabs":              "loss\tacc\n1,5\t2\n0,25\t3\n",
		"bars":              "loss|acc\n1.5|2\n0.25|3\n",
		"spaces":            "  loss   acc\n   1.5     2\n  0.25     3\n",
		"savetxt":           "# made by train, v2\n# loss,acc\n1.5,2\n0.25,3\n",
		"savetxt, spaces":   "# loss acc\n1.5 2\n0.25 3\n",
		"savetxt, mixed":    "# loss,acc\n1.5 2\n0.25 3\n",
		"comments":          "# a, \"b\nloss,acc\n# first, second\n1.5,2\n#so,so\n0.25,3\n# took, 3\n",
		"title":             "Results of run 3\n\nloss,acc\n1.5,2\n0.25,3\n",
		"title with comma":  "Results, final\nloss,acc\n1.5,2\n0.25,3\n",
		"padded title":      "Results,\n,\nloss,acc\n1.5,2\n0.25,3\n",
		"title over spaces": "Results of training\nloss acc\n1.5 2\n0.25 3\n",
		"header repeated":   "loss,acc\n1.5,2\nloss,acc\n0.25,3\nloss,acc\n",
		"JSON Lines":        "# log\n{\"loss\": 1.5, \"acc\": 2}\n\n{\"acc\": \"3\", \"loss\": 0.25}\n",
		"indented JSON":     "{\n  \"loss\": 1.5,\n  \"acc\": 2\n}\n{\n  \"loss\": 0.25,\n  \"acc\": 3\n}",
	} {
		if first, last := read(text, 1), read(text, LastRow); first != "loss=1.5 acc=2" || last != "loss=0.25 acc=3" {
			t.Errorf("%s: the first row is %q, and the last %q", name, first, last)
		}
	}
}

func TestLastRow(t *testing.T) {
	for text, want := range map[string]string{
		"epoch,loss\n0,0.9\n1,0.2\n2,\n":                           "epoch=2 loss=",
		"epoch,loss\n0,0.9\n1,\n2,\n":                              "epoch=2 loss=",
		"epoch,loss\n0,0.9\n,\n1,0.2\n2,\n":                        "epoch=2 loss=",
		"epoch,loss\n0,0.9\n1,nan\n":                               "epoch=1 loss=nan",
		"epoch,train,val\n0,,0.5\n0,0.9,\n1,,0.7\n1,0.3,\n":        "epoch=1 train=0.3 val=0.7",
		"epoch,train,val\n0,,0.5\n0,0.9,\n":                        "epoch=0 train=0.9 val=0.5",
		"epoch,train,test\n0,0.9,\n1,0.3,\n2,,0.8\n":               "epoch=2 train=0.3 test=0.8",
		"epoch,train,val\n0,0.9,\n1,0.3,0.7\n2,0.2,\n":             "epoch=2 train=0.2 val=0.7",
		"epoch,train,val\n0,0.9,\n1,0.3,0.7\n2,,\n":                "epoch=2 train= val=0.7",
		`{"train": 1}` + "\n" + `{"val": {"acc": 2}}`:              "train=1 val.acc=2",
		`{"e": 0, "loss": 1}` + "\n" + `{"e": 1, "loss": null}`:    "e=1 loss=",
		`{"a": NaN, "b": -Infinity, "c": "NaN \"x", "d": [1e-05]}`: `a=nan b=-inf c=NaN "x d=[1e-05]`,
		"\"\";\"loss\";\"acc\"\n\"1\";10,250;1\n":                  "=1 loss=10.250 acc=1",
		"layers;loss\n64,32;0.5\n":                                 "layers=64,32 loss=0.5",
		"val loss\n0.5\n":                                          "val loss=0.5",
		"Results of run 3\nloss\n0.5\n":                            "loss=0.5",
		"# loss\n0.5\n":                                            "loss=0.5",
		"#,loss\n1,0.5\n":                                          "#=1 loss=0.5",
		"colour,loss\nred,0.9\n#ff0000,0.5\n":                      "colour=#ff0000 loss=0.5",
		"loss,acc\ntensor(0.3, device='cuda:0'),0.9\n":             "loss=tensor(0.3, device='cuda:0') acc=0.9",
		"note,n\n\"a\n\n# b, \"\"c\"\"\",1\n":                      "note=a\n\n# b, \"c\" n=1",
		"a,b\n x , 1\n":                                            "a= x  b=1",
		"size,note\n5\",\n":                                        `size=5" note=`,
		"Title\nname,state\na,ok\nb,bad\n":                         "name=b state=bad",
		"model,acc\na,NA\nb,0.5\n":                                 "model=b acc=0.5",
		"h\nrow1\nrow2\n":                                          "h=row2",
		"loss,acc\n0.2,0.9\n,\n":                                   "has only empty cells on line 3, which is how pandas writes a row of NaN",
		"loss\n0.2\n\"\"\n":                                        "has only empty cells on line 3",
		"a\tb\n\t1\n2\t\n\t\n":                                     "has only empty cells on line 4",
		"":                                                         "is empty",
		"a,b\n":                                                    "has a header but no row",
		"0.5,0.9\n0.4,0.8\n":                                       "has no header: line 1",
		"0.5\n":                                                    "has no header",
		"0.5 0.9\n":                                                "has no header",
		"0,5;0,9\n0,4;0,8\n":                                       "has no header",
		"loss,0.5\nacc,0.9\n":                                      "has no header",
		"loss: 0.5\nacc: 0.9\n":                                    "has no header",
		"epoch=1,loss=0.5\nepoch=2,loss=0.4\n":                     "has no header",
		"time,loss\ns,nats\n1,0.5\n":                               "has two lines that could be its header, 1 and 2",
		"1,2\na,b\n3,4\n":                                          "has two lines that could be its header",
		"a,b\n1,2\n3\n":                                            "has 1 cells on line 3 but 2 in the header",
		"a,b\n0,5,0,9\n":                                           "has 4 cells on line 2 but 2 in the header",
		"loss\n0,5\n":                                              "has 2 cells on line 2 but 1 in the header",
		"a;b\n1\n":                                                 "has 1 cells on line 2 but 2 in the header",
		"a\tb\n1,234\t5\n":                                         "has 1,234 on line 2, whose comma could mark decimals or thousands",
		"a,b\n1,2\n\"3,4\n5,6\n":                                   "has a quote on line 3 that is never closed",
		`{"a": 1}` + "\n" + `{"a": 2`:                              "begins as JSON Lines, but line 2 is not one JSON object",
		`{"a": 1}{"a": 2}`:                                         "begins as JSON Lines, but line 1",
		`{"a": 1}` + "\n7":                                         "begins as JSON Lines, but line 2",
		"{'a': 1}\n":                                               "begins as JSON Lines, but line 1",
		`[{"a": 1}]`:                                               "is a JSON array",
		"a\n\xe9\n":                                                "is not UTF-8 text",
		"a\x00,\x00b\x00\n\x001\x00,\x002\x00":                     "is not UTF-8 text",
		"a\n" + strings.Repeat("1", 2*maxRow):                      "has a row of more than 1 MiB",
	} {
		got := read(text, LastRow)
		if isValues := strings.Contains(want, "="); got != want && (isValues || !strings.HasPrefix(got, want)) {
			t.Errorf("%.60q: got %.100q, want %q", text, got, want)
		}
	}
}

func TestNumberedRow(t *testing.T) {
	const text = "a,b\n1,\n,2\n,\n3,4\n"
	for row, want := range map[int]string{FirstLine: "a=a b=b", 1: "a=1 b=", 2: "a= b=2", 3: "has only empty cells on line 4, which is how pandas writes a row of NaN"} {
		if got := read(text, row); got != want {
			t.Errorf("row %d: got %q, want %q", row, got, want)
		}
	}
	if got, want := read("a\n1\n2\n", 9), "ends at row 2, but trialResultLineNumber is 9"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailedReadIsNoResult(t *testing.T) {
	if _, err := Read(io.MultiReader(strings.NewReader("a\n1\n2"), iotest.ErrReader(io.ErrClosedPipe)), LastRow); !errors.Is(err, ErrUnreadable) {
		t.Errorf("got %v", err)
	}
}

func TestManyKeysAreRefused(t *testing.T) {
	var text strings.Builder
	for i := range maxKeys + 1 {
		fmt.Fprintf(&text, "{\"k%d\": 1}\n", i)
	}
	if got := read(text.String(), LastRow); got != errManyKeys.Error() {
		t.Errorf("got %.80q", got)
	}
}

// heapAtEnd records the live heap when a reader is read.
type heapAtEnd struct{ bytes uint64 }

func (h *heapAtEnd) Read([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	h.bytes = stats.HeapAlloc
	return 0, io.EOF
}

func TestMemoryStaysFlat(t *testing.T) {
	block, heap := strings.Repeat("1,"+strings.Repeat("x", 250)+"\n", 4096), &heapAtEnd{}
	parts := []io.Reader{strings.NewReader("n,note\n")}
	for range 64 {
		parts = append(parts, strings.NewReader(block))
	}
	result, err := Read(io.MultiReader(append(parts, heap, strings.NewReader("2,end"))...), LastRow)
	if err != nil || result.Values[1] != "end" || heap.bytes > 16<<20 {
		t.Errorf("got %v, %v, with %d bytes live after 64 MiB", result, err, heap.bytes)
	}
}
