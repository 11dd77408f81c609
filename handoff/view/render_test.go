package view

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

func source(kind Kind, text string) Source { return Source{Kind: kind, Data: inMemory([]byte(text))} }

func render(src Source, spec Spec) (string, error) {
	var out strings.Builder
	err := Render(context.Background(), &out, src, spec)
	return out.String(), err
}

// zipOf packs names and contents, given in turn.
func zipOf(files ...string) Source {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for i := 0; i < len(files); i += 2 {
		f, _ := w.Create(files[i])
		_, _ = io.WriteString(f, files[i+1])
	}
	_ = w.Close()
	return source(Archive, b.String())
}

func columns(names ...string) (list []Column) {
	for _, name := range names {
		list = append(list, Column{Name: name})
	}
	return list
}

func where(column, op, value string) []Filter { return []Filter{{Column{Name: column}, op, value}} }

const trials = "run,loss,opt\n0,0.30,adam\n1,ERROR,sgd\n2,1e-2,adam\n3,,sgd\n4,10,sgd\n5,-inf,sgd\n6,nan,adam\n7,9,adam\n"

var byLoss = Sort{Column: Column{Name: "loss"}}

func record(level, message string) string {
	return "2027-01-02T07:07:09.453+00:00 | " + level + " | glados.experiment | " + message + "\n"
}

func TestTableViews(t *testing.T) {
	run := columns("run")
	for name, c := range map[string]struct {
		spec Spec
		want string
	}{
		"the best, spelled as stored": {Spec{Form: Table, Sort: byLoss, Limit: 3}, "run,loss,opt\n5,-inf,sgd\n2,1e-2,adam\n0,0.30,adam\n"},
		"failures never lead":         {Spec{Form: Table, Columns: run, Sort: Sort{Column: byLoss.Column, Descending: true}, Limit: 5}, "run\n4\n7\n0\n2\n5\n"},
		"empty cells come last":       {Spec{Form: Table, Columns: run, Sort: byLoss}, "run\n5\n2\n0\n7\n4\n1\n6\n3\n"},
		"ties keep their order":       {Spec{Form: Table, Columns: run, Sort: Sort{Column: Column{Name: "opt"}, Descending: true}, Limit: 3}, "run\n1\n3\n4\n"},
		"limit alone":                 {Spec{Form: Table, Columns: run, Limit: 1}, "run\n0\n"},
		"below":                       {Spec{Form: Table, Columns: run, Filters: where("loss", "<", "9")}, "run\n0\n2\n5\n"},
		"at least":                    {Spec{Form: Table, Columns: run, Filters: where("loss", ">=", "9")}, "run\n4\n7\n"},
		"equal numbers":               {Spec{Form: Table, Columns: run, Filters: where("loss", "=", ".3")}, "run\n0\n"},
		"unequal passes no failure":   {Spec{Form: Table, Columns: run, Filters: where("loss", "!=", "10")}, "run\n0\n2\n5\n7\n"},
		"text":                        {Spec{Form: Table, Columns: run, Filters: slices.Concat(where("opt", "!=", "sgd"), where("loss", "~", "e"))}, "run\n2\n"},
		"statistics": {
			Spec{Form: Statistics, Columns: columns("loss", "opt"), Filters: where("run", ">", "2")},
			"column,numbers,not_numbers,min,max,mean,stddev\nloss,3,2,-inf,10,-inf,\nopt,0,5,,,,\n",
		},
	} {
		for variant, text := range map[string]string{
			"clean":      trials,
			"BOM, CRLF":  byteOrderMark + strings.ReplaceAll(trials, "\n", "\r\n"),
			"blank rows": "\n" + strings.ReplaceAll(trials, "\n", "\n\n,,\n \n"),
			"quoted":     byteOrderMark + `"` + strings.TrimSuffix(strings.NewReplacer(",", `","`, "\n", "\"\n\"").Replace(trials), "\n\""),
			"spaced":     strings.ReplaceAll(trials, ",", ", "),
		} {
			if got, err := render(source(Results, text), c.spec); err != nil || got != c.want {
				t.Errorf("%s, %s: got %q, %v; want %q", name, variant, got, err, c.want)
			}
		}
	}
}

