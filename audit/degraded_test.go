package audit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// outcomes remembers which Commits were acknowledged.
type outcomes struct{ acknowledged, refused []string }

func (o *outcomes) commit(tb testing.TB, l *Log) {
	id := NewEventID()
	switch err := l.Commit(Record{EventID: id, Action: "start_experiment", Result: Success}); {
	case err == nil:
		o.acknowledged = append(o.acknowledged, id)
	case errors.Is(err, ErrDegraded):
		o.refused = append(o.refused, id)
	default:
		tb.Fatal(err)
	}
}

func (o *outcomes) wantAllKept(s site) {
	s.Helper()
	s.wantWhole()
	for _, id := range o.acknowledged {
		if n := len(s.records(Filter{Text: id})); n != 1 {
			s.Fatalf("acknowledged event %s has %d records", id, n)
		}
	}
}

func TestEachWriteAndSyncFailsEachWay(t *testing.T) {
	const operations = 6 + 3*3 // of Open, and then of three Commits
	for _, m := range []mishap{lost, landed, torn} {
		for failing := range operations {
			t.Run(fmt.Sprintf("mishap %d at operation %d", m, failing), func(t *testing.T) {
				s, n := newSite(t, 2), -1
				l := s.open(Options{Disk: &faultyDisk{plan: func() mishap {
					if n++; n == failing {
						return m
					}
					return fine
				}}})
				degradedAtOpen := l.Health() != nil
				var o outcomes
				for range 4 {
					o.commit(t, l)
				}
				must(t, l.Close())
				o.wantAllKept(s)
				s.wantOutage(errDisk.Error())
				if degradedAtOpen {
					return
				}
				if len(o.refused) != 1 {
					t.Fatalf("%d Commits were refused, want 1", len(o.refused))
				}
				if records := s.records(Filter{Text: o.refused[0]}); records[len(records)-1].Result != Failure {
					t.Errorf("the refused event stands as %+v", records)
				}
			})
		}
	}
}

func TestRandomFaultsAndCrashes(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, random := newSite(t, 0), rand.New(rand.NewPCG(seed, 0))
			var o outcomes
			for range 6 {
				faults := rand.New(rand.NewPCG(random.Uint64(), 0))
				l := s.open(Options{Disk: &faultyDisk{plan: func() mishap {
					if faults.IntN(8) > 0 {
						return fine
					}
					return mishap(1 + faults.IntN(3))
				}}})
				must(t, l.Found().Tampered)
				for range random.IntN(8) {
					l.Note(sample(1))
					o.commit(t, l)
				}
				if random.IntN(2) == 0 {
					crash(l)
				}
				_ = l.Close()
			}
			must(t, s.open(Options{}).Close())
			o.wantAllKept(s)
		})
	}
}

func TestFullDiskHealsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, disk := newSite(t, 0), &faultyDisk{}
		l := s.open(Options{Disk: disk})
		disk.setPlan(func() mishap { return torn })
		wantDegraded(t, l)
		const notes = 40_000
		for range notes {
			l.Note(sample(1))
		}
		time.Sleep(2500 * time.Millisecond)
		wantDegraded(t, l)
		disk.setPlan(nil)
		time.Sleep(retryDelay)
		must(t, l.Health())

		outage, kept := s.wantOutage(errDisk.Error()), int(s.wantWhole().Records)-3
		if outage.Time.Sub(outage.Since) != 3*time.Second || outage.Count == 0 || outage.Count+kept != notes {
			t.Errorf("%d notes kept, and %+v", kept, outage)
		}
	})
}

func TestSwappedFileHealsWhenOursIsBack(t *testing.T) {
	s := newSite(t, 3)
	l := s.open(Options{})
	must(t, os.Rename(s.log, s.log+".away"))
	wantDegraded(t, l)
	s.write(s.log, []byte("foreign\n"))
	wantDegraded(t, l)
	l.Note(sample(99))
	if got := string(s.read(s.log)); got != "foreign\n" {
		t.Errorf("the foreign file became %q", got)
	}
	must(t, os.Rename(s.log+".away", s.log))
	must(t, l.Commit(sample(100)))
	s.wantWhole()
	s.wantOutage("moved")
	if len(s.records(Filter{Text: "Exp-0000099"})) != 1 {
		t.Error("the note made during the outage is lost")
	}
}

func TestSwapDuringASyncIsNotAcknowledged(t *testing.T) {
	s, disk := newSite(t, 3), &faultyDisk{}
	l := s.open(Options{Disk: disk})
	disk.setPlan(func() mishap {
		_ = os.Rename(s.log, s.log+".away")
		return fine
	})
	wantDegraded(t, l)
}

func TestOverwrittenLogIsRescuedAtClose(t *testing.T) {
	s := newSite(t, 3)
	l, ours := s.open(Options{}), s.read(s.log)
	s.write(s.log+".new", nil)
	must(t, os.Rename(s.log+".new", s.log))
	wantDegraded(t, l)
	if err := l.Close(); !errors.Is(err, errSwapped) {
		t.Errorf("Close: %v", err)
	}
	if aside, _ := filepath.Glob(s.log + ".aside-*"); len(aside) != 1 || !slices.Equal(s.read(aside[0]), ours) {
		t.Errorf("kept aside: %v", aside)
	}
	must(t, s.open(Options{}).Close())
	s.wantOutage("unclean exit")
	s.wantFault(1, "records 1 to 3 are missing")
}

func TestOutsideChangesWhileRunning(t *testing.T) {
	for name, c := range map[string]struct {
		change        func(site)
		outage, fault string
		line          int64
	}{
		"log deleted":  {change: func(s site) { must(s, os.Remove(s.log)) }, outage: "removed"},
		"head deleted": {change: func(s site) { must(s, os.Remove(s.head)) }, outage: HeadFileName},
		"torn line":    {change: func(s site) { s.appendText(`{"v":1,"se`) }, outage: "appended"},
		"line added":   {func(s site) { s.appendText("{}\n") }, "appended", "not an audit record", 4},
		"truncated":    {func(s site) { s.editLines(func(l []string) []string { return l[:1] }) }, "truncated", "records 2 to 3 are missing", 2},
		"cut mid-line": {func(s site) { must(s, os.Truncate(s.log, 10)) }, "truncated", "not an audit record", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 3)
			l := s.open(Options{})
			c.change(s)
			wantDegraded(t, l)
			must(t, l.Commit(sample(9)))
			must(t, l.Close())
			s.wantOutage(c.outage)
			must(t, s.open(Options{}).Found().Tampered)
			if c.fault == "" {
				s.wantWhole()
			} else if report := s.wantFault(c.line, c.fault); report.Head != l.Head() {
				t.Errorf("the chain was not picked up again: %+v", report)
			}
		})
	}
}

func TestUncleanExitIsRecorded(t *testing.T) {
	for _, fragment := range []string{"", `{"v":1,"seq":4,"datet`} {
		s := newSite(t, 3)
		crash(s.open(Options{}))
		s.appendText(fragment)
		if s.wantWhole().Unfinished != (fragment != "") {
			t.Errorf("Unfinished is wrong for %q", fragment)
		}
		must(t, s.open(Options{}).Close())
		if gap := s.wantOutage("unclean exit"); gap.Seq != 4 || !gap.Since.Equal(s.records(Filter{})[2].Time) || s.wantWhole().Unfinished {
			t.Errorf("the gap is %+v", gap)
		}
	}
}
