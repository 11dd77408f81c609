package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"glados-agent/internal/testkit"
)

// compare takes turns between ours and the baseline, so that both meet the same
// load, and reports their medians and the ratio.
func compare(b *testing.B, baselineName string, ours, baseline func() time.Duration) {
	var ourTimes, baselineTimes []time.Duration
	for b.Loop() {
		ourTimes, baselineTimes = append(ourTimes, ours()), append(baselineTimes, baseline())
	}
	b.ReportMetric(median(ourTimes), "ns/op")
	b.ReportMetric(median(baselineTimes), "baseline-ns/op")
	b.ReportMetric(median(ourTimes)/median(baselineTimes), "x-"+baselineName)
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

// inBursts times calls in a row, since one server's garbage collection would otherwise run during the other's turn.
// It warms the server up first, which matters to Node's compiler.
func inBursts(call func()) func() time.Duration {
	for range 2000 {
		call()
	}
	return func() time.Duration {
		times := make([]time.Duration, 200)
		for i := range times {
			began := time.Now()
			call()
			times[i] = time.Since(began)
		}
		return time.Duration(median(times))
	}
}

func buildEcho(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "echo")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./testdata/echo").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return path
}

func listBundlesOverStdio(b *testing.B) func() time.Duration {
	command := gatewayCommand(b, startBroker(b).Home)
	return inBursts(overStdio(b, exec.Command(command[0], command[1:]...)).listBundles(b))
}

func listBundlesOverHTTP(b *testing.B) func() time.Duration {
	broker := startBroker(b)
	return inBursts(overHTTP(b, broker.url, broker.bearer).listBundles(b))
}

func BenchmarkTargetStdioCall(b *testing.B) {
	bare := overStdio(b, exec.Command(buildEcho(b)))
	compare(b, "go-sdk", listBundlesOverStdio(b), inBursts(bare.echo(b)))
}

func BenchmarkTargetHTTPCall(b *testing.B) {
	bare := overHTTP(b, startServer(b, exec.Command(buildEcho(b), "127.0.0.1:0")), "")
	compare(b, "go-sdk", listBundlesOverHTTP(b), inBursts(bare.echo(b)))
}

func BenchmarkTargetGatewayStart(b *testing.B) {
	untilListed := func(peakMiB *float64, command ...string) func() time.Duration {
		return func() time.Duration {
			cmd, began := exec.Command(command[0], command[1:]...), time.Now()
			overStdio(b, cmd).caller(b, "tools/list", "{}", "inputSchema")()
			took := time.Since(began)
			*peakMiB = max(*peakMiB, residentMiB(cmd.Process))
			_, _ = cmd.Process.Kill(), cmd.Wait()
			return took
		}
	}
	var ours, bare float64
	compare(b, "go-sdk", untilListed(&ours, gatewayCommand(b, testkit.NewHome(b))...), untilListed(&bare, buildEcho(b)))
	if ours > 0 {
		b.ReportMetric(ours, "MiB")
	}
}

// residentMiB is the process's peak so far, or zero where there is no /proc.
func residentMiB(p *os.Process) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	match := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024
}
