package audit

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

const bigLog = 1_000_000

func timed(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// BenchmarkTargetAuditCommit compares 32 writers, and one, with a bare write and sync per record.
func BenchmarkTargetAuditCommit(b *testing.B) {
	const writers, each = 32, 50
	s := newSite(b, 1)
	text, l, r := s.read(s.log), s.open(Options{}), sample(1)
	bare, err := os.Create(filepath.Join(s.dir, "bare"))
	must(b, err)
	defer bare.Close()
	commit := func() {
		for range each {
			if err := l.Commit(r); err != nil {
				b.Error(err)
			}
		}
	}
	var baseline, alone, together float64
	for b.Loop() {
		baseline += timed(func() {
			for range each {
				_, err := bare.Write(text)
				must(b, err)
				must(b, bare.Sync())
			}
		})
		alone += timed(commit)
		together += timed(func() {
			var group sync.WaitGroup
			for range writers {
				group.Go(commit)
			}
			group.Wait()
		})
	}
	b.ReportMetric(baseline*writers/together, "x-sync-per-record")
	b.ReportMetric(alone/baseline, "syncs/lone-commit")
}

func BenchmarkTargetAuditVerify(b *testing.B) {
	s := newSite(b, bigLog)
	b.ReportAllocs()
	for b.Loop() {
		s.wantWhole()
	}
	b.ReportMetric(float64(b.N)*bigLog/b.Elapsed().Seconds(), "records/s")
}

func BenchmarkNote(b *testing.B) {
	l, r := newSite(b, 0).open(Options{}), sample(1)
	b.ReportAllocs()
	for b.Loop() {
		l.Note(r)
	}
}

func BenchmarkBigLog(b *testing.B) {
	big := newSite(b, bigLog)
	for name, s := range map[string]site{"open": big, "open empty": newSite(b, 0)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, s.open(Options{}).Close())
			}
		})
	}
	for name, filter := range map[string]Filter{"page": {}, "absent agent": {Agent: "nobody"}, "absent text": {Text: "nowhere"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := big.reader().Before(b.Context(), End, 50, filter)
				must(b, err)
			}
		})
	}
}
