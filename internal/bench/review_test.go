package bench

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/glados"
	"glados-agent/internal/glados/stocktest"
	"glados-agent/internal/testkit"
)

// resultsOf is a sweep's table. A shift moves the grid on by so many rows, and changes every result.
func resultsOf(rows, shift int) func(io.Writer) {
	return func(w io.Writer) {
		fmt.Fprintln(w, "Experiment Run,loss,accuracy,x,y")
		for i := range rows {
			n := i + shift
			fmt.Fprintf(w, "%d,0.%06d,0.%04d,%d,%d\n", i, (n*7919+shift)%999983, n%9973, n%1000, n/1000)
		}
	}
}

// logOf is a run's log, in which some trials fail. A shift makes them other ones.
func logOf(records, shift int) func(io.Writer) {
	return func(w io.Writer) {
		for i := range records {
			level, message := "INFO", fmt.Sprint("Running trial ", i)
			if i%(5000+shift) == 99 {
				level, message = "ERROR", fmt.Sprintf("Trial#%d Encountered an Error\nTraceback (most recent call last):\nZeroDivisionError: division by zero", i)
			}
			fmt.Fprintf(w, "2027-01-02T07:07:%02d.453+00:00 | %s | glados.experiment | %s\n", (i+shift)%60, level, message)
		}
	}
}

// desk is a console with one artifact waiting, and an earlier one of the same bundle released.
type desk struct {
	console
	agent      *client
	releasedID string
	// release is the time from r to the token's prompt, for the earlier artifact.
	release time.Duration
}

func newDesk(b *testing.B, kind glados.Kind, rows int, content func(rows, shift int) func(io.Writer)) desk {
	s := newSite(b)
	stock := s.login()
	d := desk{console: s.console(s.unlimited("--stage", addNums)...), agent: s.agent()}
	bundleID := d.agent.upload()
	request := func(shift int) string {
		stock.Supply(stocktest.Outputs{kind: output(b, content(rows, shift))})
		id := d.agent.submit(bundleID)
		d.agent.complete(id, 100)
		id = d.agent.fetch(id, string(kind))
		d.WaitFor("Queue (1)")
		d.WaitGone("unchecked")
		return id
	}
	d.releasedID = request(1000)
	d.release = d.until("r", `Type \S{9} to release`)
	d.Type(d.Token() + "\r")
	d.WaitGone("Queue (1)")
	request(0)
	d.rest()
	return d
}

// rest waits until the console's work in the background is over.
func (c console) rest() {
	testkit.Eventually(c.b, "the console to rest", func() bool {
		before := c.cpu()
		time.Sleep(100 * time.Millisecond)
		return c.cpu() == before
	})
}

// open times opening the review until the screen matches the pattern, and goes back.
func (d desk) open(pattern string) sample {
	return func() time.Duration {
		defer d.rest()
		defer d.until("q", "Audit stream")
		return d.until("enter", pattern)
	}
}

// The screens of a review that has counted its diff.
const (
	tableDiffed = `Diff \+1,000 -1,000 ~[\d,]+`
	logDiffed   = `Diff \+[\d,]+ -[\d,]+`
)

func BenchmarkReview(b *testing.B) {
	for _, c := range []struct {
		kind                 glados.Kind
		name                 string
		content              func(rows, shift int) func(io.Writer)
		firstScreen, counted string
		// Each names a key, after the keys that lead to its screen. A page of a sorted
		// table is the worst case: every row on it is another part of the file.
		keys [][3]string
	}{
		{glados.Results, "1,000,000-row CSV", resultsOf, `0\.007919 +0\.0001`, tableDiffed,
			[][3]string{{"next row", "", "down"}, {"next page, sorted", "s", "pgdown"}, {"next page of the diff", "D", "pgdown"}}},
		{glados.Logs, "1,000,000-record log", logOf, `Running trial 20\b`, logDiffed,
			[][3]string{{"next page", "", "pgdown"}, {"next error", "", "]"}}},
	} {
		b.Run(string(c.kind), func(b *testing.B) {
			d := newDesk(b, c.kind, million, c.content)
			reportLimit(c.name+": first screen", took(d.open(c.firstScreen).quantile(5, 0.5)), took(100*time.Millisecond))
			diff := d.open(c.counted).quantile(3, 0.5)
			reportLimit(c.name+": full diff", took(diff), took(3*time.Second))
			d.until("enter", c.counted)
			for _, key := range c.keys {
				d.Press(strings.Fields(key[1])...)
				d.rest()
				reportLimit(c.name+": key to frame, "+key[0], took(d.keyToFrame(key[2])), took(16*time.Millisecond))
			}
			reportLimit(c.name+": peak memory", mib(d.peakMiB()), mib(300))

			tenth := newDesk(b, c.kind, million/10, c.content)
			report(c.name+": full diff", took(diff), took(tenth.open(c.counted).quantile(3, 0.5)), "a tenth", atMost(linear))
			report(c.name+": from r to the token", took(d.release), took(tenth.release), "a tenth", atMost(linear))
			if c.kind == glados.Results {
				comparePages(d.agent, d.releasedID)
			}
		})
	}
}
