package bench

import (
	"archive/zip"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"glados-agent/internal/glados"
	"glados-agent/internal/test/stocktest"
	"glados-agent/internal/test/testkit"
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

// archiveOf is a run's zip, with a config for each trial. A shift changes them all.
func archiveOf(members, shift int) func(io.Writer) {
	return func(w io.Writer) {
		z := zip.NewWriter(w)
		defer z.Close()
		for i := range members {
			member, _ := z.Create(fmt.Sprintf("configFiles/%d.ini", i)) // output reports a failed write
			fmt.Fprintf(member, "[DEFAULT]\nx = %d\n", i+shift)
		}
	}
}

// reviewFixture is a console with one artifact waiting, and an earlier one of the same bundle released.
// Its audit log has as many records as they have rows.
type reviewFixture struct {
	console
	agent      *client
	releasedID string
}

func newReviewFixture(b *testing.B, kind glados.Kind, rows int, content func(rows, shift int) func(io.Writer)) reviewFixture {
	s := newFixture(b)
	stock := s.login()
	s.fillLog(rows)
	d := reviewFixture{console: s.console(s.unlimited("--stage", addNums)...), agent: s.agent()}
	bundleID := d.agent.upload()
	request := func(shift int) string {
		stock.Supply(stocktest.Outputs{kind: output(b, content(rows, shift))})
		id := d.agent.submit(bundleID)
		d.agent.complete(id, 100)
		id = d.agent.requestArtifact(id, string(kind))
		d.WaitFor("Queue (1)")
		return id
	}
	d.releasedID = request(1000)
	d.Confirm()
	d.WaitGone("Queue (1)")
	request(0)
	d.waitIdle()
	return d
}

// waitIdle waits until the console's work in the background is over.
func (c console) waitIdle() {
	testkit.Eventually(c.b, "the console to be idle", func() bool {
		before := c.cpu()
		time.Sleep(100 * time.Millisecond)
		return c.cpu() == before
	})
}

// open times a key on the waiting artifact until the screen matches the pattern, and goes back.
func (d reviewFixture) open(key, pattern string) sample {
	return func() time.Duration {
		defer d.waitIdle()
		defer d.until("esc", "Audit stream")
		return d.until(key, pattern)
	}
}

// work opens the review, and times keys until the last thing that they cause is drawn.
func (d reviewFixture) work(opened, keys string) sample {
	return func() time.Duration {
		d.until("enter", opened)
		d.waitIdle()
		began := time.Now()
		d.Press(strings.Fields(keys)...)
		d.waitIdle()
		defer d.until("q", "Audit stream")
		return d.Drawn().Sub(began)
	}
}

// reportKeys times keys on an open screen. Each is a name, the keys that lead up to it, and the key.
func (d reviewFixture) reportKeys(screen string, keys ...[3]string) {
	for _, key := range keys {
		d.Press(strings.Fields(key[1])...)
		d.waitIdle()
		reportLimit(screen+": key to frame, "+key[0], took(d.keyToFrame(key[2])), took(16*time.Millisecond))
	}
}

func (d reviewFixture) reportFirstScreen(screen, pattern string) {
	reportLimit(screen+": first screen", took(d.open("enter", pattern).quantile(5, 0.5)), took(100*time.Millisecond))
}

// compareRelease times the screen that shows all that the agent would get.
func (d reviewFixture) compareRelease(screen string, tenth reviewFixture) {
	const prompt = `Type \S{9} to release`
	compare(screen+": from r to the token", 3, d.open("r", prompt), tenth.open("r", prompt), tenthSize, atMost(linear))
}

const largeTable, largeTableDiffed = "1,000,000-row CSV", `Diff \+1,000 -1,000 ~[\d,]+`

func BenchmarkLargeTable(b *testing.B) {
	d := newReviewFixture(b, glados.Results, million, resultsOf)
	d.reportFirstScreen(largeTable, `0\.007919 .* 0\.0001`)
	reportLimit(largeTable+": full diff, every row changed", took(d.open("enter", largeTableDiffed).quantile(5, 0.5)), took(3*time.Second))
}

func BenchmarkReviewResults(b *testing.B) {
	const name, diffed = largeTable, largeTableDiffed
	d, tenth := newReviewFixture(b, glados.Results, million, resultsOf), newReviewFixture(b, glados.Results, million/10, resultsOf)
	compare(name+": full diff", 5, d.open("enter", diffed), tenth.open("enter", diffed), tenthSize, atMost(linear))
	d.compareRelease(name, tenth)
	for _, pane := range [][2]string{{"sorting", "s"}, {"statistics", "tab"}, {"plot", "tab tab"}, {"search", "/ 0 . 5 enter"}} {
		compare(name+": "+pane[0], 3, d.work(diffed, pane[1]), tenth.work(diffed, pane[1]), tenthSize, atMost(linear))
	}
	d.until("enter", `(reading|comparing) .* \d+%`) // progress is shown until it is done
	// A page of a sorted table is the worst case: every row on it is another part of the file.
	d.reportKeys(name, [3]string{"next row", "", "down"}, [3]string{"next page, sorted", "s", "pgdown"}, [3]string{"next page of the diff", "D", "pgdown"})
	reportLimit(name+": peak memory", mib(d.peakMiB()), mib(300))
	d.until("esc", "Audit stream")
	d.reportIdleMemory("after that review")
	comparePages(d.agent, d.releasedID)
}

// BenchmarkReviewLogs has both kinds of log: a run's, and the audit log.
func BenchmarkReviewLogs(b *testing.B) {
	const name, audit, diffed = "1,000,000-record run log", "1,000,000-record audit log", `Diff \+[\d,]+ -[\d,]+`
	d, tenth := newReviewFixture(b, glados.Logs, million, logOf), newReviewFixture(b, glados.Logs, million/10, logOf)
	d.reportFirstScreen(name, `Running trial 20\b`)
	report(name+": diff of its first 8 MiB only", took(d.open("enter", diffed).quantile(5, 0.5)), took(3*time.Second), "limit", target{})
	d.compareRelease(name, tenth)
	d.until("enter", diffed)
	d.reportKeys(name, [3]string{"next page", "", "pgdown"}, [3]string{"next error", "", "]"})
	d.until("esc", "Audit stream")
	reportLimit(audit+": first screen", took(d.until("5", `1000\d\d\d .*request_artifact`)), took(100*time.Millisecond))
	d.reportKeys(audit, [3]string{"earlier page", "", "pgup"})
	reportLimit("Both logs: peak memory", mib(d.peakMiB()), mib(300))
}

func BenchmarkReviewArchive(b *testing.B) {
	const name, diffed = "10,000-member archive", `Diff ~[\d,]+`
	d, tenth := newReviewFixture(b, glados.Archive, 10_000, archiveOf), newReviewFixture(b, glados.Archive, 1_000, archiveOf)
	d.reportFirstScreen(name, `configFiles/`)
	compare(name+": diff", 5, d.open("enter", diffed), tenth.open("enter", diffed), tenthSize, atMost(linear))
}
