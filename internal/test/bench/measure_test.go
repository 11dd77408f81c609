package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// sample does a piece of work, and says how long it took.
type sample func() time.Duration

func timed(work func()) sample {
	return func() time.Duration {
		began := time.Now()
		work()
		return time.Since(began)
	}
}

// quantile takes n samples, and returns the one that the given share of them do not exceed.
func (s sample) quantile(n int, share float64) time.Duration {
	times := make([]time.Duration, n)
	for i := range times {
		times[i] = s()
	}
	return quantile(times, share)
}

func quantile(times []time.Duration, share float64) time.Duration {
	slices.Sort(times)
	return times[int(share*float64(len(times)))]
}

// burst is the median of n calls in a row. Within a burst, a server's garbage collection slows only its own calls.
func burst(n int, call func()) sample {
	return func() time.Duration { return timed(call).quantile(n, 0.5) }
}

// interleave alternates between the samples, so that all run under the same load, and returns their medians.
func interleave(rounds int, samples ...sample) []time.Duration {
	times := make([][]time.Duration, len(samples))
	for range rounds {
		for i, s := range samples {
			times[i] = append(times[i], s())
		}
	}
	medians := make([]time.Duration, len(samples))
	for i := range medians {
		medians[i] = quantile(times[i], 0.5)
	}
	return medians
}

// compare reports the medians of ours and a baseline, sampled alternately.
func compare(work string, rounds int, ours, baseline sample, against string, t target) {
	medians := interleave(rounds, ours, baseline)
	report(work, took(medians[0]), took(medians[1]), against, t)
}

// bareSync appends a line of an audit record's length to a file, and syncs it.
func bareSync(b *testing.B) func() {
	f, err := os.Create(filepath.Join(b.TempDir(), "bare"))
	must(b, err)
	b.Cleanup(func() { _ = f.Close() })
	line := make([]byte, 300)
	return func() {
		_, err := f.Write(line)
		must(b, err)
		must(b, f.Sync())
	}
}

// process is one whose memory and processor time are read from /proc.
type process struct {
	b   *testing.B
	pid int
}

func (p process) read(name string) string {
	if runtime.GOOS != "linux" {
		skip(p.b, "the rest needs /proc")
	}
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.pid, name))
	must(p.b, err)
	return string(text)
}

func (p process) number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	must(p.b, err)
	return n
}

// statusMiB is zero once the process has ended.
func (p process) statusMiB(field string) float64 {
	match := regexp.MustCompile(field + `:\s*(\d+) kB`).FindStringSubmatch(p.read("status"))
	if match == nil {
		return 0
	}
	return p.number(match[1]) / 1024
}

func (p process) residentMiB() float64 { return p.statusMiB("VmRSS") }
func (p process) peakMiB() float64     { return p.statusMiB("VmHWM") }

// cpu is the time that its threads have run so far, in ticks of 10 ms.
func (p process) cpu() time.Duration {
	_, afterName, _ := strings.Cut(p.read("stat"), ") ")
	fields := strings.Fields(afterName)
	return time.Duration(p.number(fields[11])+p.number(fields[12])) * 10 * time.Millisecond
}

// peakOf runs a command, and returns the last peak of its memory that could be read before it ended.
// The kernel's own account of a child counts the parent's memory too.
func peakOf(b *testing.B, cmd *exec.Cmd) (peakMiB float64) {
	must(b, cmd.Start())
	for p := (process{b, cmd.Process.Pid}); p.peakMiB() > 0; time.Sleep(time.Millisecond) {
		peakMiB = max(peakMiB, p.peakMiB())
	}
	must(b, cmd.Wait())
	return peakMiB
}
