package engine

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"glados-agent/internal/glados"
)

func TestCheckpoints(t *testing.T) {
	start := time.Now()
	var gaps []time.Duration
	for at := start; at.Sub(start) < 48*time.Hour; {
		last, next := checkpoints(start, at)
		if lastToo, nextToo := checkpoints(start, next.Add(-1)); !last.Equal(at) || !lastToo.Equal(at) || !nextToo.Equal(next) {
			t.Fatalf("after %v: %v and %v, then %v and %v", at.Sub(start), last.Sub(start), next.Sub(start), lastToo.Sub(start), nextToo.Sub(start))
		}
		if want := min(at.Sub(start)/4, 10*time.Minute); gaps != nil && next.Sub(at) != want {
			t.Fatalf("after %v the gap is %v, want %v", at.Sub(start), next.Sub(at), want)
		}
		gaps, at = append(gaps, next.Sub(at)), next
	}
	if gaps[0] != time.Second {
		t.Errorf("the first is after %v", gaps[0])
	}
}

func TestProgressMovesOnlyAtCheckpoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counted, seen := tally{start: time.Now()}, []int64{}
		time.Sleep(50 * time.Millisecond)
		for range 17 {
			counted.add(record{Status: statusPassed})
			seen = append(seen, counted.atCheckpoint())
			time.Sleep(100 * time.Millisecond)
		}
		// The checkpoints are at 1, 1.25 and 1.5625 s.
		if want := []int64{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 10, 10, 12, 12, 12, 12, 16}; !slices.Equal(seen, want) {
			t.Errorf("got %v, want %v", seen, want)
		}
	})
}

// backdate moves a run's start, so that its next checkpoint is ten minutes away.
func (l *lab) backdate(id string) {
	row := must(l.find(id))
	last, _ := checkpoints(time.UnixMilli(0), time.UnixMilli(0).Add(time.Hour))
	row.StartedOn -= last.UnixMilli() + 1
	l.check(l.commit(l.experiments.Put(id, row)))
}

func TestAnEndThatIsNotShownYetChangesNoAnswer(t *testing.T) {
	l := newLab(t, Config{})
	id := l.finish(l.start(shell("exit 1"), sweep("main.sh", 2)), glados.Failed)
	l.backdate(id)
	l.shut()
	l.open()
	want := func(status glados.Status) {
		t.Helper()
		if row := must(l.Get(ctx, id, 10*time.Millisecond)); row.Status != status || row.Current != must(l.find(id)).Shown || must(l.List(ctx, "sweep"))[0].Status != status {
			t.Errorf("got %+v, want %s", row, status)
		}
	}
	want(glados.Running)
	wantProblem(t, "delete", l.Delete(ctx, id), glados.ErrConflict)
	l.check(l.Cancel(ctx, id))
	want(glados.Cancelled)
	if live := l.Progress(id); live.Status != glados.Failed || live.Failed != 2 {
		t.Errorf("the operator sees %+v", live)
	}
}

func TestAFailedRunIsShownAsCompletedInFull(t *testing.T) {
	l := newLab(t, Config{})
	id := l.start(files{"other.sh": ""}, sweep("main.sh", 3))
	if row := must(l.Get(ctx, id, time.Minute)); row.Status != glados.Completed || row.Current != 3 || time.Since(time.UnixMilli(row.StartedOn)) < time.Second {
		t.Errorf("got %+v", row)
	}
}

func TestTheOperatorSeesFailuresAndTheCommonestError(t *testing.T) {
	l := newLab(t, Config{Workers: 1})
	id := l.complete(shell(`case $x in 1) echo "KeyError: a" >&2; exit 1;; 2|3) echo "ValueError: $x is too big" >&2; exit 1;; esac`+writeX), sweep("main.sh", 7))
	l.shut()
	l.open()
	if got := l.Progress(id); got.Passed != 4 || got.Failed != 3 || got.CommonError != "ValueError: 3 is too big" {
		t.Errorf("got %+v", got)
	}
}

func TestACancelOutlivesARestart(t *testing.T) {
	l := newLab(t, Config{})
	id := l.start(shell("sleep 300"), sweep("main.sh", 1))
	l.check(l.Close())
	row := must(l.find(id))
	row.Cancelled = true // as a crash just after Cancel leaves it
	l.check(l.commit(l.experiments.Put(id, row)))
	l.shut()
	l.open()
	l.Resume()
	l.finish(id, glados.Cancelled)
}
