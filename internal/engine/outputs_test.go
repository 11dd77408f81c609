package engine

import (
	"errors"
	"image/png"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/testkit"
)

// recorded is a manifest that GLADOS ran.
func recorded(name, executable string) *experiment.Experiment {
	m := must(experiment.Parse(must(os.ReadFile("testdata/" + name + "/manifest.yml"))))
	m.Executable = executable
	return m
}

func TestMatchesGLADOS(t *testing.T) {
	l := newLab(t, Config{})
	adder := shell(`y=$(sed -n 's/^y = //p' "$1"); printf 'Addition,Subtraction\r\n%d,%d\r\n' $((x+y)) $((x-y)) >AddNumResult.csv; echo done`)
	id := l.complete(adder, recorded("addNums", "main.sh"))
	l.wantResults(id, string(must(os.ReadFile("testdata/addNums/results.csv"))))
	members := l.archive(id)
	for name, want := range (files{
		"configFiles/": "", "log0.txt": "done\n", "configFiles/0.ini": "[DEFAULT]\n\nx = 1\ny = 1\n", "AddNumResult0.csv": "Addition,Subtraction\r\n2,0\r\n",
	}) {
		if got, ok := members[name]; !ok || got != want || len(members) != 301 {
			t.Errorf("%s is %q, among %d members", name, got, len(members))
		}
	}
	form := regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d \| INFO \| glados\.experiment \| .+\n$`)
	for line := range strings.Lines(must(l.download(id, glados.Logs))) {
		if !form.MatchString(line) {
			t.Errorf("log line %q", line)
		}
	}
	if row := l.Progress(id); row.Current != 100 || row.Total != 100 || row.StartedOn == 0 {
		t.Errorf("row %+v", row)
	}

	joiner := shell(`echo Combined >stringResult.csv; sed -n 's/.* = //p' "$1" | tr -d '\n' >>stringResult.csv`)
	l.wantResults(l.complete(joiner, recorded("multiString", "main.sh")), string(must(os.ReadFile("testdata/multiString/results.csv"))))

	quoter := shell(`printf 'a,b,c,d,e\r\n"1,2","q""r","l1\r\nl2", sp ,é\r\n' >r.csv`)
	l.wantResults(l.complete(quoter, sweep("main.sh", 2)),
		"Experiment Run,a,b,c,d,e,x\n0,\"1,2\",\"q\"\"r\",\"l1\nl2\", sp ,é,1\n1,\"1,2\",\"q\"\"r\",\"l1\nl2\", sp ,é,2\n")

	l.wantResults(l.complete(shell(`printf 'cwd,argv1\n%s,%s' ${PWD##*/} $1 >r.csv`), sweep("main.sh", 2)),
		"Experiment Run,cwd,argv1,x\n0,trial0,../configFiles/0.ini,1\n1,trial1,../configFiles/1.ini,2\n")
}

func TestYAMLRunsHaveParameterColumns(t *testing.T) {
	l := newLab(t, Config{})
	id := l.complete(shell(`echo seen >AddNumResult.csv; tr -d '\n' <"$1" >>AddNumResult.csv`), recorded("addNumsYaml", "main.sh"))
	if got := must(l.download(id, glados.Results)); !strings.HasPrefix(got, "Experiment Run,seen,x,y\n0,x: 1y: 1,1,1\n1,x: 1y: 2,1,2\n") {
		t.Errorf("got %q", got)
	}
	if got := l.archive(id)["configFiles/0.yaml"]; got != "x: 1\ny: 1\n" {
		t.Errorf("the config is %q", got)
	}
}

func TestFailedTrialsKeepTheirRows(t *testing.T) {
	l := newLab(t, Config{})
	id := l.complete(shell(`case $x in
1) echo out; echo 'no module named q' >&2; exit 1;;
2) echo 'a warning' >&2;;
3) echo waiting; sleep 30;;
4) exit 0;;
5) printf 'h\n1,2\n' >r.csv; exit 0;;
6) printf 'h\n6\n' >r.csv; exit 2;;
esac`+writeX), sweep("main.sh", 6, "timeout: 3"))
	l.wantResults(id, "Experiment Run,h,x,Trial Status\n0,,1,failed\n1,2,2,passed\n2,,3,timed out\n3,,4,failed\n4,,5,failed\n5,,6,failed\n")
	l.wantLog(id, "| ERROR | glados.experiment | Trial#0 failed: it exited with code 1\nstdout:\nout\nstderr:\nno module named q\n", "Trial#2 timed out",
		`"r.csv" was not written`, "has 2 cells on line 2 but 1 in the header", "1 passed, 5 failed")
	if n := strings.Count(must(l.download(id, glados.Logs)), "| Trial#"); n != 5 {
		t.Errorf("%d records of failures", n)
	}
	if members := l.archive(id); members["log0.txt"] != "out\nno module named q\n" || members["log2.txt"] != "waiting\n" {
		t.Errorf("the archive is %q", members)
	}
}

func TestNothingPassedIsFailed(t *testing.T) {
	l := newLab(t, Config{})
	id := l.finish(l.start(shell("exit 1"), sweep("main.sh", 2)), glados.Failed)
	l.wantResults(id, "Experiment Run,x,Trial Status\n0,1,failed\n1,2,failed\n")
	if row := l.Progress(id); row.Current != 2 {
		t.Errorf("row %+v", row)
	}
}

