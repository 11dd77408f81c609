package bench

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// figure is a measurement. Both figures of a row have the same unit.
type figure struct {
	value float64
	text  string
}

func took(d time.Duration) figure {
	if d >= time.Second {
		return figure{d.Seconds(), round(d.Seconds()) + " s"}
	}
	return figure{d.Seconds(), round(d.Seconds()*1000) + " ms"}
}

func amount(value float64, unit string) figure { return figure{value, round(value) + " " + unit} }

func mib(value float64) figure { return amount(value, "MiB") }

// round keeps three significant digits.
func round(x float64) string {
	if x == 0 {
		return "0"
	}
	return strconv.FormatFloat(x, 'f', max(2-int(math.Floor(math.Log10(math.Abs(x)))), 0), 64)
}

// target bounds a ratio. The zero target is for a row that only informs.
type target struct{ least, most float64 }

// Bounds on the cost of ten times the size: for work that should not grow, and for work that has to.
const (
	flat   = 1.5
	linear = 12
)

func atMost(ratio float64) target  { return target{most: ratio} }
func atLeast(ratio float64) target { return target{least: ratio} }

func (t target) check(ratio float64) (text, verdict string) {
	verdicts := map[bool]string{true: "met", false: "MISSED"}
	switch {
	case t.most > 0:
		return fmt.Sprint("≤ ", t.most), verdicts[ratio <= t.most]
	case t.least > 0:
		return fmt.Sprint("≥ ", t.least), verdicts[ratio >= t.least]
	}
	return "", ""
}

// tenthSize is the baseline of a row on growth.
const tenthSize = "at a tenth"

// table lists the rows on growth last.
type table struct{ targets, growth []string }

var results table

// report adds a row that compares ours with a baseline, which against names.
func report(work string, ours, baseline figure, against string, t target) {
	ratio := ours.value / baseline.value
	bound, verdict := t.check(ratio)
	rows := &results.targets
	if against == tenthSize {
		rows = &results.growth
	}
	*rows = append(*rows, strings.Join([]string{work, ours.text, baseline.text + " " + against, fmt.Sprintf("%.2f", ratio), bound, verdict}, "\t| "))
}

// reportLimit adds a row whose target is a fixed limit.
func reportLimit(work string, ours, limit figure) { report(work, ours, limit, "limit", atMost(1)) }

// skip ends a benchmark that cannot run here, and says so in the table.
func skip(b *testing.B, why string) {
	noteSkip(b, why)
	b.Skip(why)
}

func noteSkip(b *testing.B, why string) {
	results.targets = append(results.targets, b.Name()+strings.Repeat("\t| ", 5)+"not run: "+why)
}

// print writes the table as aligned Markdown.
func (t table) print(w io.Writer) {
	if len(t.targets)+len(t.growth) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s/%s, %d cores, %s\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	aligned := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	heading := []string{"Work\t| Measured\t| Baseline\t| Ratio\t| Target\t| Result", "---" + strings.Repeat("\t| ---", 5)}
	for _, row := range slices.Concat(heading, t.targets, t.growth) {
		fmt.Fprintf(aligned, "| %s\t|\n", row)
	}
	_ = aligned.Flush()
}

func TestTargetsCheckRatios(t *testing.T) {
	for _, c := range []struct {
		target target
		ratio  float64
		want   string
	}{
		{atMost(1.5), 1.5, "met"}, {atMost(1.5), 1.501, "MISSED"}, {atLeast(5), 5, "met"}, {atLeast(5), 4.99, "MISSED"},
		{atMost(1), math.NaN(), "MISSED"}, {target{}, 9, ""},
	} {
		if _, got := c.target.check(c.ratio); got != c.want {
			t.Errorf("%+v gives %v the verdict %q, want %q", c.target, c.ratio, got, c.want)
		}
	}
}
