package bench

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"glados-agent/audit"
	"glados-agent/internal/test/testkit"
)

func record(i int) audit.Record {
	return audit.Record{Agent: fmt.Sprint("agent", i%3), Action: "get_experiment", Result: audit.Success, ExperimentID: fmt.Sprintf("%024x", i)}
}

func (f fixture) openLog() *audit.Log {
	log, err := audit.Open(string(f.Dir), f.Vault.AuditKey(), audit.Options{})
	must(f.b, err)
	return log
}

// fillLog brings the home's log up to so many records.
func (f fixture) fillLog(records int) {
	log := f.openLog()
	for i := int(log.Head().Seq); i < records; i++ {
		log.Note(record(i))
	}
	must(f.b, log.Close())
}

// BenchmarkAuditCommit calls the log directly: no tool does nothing but commit a record.
func BenchmarkAuditCommit(b *testing.B) {
	const writers, each = 32, 100
	log := newFixture(b).openLog()
	defer log.Close()
	bare := bareSync(b)
	m := interleave(9, timed(func() {
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				for i := range each {
					if err := log.Commit(record(i)); err != nil {
						b.Error(err)
					}
				}
			})
		}
		all.Wait()
	}), timed(func() {
		for range each {
			bare()
		}
	}))
	report("Durable audit records, 32 writers", perSecond(writers*each/m[0].Seconds()), perSecond(each/m[1].Seconds()), "one sync each", atLeast(5))
}

func perSecond(n float64) figure { return amount(n/1000, "k/s") }

func BenchmarkAuditVerify(b *testing.B) {
	verify := func(records int) (seconds, peakMiB float64) {
		s := newFixture(b)
		s.fillLog(records)
		return timed(func() {
			cmd := s.Command("audit", "verify", "--json")
			if out := run(b, cmd); !strings.Contains(out, fmt.Sprint(records)) {
				b.Fatal(out)
			}
		}).quantile(5, 0.5).Seconds(), peakOf(b, s.Command("audit", "verify"))
	}
	testkit.Binary(b)
	seconds, peak := verify(million)
	_, smallPeak := verify(million / 10)
	report("audit verify, 1,000,000 records", perSecond(million/seconds), perSecond(500_000), "limit", atLeast(1))
	report("Its peak memory", mib(peak), mib(smallPeak), "with 100,000", atMost(flat))
}
