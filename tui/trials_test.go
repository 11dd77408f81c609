package tui

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"glados-agent/audit"
	"glados-agent/facade/sweeps"
	"glados-agent/internal/engine"
	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
)

func (f fakeRuns) Trials(...string) func() ([]*engine.Trial, error) {
	return func() ([]*engine.Trial, error) { return slices.Clone(f.trials), nil }
}

func (fakeRuns) OfSameBundle(id string) []string { return []string{id, "other"} }

func (fakeRuns) Inspect(t *engine.Trial, _ string) (engine.TrialDetail, error) {
	return engine.TrialDetail{Output: fmt.Sprintf("printed by %d \x1b[2J", t.Number), Curve: []engine.Point{{Step: 0, Value: 1}, {Step: 1, Value: 2}}}, nil
}

func (f fakeRuns) StopTrial(_ string, trial int64) error {
	f.did = append(f.did, fmt.Sprint("stop ", trial))
	return nil
}

func (f fakeRuns) Rerun(_ context.Context, id string, trial *int64) (string, error) {
	if f.did = append(f.did, "rerun "+id); trial != nil {
		f.did = append(f.did, fmt.Sprint("only ", *trial))
	}
	return id, nil
}

func scored(n int64, state engine.TrialState, acc float64) *engine.Trial {
	return &engine.Trial{
		Experiment: "run", Number: n, State: state, Started: time.Unix(n, 0),
		Parameters: []string{fmt.Sprint("lr=0.", n)}, Results: []engine.Result{{Name: "acc", Value: acc}},
	}
}

func searching() *fake {
	var run sweeps.Experiment
	run.Experiment = glados.Experiment{ID: "run", Name: "tune", Status: glados.Running, Current: 4, Total: 9}
	run.Passed, run.Failed, run.Stopped = 2, 1, 1
	run.Best = &engine.Best{Metric: "acc", Maximize: true, Value: 0.8, Trial: 2, Parameters: []string{"lr=0.2"}, Trail: []engine.Point{{Step: 1, Value: 0.8}}}
	run.Submission.Search = sweeps.Search{Metric: "acc", Goal: experiment.Maximize}
	return &fake{runs: []sweeps.Experiment{run}, trials: []*engine.Trial{
		{Experiment: "run", State: engine.TrialFailed, Parameters: []string{"lr=0.0"}, Error: "KeyError"},
		scored(1, engine.TrialPassed, 0.5), scored(2, engine.TrialPassed, 0.8), scored(3, engine.TrialStopped, 0.99), scored(4, engine.TrialRunning, 0.1),
	}}
}

func (d driver) matches(pattern string) {
	d.Helper()
	if screen := ansi.Strip(d.c.View().Content); !regexp.MustCompile("(?s)" + pattern).MatchString(screen) {
		d.Fatalf("no %s on the screen:\n%s", pattern, screen)
	}
}

// wait lets the screen's next reads happen.
func (d driver) wait() {
	time.Sleep(time.Second)
	d.send(nil)
	time.Sleep(time.Second)
	d.send(nil)
}

func TestTheBestSoFarShowsWhereverARunAppears(t *testing.T) {
	drive(t, searching(), func(d driver) {
		d.shows("★ acc 0.8", "lr=0.2")
		d.press("2")
		d.matches(`tune +● running +4/9 +✓2 ✗1 ■1 +0\.8.*acc 0\.8 in trial 2: lr=0\.2`)
		d.runs[0].Queued = true
		d.shows("queued")
		d.press("/TUN queued")
		d.shows("1 row")
		d.press("x\r")
		d.shows("No experiment matches")
		d.send(tea.KeyPressMsg{Code: tea.KeyEscape})
		d.shows("▸ tune")
	})
}

func TestAStoppedTrialRanksBehindThoseThatPassed(t *testing.T) {
	drive(t, searching(), func(d driver) {
		d.press("2b")
		d.matches(`2 experiments.*highest acc first.*4 +● running.*2 +✓ passed +★ 0\.8 +0\.2.*1 +✓ passed.*3 +■ stopped +0\.99.*0 +✗ failed`)
		d.press("S")
		if d.matches(`lowest acc first.*1 +✓ passed +0\.5.*2 +✓ passed`); strings.Contains(d.c.View().Content, "★") {
			t.Error("the worst trial has the star")
		}
		d.press("/keyerror\r")
		d.wait()
		d.shows("1 row", "printed by 0 ␛[2J")
	})
}

func TestKeysActOnTheTrialThatWasPickedWhileOthersOvertakeIt(t *testing.T) {
	drive(t, searching(), func(d driver) {
		d.press("2\rxnxy")
		d.wait()
		d.press("jj")
		d.trials = append(d.trials, scored(5, engine.TrialPassed, 0.9))
		d.wait()
		d.matches(`5 +✓ passed +★ 0\.9.*▸ +1 +✓ passed`)
		d.press("xAyFy")
		d.hasDone("stop 4", "rerun run", "only 1", "rerun run")
	})
}

func TestEveryViewOfARunFitsAnySize(t *testing.T) {
	drive(t, searching(), func(d driver) {
		for _, key := range []string{"2", "\r", "\r"} {
			d.press(key)
			for w := minWidth; w < 170; w += 16 {
				for h := minHeight; h < 50; h += 6 {
					d.send(tea.WindowSizeMsg{Width: w, Height: h})
					d.shows("tune", "audit ok") // a panic would leave only its notice
				}
			}
		}
	})
}

func TestTheAuditStreamNamesExperiments(t *testing.T) {
	drive(t, searching(), func(d driver) {
		if line := d.c.recordLine(audit.Record{ExperimentID: "0123abcd", Detail: "results"}, 80); !strings.Contains(line, "tune: results") {
			t.Error(line)
		}
	})
}

func TestAnEmptyQueueKnowsThatAnAgentHasCalled(t *testing.T) {
	drive(t, &fake{}, func(d driver) { d.shows("Requests for results appear here") })
}

func TestKeysWorkOnACyrillicLayout(t *testing.T) {
	drive(t, searching(), func(d driver) {
		d.press("2и")
		d.shows("switch the keyboard's layout")
		d.send(tea.KeyboardEnhancementsMsg{Flags: 1})
		if d.press("и"); !d.c.View().KeyboardEnhancements.ReportAlternateKeys {
			t.Error("the terminal was not asked for base keys")
		}
		d.send(tea.KeyPressMsg{Code: 'и', BaseCode: 'b', Text: "и"})
		d.shows("Every trial of")
		d.send(tea.KeyPressMsg{Code: 'а', BaseCode: 'f', Text: "А", Mod: tea.ModShift})
		d.shows("Retry 1 failed trial?")
		d.press("n")
		d.send(tea.KeyPressMsg{Code: '.', BaseCode: '/', Text: "."}, tea.KeyPressMsg{Code: 'и', BaseCode: 'b', Text: "и"})
		d.shows("/ и")
	})
}
