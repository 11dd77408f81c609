package engine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/experiment"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
	"glados-agent/internal/test/testkit"
)

func wantProblem(t *testing.T, what string, err error, want glados.Problem) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestUploads(t *testing.T) {
	l := newLab(t, Config{})
	first := must(l.Upload(ctx, "a.zip", section("same")))
	if again := must(l.Upload(ctx, "b.zip", section("same"))); again != (glados.File{ID: first.ID, Name: "a.zip", Reuse: true}) {
		t.Errorf("got %+v after %+v", again, first)
	}
	l.check(l.programs.Remove(first.ID))
	if anew := must(l.Upload(ctx, "a.zip", section("same"))); anew.Reuse || len(anew.ID) != 24 {
		t.Errorf("a lost file was reused: %+v", anew)
	}
	zeros := must(os.Open("/dev/zero"))
	defer zeros.Close()
	wantProblem(t, "too large", errorOf(l.Upload(ctx, "c.zip", io.NewSectionReader(zeros, 0, glados.MaxUpload+1))), glados.ErrInvalid)
	if stored := must(os.ReadDir(l.config.Home.Sealed() + "/programs")); len(stored) != 1 {
		t.Errorf("stored: %v", stored)
	}
	wantProblem(t, "unknown file", errorOf(l.submit(newID(), sweep("main.sh", 1))), glados.ErrNotFound)
	wantProblem(t, "no executable", errorOf(l.submit(first.ID, sweep("''", 1))), glados.ErrInvalid)
	wantProblem(t, "too many trials", errorOf(l.submit(first.ID, sweep("main.sh", experiment.MaxTrials+1))), glados.ErrInvalid)
}

func TestAStartRemovesWhatNothingNeeds(t *testing.T) {
	l := newLab(t, Config{})
	waiting, ended := l.create(shell("# first"+writeX), sweep("main.sh", 1)), l.complete(shell(writeX), sweep("main.sh", 1))
	spare := must(l.Upload(ctx, "a.zip", section("the oldest spare")))
	for n := range maxSparePrograms {
		must(l.Upload(ctx, "a.zip", section(fmt.Sprint(n))))
	}
	l.check(l.programs.Write(newID(), func(io.Writer) error { return nil }))
	l.check(os.WriteFile(l.spools.path(newID()), nil, 0o600))
	restart := func(damaged bool, wantPrograms, wantSpools int) {
		t.Helper()
		l.shut()
		l.config.DB = must(state.Open(l.config.Home.State(), l.config.Vault))
		if damaged {
			l.config.DB.Distrust(errors.New("edited"))
		}
		l.Engine = must(Open(l.config))
		programs, spools := must(os.ReadDir(l.config.Home.Sealed()+"/programs")), must(os.ReadDir(l.spools.dir))
		if len(programs) != wantPrograms || len(spools) != wantSpools {
			t.Errorf("%d programs and %d spools are left, want %d and %d", len(programs), len(spools), wantPrograms, wantSpools)
		}
	}
	restart(true, maxSparePrograms+4, 2)
	l.check(l.config.DB.Repair(l.files.Delete(must(l.find(waiting)).FileID)))
	restart(false, maxSparePrograms+2, 1)
	wantProblem(t, "a dropped program", errorOf(l.submit(spare.ID, sweep("main.sh", 1))), glados.ErrNotFound)
	l.wantResults(ended, oneRow)
	l.check(l.Start(ctx, waiting))
	l.wantResults(l.finish(waiting, glados.Completed), oneRow)
}

func TestListUpdateDelete(t *testing.T) {
	l := newLab(t, Config{})
	program, m := shell(writeX), sweep("main.sh", 1)
	older, newer, waiting := l.complete(program, m), l.complete(program, m), l.create(program, m)
	ids := func(title string) (ids []string) {
		for _, row := range must(l.List(ctx, title)) {
			ids = append(ids, row.ID)
		}
		return ids
	}
	l.check(l.Update(ctx, older, glados.Change{Name: new("renamed")}))
	l.check(l.Update(ctx, older, glados.Change{Tags: &[]string{"t"}}))
	before := l.Progress(older)
	l.check(l.Start(ctx, older))
	l.shut()
	l.open()
	if after := l.Progress(older); fmt.Sprint(after) != fmt.Sprint(before) || after.Tags[0] != "t" {
		t.Errorf("%+v became %+v", before, after)
	}
	if !slices.Equal(ids(glados.AllTitles), []string{newer, older, waiting}) || !slices.Equal(ids("renamed"), []string{older}) {
		t.Errorf("listed %q and %q", ids(glados.AllTitles), ids("renamed"))
	}
	wantProblem(t, "results before the start", errorOf(l.download(waiting, glados.Results)), glados.ErrNotAvailable)
	must(l.Get(ctx, older, time.Minute))
	wantProblem(t, "cancel after the end", l.Cancel(ctx, older), glados.ErrConflict)
	l.check(l.Cancel(ctx, waiting))
	wantProblem(t, "start after cancel", l.Start(ctx, l.finish(waiting, glados.Cancelled)), glados.ErrConflict)

	l.check(l.Delete(ctx, older))
	testkit.Eventually(t, "its output to go", func() bool { return errorOf(os.Stat(l.spools.path(older))) != nil })
	for i, err := range []error{
		l.Wait(ctx, older), l.Start(ctx, older), l.Update(ctx, older, glados.Change{}), l.Cancel(ctx, older),
		l.Delete(ctx, older), errorOf(l.Get(ctx, older, 0)), errorOf(l.download(older, glados.Logs)),
	} {
		wantProblem(t, fmt.Sprint("call ", i), err, glados.ErrNotFound)
	}
}

