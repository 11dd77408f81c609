package engine

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/testkit"
)

// asked applies a request, given as JSON, to a sweep file that minimises h.
func asked(file, request string) *experiment.Experiment {
	return with(must(experiment.Parse([]byte("program: main.sh\nmethod: bayes\ncommand: [sh, main.sh, '${args_no_hyphens}']\n"+file))), request)
}

func with(declared *experiment.Experiment, request string) *experiment.Experiment {
	var r experiment.Request
	must(0, json.Unmarshal([]byte(request), &r))
	m, _, err := declared.With(r)
	return must(m, err)
}

const (
	minimizeH = "metric: {name: h, goal: minimize}\n"
	hundred   = minimizeH + "parameters: {x: {min: 0, max: 99}}\n"
)

// script is a program that has its parameters as variables.
func script(text string) files { return files{"main.sh": "export \"$@\"\n" + text} }

var bowl = script(`echo h=$(( (x-70)*(x-70) ))`)

func (l *lab) column(id, name string) (cells []string) {
	rows := must(csv.NewReader(strings.NewReader(must(l.download(id, glados.Results)))).ReadAll())
	for _, row := range rows[1:] {
		cells = append(cells, row[slices.Index(rows[0], name)])
	}
	return cells
}

func distinct(cells []string) int { return len(slices.Compact(slices.Sorted(slices.Values(cells)))) }

func (l *lab) wantBest(id, want string) {
	l.tb.Helper()
	if best := l.Progress(id).Best; best == nil || fmt.Sprint(best.Value, best.Parameters) != want {
		l.tb.Errorf("the best is %+v, want %s\n%s", best, want, must(l.download(id, glados.Results)))
	}
}

func TestBayesFindsTheOptimumAndASeedRepeatsIt(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Workers: 1})
	m := asked(hundred, `{"trials":20,"seed":1}`)
	id := l.complete(bowl, m)
	l.wantBest(id, "0 [x=70]")
	if xs := l.column(id, "x"); distinct(xs) != 20 || !strings.Contains(l.archive(id)["configFiles/19.yaml"], xs[19]) {
		t.Errorf("it ran %q", xs)
	}
	l.wantResults(l.complete(bowl, m), must(l.download(id, glados.Results)))
}

func TestASearchOfAManifestMaximizesAroundFailures(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Workers: 4})
	program := shell(`[ $x -gt 30 ] && exit 1; [ $x -lt 5 ] && x=nan` + writeX)
	id := l.complete(program, with(sweep("main.sh", 40), `{"method":"bayes","metric":"h","goal":"maximize","trials":1000}`))
	l.wantBest(id, "30 [x=30]")
	if xs := l.column(id, "x"); len(xs) != 40 || distinct(xs) != 40 {
		t.Errorf("it ran %q", xs)
	}
	id = l.start(program, with(sweep("main.sh", 2), `{"metric":"loss","goal":"maximize"}`))
	l.wantLog(l.finish(id, glados.Failed), `no column "loss", only ["h"]`)
}

func TestRepeatsScoreTheirMean(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{})
	// x=1 has the best single trial, and x=3 the best mean of those that ran.
	program := script(`case $x$seed in 11) h=0;; 12) h=10;; 21) h=3;; 22) h=5;; 31) h=1;; 32) exit 1;; esac; echo h=$h`)
	for _, method := range []string{`"bayes"`, `"random"`, `"grid"`, `"points"`} {
		id := l.complete(program, asked(minimizeH+"parameters: {seed: {values: [1, 2]}, x: {values: [1, 2, 3]}}", `{"repeat_over":"seed","method":`+method+`}`))
		l.wantBest(id, "4 [x=2]")
		if p := l.Progress(id); p.Passed != 5 || p.Failed != 1 {
			t.Errorf("%s: %+v", method, p)
		}
	}
}

func TestBuildOnWaitsForItsBaseAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{})
	first := l.start(bowl, asked(hundred, `{"method":"grid","parameters":[{"name":"x","min":"60","max":"67"}]}`))
	second := l.start(bowl, asked(hundred, `{"trials":3,"parameters":[{"name":"x","min":"63","max":"74"}],"build_on":"`+first+`"}`))
	third := l.complete(bowl, asked(hundred, `{"parameters":[{"name":"x","min":"60","max":"74"}],"build_on":"`+second+`"}`))
	if xs := slices.Concat(l.column(first, "x"), l.column(second, "x"), l.column(third, "x")); len(xs) != 15 || distinct(xs) != 15 {
		t.Errorf("they ran %q", xs)
	}
}

func TestASearchGoesOnAfterAQuit(t *testing.T) {
	for _, method := range []string{"bayes", "random"} {
		s := newStage(t)
		l := newLab(t, Config{Workers: 2, Access: s.access})
		id := l.start(s.program(), with(sweep("main.sh", 12), `{"method":"`+method+`","metric":"h","goal":"minimize"}`))
		s.hold(t)
		testkit.Eventually(t, "the others have ended", func() bool { return l.Progress(id).Passed == 11 })
		l.shut()
		s.say("7")
		l.open()
		l.Resume()
		l.wantBest(l.finish(id, glados.Completed), "7 [x=3]")
		if xs := l.column(id, "x"); len(xs) != 12 || distinct(xs) != 12 {
			t.Errorf("%s ran %q", method, xs)
		}
	}
}

func TestASearchEndsAtItsTarget(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Workers: 1})
	id := l.complete(bowl, asked("metric: {name: h, goal: minimize, target: 4}\nparameters: {x: {min: 0, max: 99}}", `{"method":"grid","parameters":[{"name":"x","min":"65"}]}`))
	l.wantBest(id, "4 [x=68]")
	l.wantLog(id, "4 passed, 0 failed, 31 not run")
}

func TestATrialThatLagsIsStoppedAndIsNeverTheBest(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Workers: 1})
	// The last one lags at the first rung, though it has then printed the lowest value of all.
	program := script(`if [ $x = 9 ]; then printf 'h=50\nh=50\nh=0\n'; sleep 600; fi; for h in $x $x $x; do echo h=$h; done`)
	file := minimizeH + "early_terminate: {type: hyperband, min_iter: 2}\nparameters: {x: {values: [5, 4, 3, 2, 9]}}"
	id := l.complete(program, asked(file, `{"method":"grid"}`))
	l.wantResults(id, "Experiment Run,h,x,Trial Status\n0,5,5,passed\n1,4,4,passed\n2,3,3,passed\n3,2,2,passed\n4,0,9,stopped early\n")
	l.wantBest(id, "2 [x=2]")
	l.wantLog(id, "Stopped trial 4 early", "4 passed, 0 failed, 1 stopped early")
}

func TestARunWaitsItsTurn(t *testing.T) {
	s := newStage(t)
	l := newLab(t, Config{Workers: 2, Access: s.access})
	l.SetMaxRunning(1)
	first := l.start(s.program(), sweep("main.sh", 3))
	pipe := s.hold(t)
	second, third := l.start(shell(writeX), sweep("main.sh", 1)), l.start(shell(writeX), sweep("main.sh", 1))
	testkit.Eventually(t, "both wait", func() bool { return l.Progress(second).Queued && l.Progress(third).Queued })
	l.check(l.Cancel(ctx, second))
	l.finish(second, glados.Cancelled)
	if p := l.Progress(third); p.Current != 0 {
		t.Errorf("it did not wait: %+v", p)
	}
	l.check(pipe.Close())
	l.wantResults(l.finish(third, glados.Completed), oneRow)
	if shown := must(l.Get(ctx, first, 0)); shown.Status != glados.Completed {
		t.Errorf("the third ran before the end of the first was shown: %+v", shown)
	}
}
