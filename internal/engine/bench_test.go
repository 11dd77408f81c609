package engine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"glados-agent/internal/examples"
	"glados-agent/internal/glados"
)

// BenchmarkTargetEngineAddNums times 100 AddNums trials, from Start to the
// results' last byte, against xargs -P starting the same interpreter directly
// on configs that are already written. The target is at most 1.15.
func BenchmarkTargetEngineAddNums(b *testing.B) {
	tool(b, "", python, "-V")
	l, dir, m := newLab(b, Config{}), b.TempDir(), recorded("addNums", "add_nums.py")
	l.check(examples.Write(dir))
	program := filepath.Join(dir, "addnums", m.Executable)
	var configs strings.Builder
	for n := range m.Count() {
		l.check(os.WriteFile(fmt.Sprintf("%s/%d.ini", dir, n), m.Trial(n).Config(), 0o600))
		fmt.Fprintf(&configs, "%d.ini\n", n)
	}
	interpreter := must(new(interpreters).resolve(ctx, program)).Path
	var ours, theirs time.Duration
	for b.Loop() {
		xargs := exec.Command("xargs", "-n1", "-P", fmt.Sprint(runtime.GOMAXPROCS(0)), interpreter, program)
		xargs.Dir, xargs.Stdin = dir, strings.NewReader(configs.String())
		began := time.Now()
		l.check(xargs.Run())
		theirs += time.Since(began)

		id := l.create(files{m.Executable: string(must(os.ReadFile(program)))}, m)
		began = time.Now()
		l.check(l.Start(ctx, user, id))
		must(l.download(l.finish(id, glados.Completed), glados.Results))
		ours += time.Since(began)
		l.wantLog(id, "100 passed")
	}
	b.ReportMetric(float64(ours)/float64(theirs), "x-xargs")
}

// BenchmarkTargetEngineScale compares 10,000 trials of a trivial native program
// with 1,000: the time for each, and the memory in use near the end. Both should stay near 1.
func BenchmarkTargetEngineScale(b *testing.B) {
	program := native(b)
	measure := func(trials int) (seconds, bytes float64) {
		var changes atomic.Int64
		var memory runtime.MemStats
		l := newLab(b, Config{OnChange: func() {
			if changes.Add(1) == int64(trials) {
				runtime.GC()
				runtime.GC() // the second empties sync.Pools
				runtime.ReadMemStats(&memory)
			}
		}})
		began := time.Now()
		id := l.complete(program, sweep("main", trials))
		must(l.download(id, glados.Results))
		seconds = time.Since(began).Seconds() / float64(trials)
		l.wantLog(id, fmt.Sprint(trials, " passed"))
		return seconds, float64(memory.HeapAlloc + memory.StackInuse)
	}
	for b.Loop() {
		fewTime, fewMemory := measure(1_000)
		manyTime, manyMemory := measure(10_000)
		b.ReportMetric(manyTime/fewTime, "x-time")
		b.ReportMetric(manyMemory/fewMemory, "x-memory")
		b.ReportMetric(manyTime*1e6, "µs/trial")
	}
}
