package review

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"glados-agent/handoff/view"
	"glados-agent/internal/state"
	"glados-agent/internal/testkit"
)

const million = 1_000_000

// sealed returns an artifact as the console reads it: through an age file.
func sealed(b *testing.B, kind view.Kind, line func(w io.Writer, i int)) view.Source {
	blobs, err := state.OpenBlobs(b.TempDir(), "artifacts", testkit.NewHome(b).Vault)
	if err != nil {
		b.Fatal(err)
	}
	if err := blobs.Write("a", func(w io.Writer) error {
		out := bufio.NewWriter(w)
		for i := range million {
			line(out, i)
		}
		return out.Flush()
	}); err != nil {
		b.Fatal(err)
	}
	blob, err := blobs.Open("a")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = blob.Close() })
	return view.Source{Kind: kind, Data: blob.SectionReader, Parameters: []string{"lr", "seed", "optimiser"}}
}

// largeResults differs from its last release in every row.
func largeResults(b *testing.B) Input {
	table := func(shift int) view.Source {
		return sealed(b, view.Results, func(w io.Writer, i int) {
			if i == 0 {
				fmt.Fprintln(w, "Experiment Run,loss,accuracy,lr,seed,optimiser")
			}
			n := i + shift
			fmt.Fprintf(w, "%d,0.%06d,0.%04d,0.%03d,%d,adam\n", i, (n*7919+shift)%999983, n%9973, n%1000, n/1000)
		})
	}
	return Input{Agent: "claude", Source: table(0), Previous: new(table(1000))}
}

func largeLog(b *testing.B) Input {
	log := func(failEvery int) view.Source {
		return sealed(b, view.Logs, func(w io.Writer, i int) {
			if i%failEvery == 0 {
				fmt.Fprint(w, failure(i%60, i))
			} else {
				fmt.Fprint(w, record(i%60, "INFO", fmt.Sprint("Running trial ", i)))
			}
		})
	}
	return Input{Agent: "claude", Source: log(5000), Previous: new(log(7000))}
}

func reportLimit(b *testing.B, took, limit time.Duration) {
	b.ReportMetric(float64(took)/float64(limit), "of-limit")
}

func BenchmarkTargetReviewFirstScreen(b *testing.B) {
	in := largeResults(b)
	for b.Loop() {
		o := start(b, in)
		o.until(func() bool { return o.doc.head.done })
		o.sees("accuracy").Close()
	}
	reportLimit(b, b.Elapsed()/time.Duration(b.N), 100*time.Millisecond)
}

// Each page of a sorted table is the worst case: every row on it is another part of the file.
func BenchmarkTargetReviewKeyToFrame(b *testing.B) {
	results, log := largeResults(b), largeLog(b)
	for _, c := range []struct {
		name, before, key string
		in                Input
	}{
		{"row", "", "down", results}, {"sorted-page", "s", "pgdown", results}, {"diff-page", "D", "pgdown", results},
		{"log-page", "", "pgdown", log}, {"log-error", "", "]", log},
	} {
		b.Run(c.name, func(b *testing.B) {
			o := open(b, c.in).press(c.before)
			o.w, o.h = 120, 37
			for b.Loop() {
				o.press(c.key)
			}
			reportLimit(b, b.Elapsed()/time.Duration(b.N), 16*time.Millisecond)
		})
	}
}

// The diff is timed from the opening of the review, beside the rest of its work.
// The baseline only parses the two files.
func BenchmarkTargetReviewDiff(b *testing.B) {
	in := largeResults(b)
	began := time.Now()
	for _, data := range []*io.SectionReader{in.Source.Data, in.Previous.Data} {
		r := csv.NewReader(bufio.NewReaderSize(io.NewSectionReader(data, 0, data.Size()), 1<<20))
		r.ReuseRecord = true
		for err := error(nil); err == nil; {
			_, err = r.Read()
		}
	}
	parse := time.Since(began)
	for b.Loop() {
		o := start(b, in)
		o.until(func() bool { return o.doc.diff.diff.done })
		o.sees("+1,000 -1,000 ~999,000").Close()
	}
	took := b.Elapsed() / time.Duration(b.N)
	reportLimit(b, took, 3*time.Second)
	b.ReportMetric(float64(took)/float64(parse), "x-parse")
}

func BenchmarkTargetReviewMemory(b *testing.B) {
	in := largeResults(b)
	for b.Loop() {
		o := open(b, in).press("s s /0.5 enter tab tab tab tab")
		if err := view.Render(b.Context(), io.Discard, in.Source, o.Spec()); err != nil {
			b.Fatal(err)
		}
		o.Close()
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/(1<<20), "peak-MiB")
	b.ReportMetric(float64(memory.Sys)/(300<<20), "of-limit")
}
