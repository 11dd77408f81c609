package audit

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestLineFormat(t *testing.T) {
	s := newSite(t, 0)
	l := s.open(Options{Generation: func() uint64 { return 9 }})
	must(t, l.Commit(Record{EventID: "e1", Agent: "claude", Action: "release", Approved: true, Result: Success, ArtifactID: "a1", Seq: 77, MAC: "x", Follows: "x"}))
	want := regexp.MustCompile(`^\{"v":1,"seq":1,"datetime":"[-\dT:.]+Z","event_id":"e1","agent_id":"claude","action_taken":"release",` +
		`"user_approval":true,"result":"success","error":"","artifact_id":"a1","state":9,"mac":"` + l.Head().MAC + `"\}\n$`)
	if got := s.read(s.log); !want.Match(got) {
		t.Errorf("the log is %s", got)
	}
}

func TestReopenGoesOnWithTheChain(t *testing.T) {
	s := site{TB: t, dir: t.TempDir()}
	l := s.open(Options{Generation: func() uint64 { return 5 }})
	if !l.Found().New {
		t.Error("a first log is not New")
	}
	for i := range 1200 {
		l.Note(sample(i + 1))
	}
	must(t, l.Close())
	if err := l.Commit(sample(0)); !errors.Is(err, ErrDegraded) {
		t.Errorf("Commit after Close: %v", err)
	}

	l = s.open(Options{})
	if found := l.Found(); found != (Found{Generation: 5}) {
		t.Errorf("found %+v", found)
	}
	l.Note(sample(1201))
	recent := l.Recent(1000)
	if len(recent) != maxRecent || recent[0].Seq != 702 || recent[499].ExperimentID != "Exp-0001201" {
		t.Errorf("%d recent records, from %+v", len(recent), recent[0])
	}
	must(t, l.Close())
	if report := s.wantWhole(); report.Records != 1201 || report.Head != l.Head() {
		t.Errorf("report %+v, head %+v", report, l.Head())
	}
}

func TestNoteIsDurableSoonAndThenTheLogRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var changes atomic.Int32
		disk := &faultyDisk{}
		l := newSite(t, 0).open(Options{Disk: disk, OnChange: func() { changes.Add(1) }})
		l.Note(sample(1))
		l.Note(sample(2))
		time.Sleep(100 * time.Millisecond)
		before := changes.Load()
		if l.Head().Seq != 2 || before < 2 {
			t.Errorf("head %+v after %d changes", l.Head(), before)
		}
		time.Sleep(time.Hour)
		if changes.Load() != before || disk.logSyncs != 2 {
			t.Errorf("%d changes while idle; %d syncs, want one for Open and one for both records", changes.Load()-before, disk.logSyncs)
		}
	})
}

func TestCommitsShareASyncAndNotesDoNotWait(t *testing.T) {
	s, disk := newSite(t, 0), &faultyDisk{}
	l := s.open(Options{Disk: disk})
	disk.mu.Lock() // the disk hangs
	disk.logSyncs = 0
	var writers sync.WaitGroup
	for i := range 32 {
		writers.Go(func() {
			if err := l.Commit(sample(i)); err != nil || l.Head().Seq == 0 {
				t.Errorf("Commit returned %v at head %+v", err, l.Head())
			}
		})
	}
	eventually(t, "32 queued records", func() bool { return len(l.Recent(32)) == 32 })
	l.Note(sample(33))
	disk.mu.Unlock()
	writers.Wait()
	must(t, l.Close())
	if disk.logSyncs != 2 || s.wantWhole().Records != 33 {
		t.Errorf("%d syncs, want 2", disk.logSyncs)
	}
}

func TestVerifyBesideALiveWriter(t *testing.T) {
	s := newSite(t, 1)
	var done atomic.Bool
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		defer done.Store(true)
		for range 30 {
			l := s.open(Options{Disk: &faultyDisk{}})
			for i := range 50 {
				_ = l.Commit(sample(i))
			}
			_ = l.Close()
		}
	})
	for !done.Load() {
		s.wantWhole()
	}
}

func FuzzRecord(f *testing.F) {
	f.Add("plain")
	f.Add("a\nb\x1b[2J\xff\u202e")
	f.Add(followsField + strings.Repeat("0", 64))
	f.Add(strings.Repeat("\x00", 100_000))
	f.Fuzz(func(t *testing.T, text string) {
		r := Record{}
		for _, field := range r.texts() {
			*field = text
		}
		l := &Log{signer: newSigner(testKey), last: Head{}.link()}
		l.add(r)
		c := &checker{signer: l.signer, good: Head{}.link()}
		if !c.check(0, l.queue) || c.FaultCount > 0 || len(l.queue) > maxLine || strings.Count(string(l.queue), "\n") != 1 {
			t.Fatalf("faults %v in %q", c.Faults, l.queue)
		}
		got, ok := decodeRecord(l.queue)
		if want := string([]rune(l.recent.last().Agent)); !ok || got.Agent != want {
			t.Fatalf("read back %q, want %q", got.Agent, want)
		}
	})
}