func TestCellsGoUnderTheirOwnNames(t *testing.T) {
	l := newLab(t, Config{})
	varied := shell(`case $x in 1) printf 'a,b,a\n1,2,3';; 2) printf 'b,a\n5,4';; 3) printf 'c\n6';; esac >r.csv`)
	l.wantResults(l.complete(varied, sweep("main.sh", 3)), "Experiment Run,a,b,a,c,x\n0,1,2,3,,1\n1,4,5,,,2\n2,,,,6,3\n")
	headless := l.complete(shell("echo v$x >r.csv"), sweep("main.sh", 2, `trialResultLineNumber: "0"`))
	l.wantResults(headless, "Experiment Run,v1,x\n0,v1,1\n1,v2,2\n")
	endless := l.complete(shell("(seq -s, -f c$x-%g 5000; seq -s, 5000) >r.csv"), sweep("main.sh", 2))
	if got := must(l.download(endless, glados.Results)); !strings.HasSuffix(got, ",,2,too many columns\n") {
		t.Errorf("the results end with %q", got[len(got)-40:])
	}
}

func TestOrderOfEndingDoesNotShow(t *testing.T) {
	l := newLab(t, Config{Workers: 4})
	rising := l.complete(shell("sleep 0.$x; echo $x"+writeX), sweep("main.sh", 3))
	falling := l.complete(shell("sleep 0.$((4-x)); echo $x"+writeX), sweep("main.sh", 3))
	for _, kind := range []glados.Kind{glados.Results, glados.Archive} {
		if must(l.download(rising, kind)) != must(l.download(falling, kind)) {
			t.Errorf("the %s differ", kind)
		}
	}
}

func TestExtraFiles(t *testing.T) {
	l := newLab(t, Config{})
	program := shell("seq 200000 >a.b.txt; mkdir -p dir/sub; echo f >dir/f.txt; ln -s /etc/passwd dir/link; mkfifo dir/pipe" + writeX)
	names := func(members files) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(members)), regexp.MustCompile(`^(configFiles|log)`).MatchString)
	}
	members := l.archive(l.complete(program, sweep("main.sh", 2, "trialExtraFile: a.b.txt")))
	if got := names(members); !slices.Equal(got, []string{"a0.csv", "a1.csv"}) || strings.Count(members["a1.csv"], "\n") != 200000 {
		t.Errorf("got %q, with %d bytes", got, len(members["a1.csv"]))
	}
	id := l.complete(program, sweep("main.sh", 1, "trialExtraFile: dir"))
	if got := names(l.archive(id)); !slices.Equal(got, []string{"dir0/", "dir0/f.txt", "dir0/sub/"}) {
		t.Errorf("got %q", got)
	}
	l.wantLog(id, `| WARNING | glados.experiment | In trial 0, "dir/link" is a link`)
	l.wantLog(l.complete(program, sweep("main.sh", 1, "trialExtraFile: nope.txt")), `"nope.txt" was not written`)
}

func TestScatter(t *testing.T) {
	l := newLab(t, Config{})
	program := shell("[ $x = 2 ] && exit 1" + writeX)
	id := l.complete(program, sweep("main.sh", 3, "scatter: true", "scatterIndVar: x", "scatterDepVar: h"))
	picture := must(png.Decode(strings.NewReader(l.archive(id)["scatter"+id+".png"])))
	for _, p := range []struct {
		x, y int
		dot  bool
	}{{100, 420, true}, {590, 45, true}, {345, 233, false}} {
		if red, _, blue, _ := picture.At(p.x, p.y).RGBA(); (blue > red) != p.dot {
			t.Errorf("wrong at %+v", p)
		}
	}
	id = l.complete(program, sweep("main.sh", 1, "scatter: true", "scatterIndVar: x", "scatterDepVar: q"))
	l.wantLog(id, `no column "q"`)
	if _, drawn := l.archive(id)["scatter"+id+".png"]; drawn {
		t.Error("a plot of nothing was drawn")
	}
	if places, marks := (axis{cells: []string{"b", "a", "b"}}).scale(); !slices.Equal(places, []float64{0.75, 0.25, 0.75}) || marks[0].label != "a" {
		t.Errorf("words are placed at %v, %v", places, marks)
	}
}

func TestNoPlaintextIsLeft(t *testing.T) {
	l := newLab(t, Config{})
	inProgram, inResults := testkit.NewNeedle("program"), testkit.NewNeedle("result")
	id := l.complete(shell("# "+string(inProgram)+"\nx="+string(inResults)+"; echo $x; mkdir d; echo $x >d/f; chmod 0 d"+writeX), sweep("main.sh", 2))
	if !inResults.In([]byte(must(l.download(id, glados.Results)))) {
		t.Error("the results lack the marker")
	}
	if found := testkit.Search(t, string(l.config.Home), inProgram, inResults); len(found) > 0 {
		t.Errorf("plaintext in %q", found)
	}
	l.wantWiped()
}

func TestTamperedOutputIsRefused(t *testing.T) {
	l := newLab(t, Config{Workers: 1})
	program := shell("echo printed" + writeX)
	id, other := l.complete(program, sweep("main.sh", 2)), l.complete(program, sweep("main.sh", 2))
	genuine := must(os.ReadFile(l.spools.path(id)))
	half := len(genuine) / 2
	forgeries := [][]byte{nil, genuine[:half], slices.Concat(genuine[:half], genuine[:half]), must(os.ReadFile(l.spools.path(other)))}
	for i := range genuine {
		flipped := slices.Clone(genuine)
		flipped[i] ^= 0x11 // also swaps the two kinds of frame
		forgeries = append(forgeries, flipped)
	}
	for i, forged := range forgeries {
		l.check(os.WriteFile(l.spools.path(id), forged, 0o600))
		_, err := l.download(id, glados.Archive)
		if err == nil {
			_, err = l.download(id, glados.Curves) // between them, they read every frame
		}
		if !errors.Is(err, glados.ErrUnavailable) {
			t.Fatalf("forgery %d: %v", i, err)
		}
	}
}
