package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/glados"
	"glados-agent/internal/test/testkit"
	"glados-agent/keys"
)

func trialIn(trials []*Trial, n int64) *Trial {
	if i := slices.IndexFunc(trials, func(t *Trial) bool { return t.Number == n }); i >= 0 {
		return trials[i]
	}
	return &Trial{}
}

func TestAStoppedTrialKeepsItsValueAndIsNeverTheBest(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Workers: 1})
	id := l.start(script(`echo "step=5 h=9"; printf '\033[31mred\033[0m\n' >&2; echo "step=6 h=$x"; [ $x = 2 ] || sleep 60`),
		asked(minimizeH+"parameters: {x: {values: [1, 2]}}\n", `{"method":"grid"}`))
	feed, wantCurve := l.Feed(id), []Point{{5, 9}, {6, 1}}
	var live TrialDetail
	testkit.Eventually(t, "the running trial's output", func() bool {
		if running := trialIn(must(feed.Trials()), 0); running.State == TrialRunning && running.Value("h") == 1 {
			live = must(l.Inspect(running, "h"))
		}
		return strings.Contains(live.Output, "red")
	})
	if !slices.Equal(live.Curve, wantCurve) || strings.Contains(live.Output, "\x1b") {
		t.Errorf("while it ran: %+v", live)
	}
	if err := l.StopTrial(id, 1); !errors.Is(err, ErrTrialEnded) {
		t.Errorf("stopping a trial that has not begun: %v", err)
	}
	l.check(l.StopTrial(id, 0))
	l.wantBest(l.finish(id, glados.Completed), "2 [x=2]")
	if got := fmt.Sprint(l.column(id, "h"), l.column(id, statusColumn)); got != "[1 2] [stopped early passed]" {
		t.Errorf("the results have %s", got)
	}
	trials := must(feed.Trials())
	if stopped := trialIn(trials, 0); len(trials) != 2 || stopped.State != TrialStopped || !slices.Equal(must(l.Inspect(stopped, "h")).Curve, wantCurve) {
		t.Errorf("of %d trials, the first is %+v", len(trials), stopped)
	}
}

func TestAFloodOfOutputKeepsOnlyItsEnd(t *testing.T) {
	m := asked(hundred, `{}`)
	active := newActiveTrial(0, 0, m.Trial(0))
	observer := active.observer(m, (*earlyStopper)(nil).lags)
	for i := range 50_000 {
		observer.Output(sandbox.Stdout, fmt.Appendf(nil, "h=%d\n", i))
	}
	curve := active.curve()
	if len(active.printed) > 2*maxShownOutput || !strings.HasSuffix(string(active.output()), "h=49999\n") || len(curve) > maxShownPoints || curve[len(curve)-1].Value != 49999 {
		t.Errorf("it holds %d bytes and %d points", len(active.printed), len(curve))
	}
}

func TestAFullFeedKeepsTheBest(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Workers: 1})
	feed := l.Feed(l.complete(script(`echo h=$(( (x-3)*(x-3) ))`), asked(minimizeH+"parameters: {x: {min: 0, max: 11}}\n", `{"method":"grid"}`)))
	feed.most = 4
	if trials := must(feed.Trials()); len(trials) > 4 || trialIn(trials, 3).Value("h") != 0 {
		t.Errorf("it holds %d trials, and the best is %+v", len(trials), trialIn(trials, 3))
	}
}

func TestShownOutputHidesASecretThatColoursSplit(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Access: func(string) (Access, error) {
		return Access{Secrets: map[string]keys.Secret{"KEY": keys.NewSecret("hunter2hunter2")}}, nil
	}})
	id := l.complete(shell(`printf 'key hunter2\033[0mhunter2\n'`+writeX), sweep("main.sh", 1))
	if got := must(l.Inspect(must(l.Feed(id).Trials())[0], "h")).Output; !strings.HasPrefix(got, "key ") || strings.Contains(got, "hunter2hunter2") {
		t.Errorf("the output is %q", got)
	}
}

func TestARerunHasTheSameValuesAndLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"grid", "random"} {
		l := newLab(t, Config{})
		id := l.complete(script(`echo h=$x; [ $((x % 2)) = 0 ]`), asked(minimizeH+"parameters: {x: {min: 0, max: 5}}\n", `{"method":"`+method+`"}`))
		before := must(l.download(id, glados.Results))
		rerun := func(id string, trial *int64, want glados.Status) string {
			again := must(l.SubmitRerun(must(l.PlanRerun(id, trial)), "again"))
			l.check(l.Start(ctx, again))
			return l.finish(again, want)
		}
		xs := l.column(id, "x")
		odd := slices.DeleteFunc(slices.Clone(xs), func(x string) bool { return slices.Contains([]string{"0", "2", "4"}, x) })
		retry := rerun(id, nil, glados.Failed)
		if got, last := l.column(retry, "x"), l.column(rerun(retry, new(int64(2)), glados.Failed), "x"); len(odd) != 3 || !slices.Equal(got, odd) || !slices.Equal(last, odd[2:]) {
			t.Errorf("%s: of %v it retried %v, and then %v", method, xs, got, last)
		}
		passed := rerun(id, new(int64(slices.Index(xs, "4"))), glados.Completed)
		l.wantResults(passed, "Experiment Run,h,x\n0,4,4\n")
		l.wantResults(id, before)
		if _, err := l.PlanRerun(passed, nil); err == nil {
			t.Error("it would retry a run with no failure")
		}
		if listed := must(l.List(ctx, glados.AllTitles)); len(listed) != 1 {
			t.Errorf("agents are shown %v", listed)
		}
	}
}