func TestOtherViews(t *testing.T) {
	failed := record("ERROR", "Trial#3 failed") + "Traceback\n  line | ERROR | 2\n"
	log := record("INFO", "a | ERROR | b") + "private\n" + failed + record("WARNING", "w") + "private\n" + failed
	long := strings.Repeat("é", blockSize) + "\n"
	archive := zipOf("log10.txt", "a\nb\n", "dir/", "", "log2.txt", "", "../up.csv", trials)
	for name, c := range map[string]struct {
		src  Source
		spec Spec
		want string
	}{
		"whole, byte for byte": {source(Results, byteOrderMark+"a,b\r\n\r\n\"1"), Spec{}, byteOrderMark + "a,b\r\n\r\n\"1"},
		"empty":                {source(Logs, ""), Spec{}, ""},
		"lines":                {source(Logs, "a\nb\r\nc\nd"), Spec{Form: Lines, From: 2, To: 3}, "b\r\nc\n"},
		"lines to the end":     {source(Logs, "a\nb"), Spec{Form: Lines, From: 2, To: 9}, "b"},
		"a long line":          {source(Logs, long+long+"c\n"), Spec{Form: Lines, From: 2, To: 2}, long},
		"failures":             {source(Logs, log), Spec{Form: Failures}, failed + failed},
		"members":              {archive, Spec{}, fmt.Sprintf("member,bytes\n../up.csv,%d\nlog2.txt,0\nlog10.txt,4\n", len(trials))},
		"a member":             {archive, Spec{Member: "log10.txt"}, "a\nb\n"},
		"a member's table":     {archive, Spec{Member: "../up.csv", Form: Table, Columns: columns("opt"), Limit: 1}, "opt\nadam\n"},
		"around bad bytes":     {source(Results, "a,b\n1,\xff\n"), Spec{Form: Table, Columns: columns("a")}, "a\n1\n"},
		"one of two namesakes": {source(Results, "x,x\n1,2\n"), Spec{Form: Table, Columns: []Column{{"x", 2}}}, "x\n2\n"},
		"ragged rows left out": {source(Results, "a,b\nprivate\n1,2\nprivate,3,4\n"), Spec{Form: Table, Columns: columns("a"), SkipRagged: true}, "a\n1\n"},
		"seeds past 2^53": {
			source(Results, "seed\n9007199254740993\n9007199254740992\n"),
			Spec{Form: Table, Filters: where("seed", "=", "9007199254740992")}, "seed\n9007199254740992\n",
		},
	} {
		if got, err := render(c.src, c.spec); err != nil || got != c.want {
			t.Errorf("%s: got %.200q, %v; want %.200q", name, got, err, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	table, onlyA := source(Results, trials), Spec{Form: Table, Columns: columns("a")}
	for cause, c := range map[string]struct {
		src  Source
		spec Spec
	}{
		`no column "a"`:                  {table, onlyA},
		`no column "filter"`:             {table, Spec{Form: Statistics, Filters: where("filter", "=", "1")}},
		`no column "sort"`:               {table, Spec{Form: Table, Sort: Sort{Column: Column{Name: "sort"}}}},
		`columns named "a" has changed`:  {source(Results, "a,a\n1,2\n"), onlyA},
		"line 3 has 3 cells":             {source(Results, "a,b\n1,2\n1,2,3\n"), onlyA},
		"line 2 has 1 cell":              {source(Results, "a,b\n2\n"), Spec{Form: Statistics}},
		"line 2: extraneous or missing":  {source(Results, "a,b\n\"1,2\n3,4\n"), onlyA},
		"a row is longer than 1 MiB":     {source(Results, "a\n"+strings.Repeat(",", 10<<20)), onlyA},
		"over 20,000 columns":            {source(Results, strings.Repeat("a,", maxColumns)), onlyA},
		"it is empty":                    {source(Results, ""), onlyA},
		"line 2 of this view is not UTF": {source(Logs, "a\n\xe9\n"), Spec{}},
		"line 1 of this view is not UTF": {source(Logs, "\xc3"), Spec{}},
		"need a table or statistics":     {table, Spec{Columns: columns("run")}},
		"a limit needs a table":          {table, Spec{Form: Statistics, Limit: 1}},
		"negative":                       {table, Spec{Form: Table, Limit: -1}},
		"needs a lines view":             {table, Spec{From: 1, To: 1}},
		"is not a range":                 {table, Spec{Form: Lines, From: 2}},
		"unknown form":                   {table, Spec{Form: "newer"}},
		"unknown comparison":             {table, Spec{Form: Table, Filters: where("run", "", "1")}},
		"< needs a number":               {table, Spec{Form: Table, Filters: where("run", "<", "0,5")}},
		"no line 10":                     {table, Spec{Form: Lines, From: 10, To: 10}},
		"no ERROR record":                {table, Spec{Form: Failures}},
		"only an archive":                {table, Spec{Member: "a"}},
		"not readable as an archive":     {source(Archive, "text"), Spec{}},
		`no member "b"`:                  {zipOf("a", ""), Spec{Member: "b"}},
		"several members":                {zipOf("a", "1", "a", "2"), Spec{Member: "a"}},
		"over the limit of 64 MiB":       {declaring(1 << 40), Spec{Member: "bomb"}},
		"unpacking bomb":                 {declaring(10), Spec{Member: "bomb"}},
	} {
		if got, err := render(c.src, c.spec); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %.100q, %v; want an error with %q", got, err, cause)
		}
	}
}

// declaring returns an archive whose one member has 1,000 bytes, and claims another size.
func declaring(size uint64) Source {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	f, _ := w.CreateRaw(&zip.FileHeader{Name: "bomb", UncompressedSize64: size, CompressedSize64: 1000})
	_, _ = f.Write(make([]byte, 1000))
	_ = w.Close()
	return source(Archive, b.String())
}

type failingAt struct{ io.ReaderAt }

var errForged = errors.New("a chunk is forged")

func (f failingAt) ReadAt(p []byte, off int64) (int, error) {
	if off+int64(len(p)) > blockSize*3/2 {
		return 0, errForged
	}
	return f.ReaderAt.ReadAt(p, off)
}

func TestAFailedReadIsNeverAShortView(t *testing.T) {
	src := source(Results, strings.Repeat(record("ERROR", "a"), 40_000))
	damaged := Source{Kind: Results, Data: io.NewSectionReader(failingAt{src.Data}, 0, src.Data.Size())}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, spec := range []Spec{{}, {Form: Table}, {Form: Statistics}, {Form: Failures}, {Form: Lines, From: 1, To: 1e6}} {
		if _, err := render(damaged, spec); !errors.Is(err, errForged) {
			t.Errorf("%v: %v", spec, err)
		}
		if err := Render(cancelled, io.Discard, src, spec); !errors.Is(err, context.Canceled) {
			t.Errorf("%v, cancelled: %v", spec, err)
		}
	}
	if _, err := Inspect(t.Context(), damaged); !errors.Is(err, errForged) {
		t.Errorf("Inspect: %v", err)
	}
}

func TestALimitIsTheStartOfTheFullSortOnScreenAndInTheRelease(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := "run,loss\n"
	for i := range 3000 {
		text += fmt.Sprintf("%d,%s\n", i, []string{"", "ERROR", fmt.Sprint(random.IntN(300))}[min(random.IntN(9), 2)])
	}
	src := source(Results, text)
	for _, sort := range []Sort{byLoss, {Column: byLoss.Column, Descending: true}} {
		full, _ := render(src, Spec{Form: Table, Sort: sort})
		for _, limit := range []int{1, 7, 400, 2999, 5000} {
			spec := Spec{Form: Table, Sort: sort, Limit: limit}
			got, _ := render(src, spec)
			grid, _ := Select(t.Context(), src.Data, spec)
			shown := "run,loss\n"
			for i := range grid.Len() {
				row, _ := grid.Row(i)
				shown += strings.Join(row, ",") + "\n"
			}
			if !strings.HasPrefix(full, got) || grid.Len() != min(limit, 3000) || shown != got {
				t.Errorf("%s: %d rows, and the screen agrees: %v", spec, grid.Len(), shown == got)
			}
		}
	}
}

func TestDescriptionKeepsWhatIsWithheld(t *testing.T) {
	spec := Spec{Form: Table, Columns: columns("run"), Filters: where("patient", "=", "Q-17"), Sort: byLoss, Limit: 5}
	if got, want := spec.String(), "the first 5 rows by a withheld column, lowest first, filtered by the operator, 1 chosen column"; got != want {
		t.Errorf("the agent is told %q", got)
	}
	if got, want := spec.Describe(), "the first 5 rows by loss, lowest first where patient = Q-17, only run"; got != want {
		t.Errorf("the operator is told %q", got)
	}
	long := strings.Repeat("語", 1000)
	spec.Columns, spec.Member, spec.Sort.Column.Name, spec.SkipRagged = nil, long, long, true
	if got := spec.String(); len(got) >= 500 || !utf8.ValidString(got) {
		t.Errorf("%d bytes: %q", len(got), got)
	}
}

func TestSpecSurvivesStorage(t *testing.T) {
	src := source(Results, "a\xff,b,b\n1,2,3\n")
	grid, _ := Select(t.Context(), src.Data, Spec{})
	spec := Spec{Form: Table, Columns: grid.Columns[2:], Sort: Sort{Column: grid.Columns[0], Descending: true}, Filters: []Filter{{grid.Columns[1], "=", "2"}}, Limit: 1}
	var back Spec
	stored, err := json.Marshal(spec)
	if err = errors.Join(err, json.Unmarshal(stored, &back)); err != nil {
		t.Fatal(err)
	}
	if got, err := render(src, back); got != "b\n3\n" || back.Describe() != spec.Describe() {
		t.Errorf("%s gives %q, %v", stored, got, err)
	}
}

func FuzzRender(f *testing.F) {
	for _, seed := range []string{trials, "a,a\n\"1\n2\",\xff\n3", record("ERROR", "Trial#1 x") + "y"} {
		f.Add(seed, trials)
	}
	f.Fuzz(func(t *testing.T, text, earlier string) {
		for _, spec := range []Spec{{}, {Form: Table, Sort: byLoss, SkipRagged: true}, {Form: Statistics}, {Form: Failures}, {Form: Lines, From: 2, To: 3}} {
			if got, err := render(source(Results, text), spec); err == nil && !utf8.ValidString(got) {
				t.Errorf("%v gave %q", spec, got)
			}
		}
		_, _ = NewPlot(t.Context(), inMemory([]byte(text)), PlotSpec{X: Column{Name: "run"}, Y: byLoss.Column})
		_, err := Compare(t.Context(), source(Results, earlier), source(Results, text), "")
		if facts, inspectErr := Inspect(t.Context(), source(Results, text)); err != nil || inspectErr != nil || facts.Bytes != int64(len(text)) {
			t.Error(err, inspectErr, facts)
		}
	})
}
