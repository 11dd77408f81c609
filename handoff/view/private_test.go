package view

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/iotest"
)

func withPrivate(kind Kind, text string, private ...string) Source {
	src := source(kind, text)
	src.Private = private
	return src
}

func TestDefaultLeavesOutPrivateColumns(t *testing.T) {
	for name, c := range map[string]struct {
		src  Source
		want string
	}{
		"none: byte for byte":  {withPrivate(Results, "a,pw\r\n\"1"), "a,pw\r\n\"1"},
		"a log has no columns": {withPrivate(Logs, "pw\n", "pw"), "pw\n"},
		"empty":                {withPrivate(Results, "", "pw"), ""},
		"every row":            {withPrivate(Results, byteOrderMark+"pw,a\r\nhunter2,1\r\nhunter2,\r\n", "pw"), "a\n1\n\n"},
		"echoed by the trial":  {withPrivate(Results, "PW,a,pw\n,1,hunter2\nhunter2,2,hunter2\n", "pw"), "a\n1\n2\n"},
		"GLADOS, YAML configs": {withPrivate(Results, RunColumn+",a\n0,1\n", "pw"), RunColumn + ",a\n0,1\n"},
		"a result's namesake":  {withPrivate(Results, "loss,loss\n0.3,mse\n", "loss"), "loss\n0.3\n"},
	} {
		spec, err := Default(t.Context(), c.src)
		got, failed := render(c.src, spec)
		if err != nil || failed != nil || got != c.want {
			t.Errorf("%s: got %q, %v, %v; want %q", name, got, err, failed, c.want)
		}
	}
}

func TestDefaultFailsClosed(t *testing.T) {
	for cause, text := range map[string]string{
		"line 2 has 2 cells":    "a,b,pw\n1,hunter2\n",
		"not readable":          "a,pw\n\"1,hunter2\n2,hunter2\n",
		`has no column "pw"`:    "a;pw\n1;hunter2\n",
		"every column of this ": "pw\nhunter2\n",
	} {
		src := withPrivate(Results, text, "pw")
		spec, err := Default(t.Context(), src)
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %s", text, err, cause)
		}
		if got, err := render(src, spec); err == nil {
			t.Errorf("%q: the view that came with the error gave %q", text, got)
		}
	}
	src := withPrivate(Results, "a,pw\n1,hunter2\n", "pw")
	for _, spec := range []Spec{{Form: Lines, From: 1, To: 2}, {Form: Failures}, {Form: Table, Columns: columns("pw")}} {
		if got, err := render(src, src.Withhold(spec)); err == nil {
			t.Errorf("%s gave %q", spec, got)
		}
	}
	if told := src.Withhold(Spec{Form: Table, Sort: Sort{Column: Column{Name: "pw"}}}).String(); strings.Contains(told, "pw") {
		t.Errorf("the agent is told %q", told)
	}
}

func TestPrivateWarnings(t *testing.T) {
	for _, c := range []struct {
		kind Kind
		spec Spec
		want string
	}{
		{Results, Spec{}, "adds private columns, which the agent was never told: pw, n"},
		{Results, Spec{Form: Table, Withheld: []string{"n"}}, "told: pw}"},
		{Results, Spec{Form: Table, Withheld: []string{"pw", "n"}}, "[]"},
		{Results, Spec{Form: Table, Columns: columns("a")}, "[]"},
		{Archive, Spec{}, "[]"},
		{Archive, Spec{Member: "configFiles/0.ini"}, "a config holds"},
		{Archive, Spec{Member: "log0.txt"}, "may repeat"},
		{Logs, Spec{}, "may repeat"},
	} {
		if got := fmt.Sprint(withPrivate(c.kind, "x", "pw", "n").PrivateWarnings(c.spec)); !strings.Contains(got, c.want) {
			t.Errorf("%s, %s: got %s, want %s", c.kind, c.spec, got, c.want)
		}
	}
}

func TestErrorLines(t *testing.T) {
	src := withPrivate(Results, "run,pw\n0,hunter2\n", "pw")
	src.Secrets = []string{"sesame"}
	spec := src.Withhold(Spec{Errors: true})
	if _, err := render(src, spec); err == nil {
		t.Error("error lines were added with no log")
	}
	log := record("ERROR", "Trial#0 timed out") + record("INFO", "kept back") + "kept back\n"
	for trial := 1; trial <= 2; trial++ {
		log += record("ERROR", fmt.Sprintf("Trial#%d failed\n  File \"/w/trial%[1]d/a.py\"\nBadLogin: hunter2 sesame\xff", trial))
	}
	src.Log = inMemory([]byte(log))
	const want = "run\n0\n\n# Errors\n# 2 trials (Experiment Run 1, 2): failed\n#     File \"/w/trialN/a.py\"\n#   BadLogin: ******* ******\n" +
		"# 1 trial (Experiment Run 0): timed out\n"
	if got, err := render(src, spec); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}

	var many strings.Builder
	for trial := range 2 * maxErrorsCounted {
		many.WriteString(record("ERROR", fmt.Sprintf("Trial#%d failed\n%slast %[1]d", trial, strings.Repeat(strings.Repeat("é", 160)+"\n", 14))))
	}
	src.Log = inMemory([]byte(many.String()))
	got, err := render(src, spec)
	if err != nil || len(got) > 32_000 || !strings.Contains(got, "last 0\n") || !strings.HasSuffix(got, "# and 1,992 other errors\n") {
		t.Errorf("got %d bytes, %v: %.500q", len(got), err, got)
	}
}

func TestCopyForSpreadsheet(t *testing.T) {
	const harmless = byteOrderMark + "\"a\",b\r\n\r\n-1,+2.5\n-1e-05,-.5E+3\n-inf,-3%\n\"x\r\n=y\", a=b,\n\n-7"
	for text, want := range map[string]string{
		"":                                  "",
		harmless:                            harmless,
		harmless + "\n\n":                   harmless + "\n\n",
		byteOrderMark + "=a,@b\r\n-1,2\r\n": byteOrderMark + "'=a,'@b\r\n-1,2\r\n",
		`"=HYPERLINK(""u"",1)",-3` + "\n":   `"'=HYPERLINK(""u"",1)",-3` + "\n",
		"+x,-1+1,\t=1, =1,\"\r=1\"\n":       "'+x,'-1+1,'\t=1,' =1,\"'\r=1\"\n",
		"a\r=1,b\n":                         "\"a\r=1\",b\n",
	} {
		var got strings.Builder
		if err := CopyForSpreadsheet(&got, iotest.OneByteReader(strings.NewReader(text))); err != nil || got.String() != want {
			t.Errorf("%q: got %q, %v; want %q", text, got.String(), err, want)
		}
	}
	if err := CopyForSpreadsheet(&strings.Builder{}, strings.NewReader("\"a\"b,=1\n")); !errors.Is(err, ErrNotTable) {
		t.Errorf("broken quotes: got %v", err)
	}
}