func TestCancelKeepsFinishedTrials(t *testing.T) {
	l := newLab(t, Config{Workers: 1})
	id := l.start(shell("[ $x = 2 ] && sleep 300"+writeX), sweep("main.sh", 5))
	l.waitForLine(id, "Started trial 1")
	if row := l.Progress(id); row.Current != 1 || len(l.Running()) != 1 {
		t.Errorf("row %+v", row)
	}
	wantProblem(t, "delete while running", l.Delete(ctx, id), glados.ErrConflict)
	wantProblem(t, "results while running", errorOf(l.download(id, glados.Results)), glados.ErrNotAvailable)
	l.check(l.Update(ctx, id, glados.Change{Name: new("renamed")}))
	l.check(l.Cancel(ctx, id))
	if row := l.Progress(l.finish(id, glados.Cancelled)); row.Status != glados.Cancelled || row.Name != "renamed" || len(l.Running()) != 0 {
		t.Errorf("row %+v", row)
	}
	l.wantWiped()
	l.wantResults(id, oneRow)
	if last := l.Follow(id, 1); len(last) != 1 || !strings.HasSuffix(last[0], "1 passed, 0 failed, 4 not run") {
		t.Errorf("the log ends with %q", last)
	}
}

func TestFreeWorkerGoesToTheRunWithFewest(t *testing.T) {
	p := newPool(3, "")
	long, short := must(p.join(demand{})), must(p.join(demand{}))
	must(long.acquire(ctx))
	must(long.acquire(ctx))
	held := must(short.acquire(ctx))
	p.waiting = []*share{long, short}
	held.release()
	if len(long.granted) != 0 || len(short.granted) != 1 {
		t.Fatal("the worker went to the run that already had two")
	}
	if p.resize(4); len(long.granted) != 1 {
		t.Error("a new worker was not used")
	}
}

func TestShortRunPassesALongOne(t *testing.T) {
	l := newLab(t, Config{Workers: 1})
	long := l.start(shell("sleep 0.05"+writeX), sweep("main.sh", 10000))
	l.complete(shell(writeX), sweep("main.sh", 3))
	if row := l.Progress(long); row.Status != glados.Running {
		t.Errorf("row %+v", row)
	}
}

func TestDamagedStateIsReadOnly(t *testing.T) {
	l := newLab(t, Config{})
	ended, waiting := l.complete(shell(writeX), sweep("main.sh", 1)), l.create(shell(writeX), sweep("main.sh", 1))
	interrupted := l.start(shell("sleep 300"), sweep("main.sh", 1))
	l.shut()
	l.open()
	l.config.DB.Distrust(errors.New("edited"))
	if l.Resume(); len(l.Running()) != 0 {
		t.Error("a run was resumed")
	}
	l.wantResults(ended, oneRow)
	for i, err := range []error{
		l.Start(ctx, waiting), l.Cancel(ctx, interrupted), l.Delete(ctx, ended), errorOf(l.Upload(ctx, "a", section(""))),
	} {
		wantProblem(t, fmt.Sprint("call ", i), err, glados.ErrUnavailable)
	}
	l.check(l.config.DB.Repair())
	l.check(l.Cancel(ctx, interrupted))
	l.finish(interrupted, glados.Cancelled)
}

func TestPanicFailsTheRunAndQuotesNothing(t *testing.T) {
	l := newLab(t, Config{Access: func(string) (Access, error) { panic("private") }})
	id := l.finish(l.start(shell(writeX), sweep("main.sh", 1)), glados.Failed)
	if log := must(l.download(id, glados.Logs)); strings.Contains(log, "private") || !strings.Contains(log, "panic at lifecycle_test.go") {
		t.Errorf("log:\n%s", log)
	}
}
