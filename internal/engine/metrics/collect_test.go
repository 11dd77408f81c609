package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
)

// folder holds what a trial wrote, and under "old:name" what a file held before. Its streams are "stdout" and "stderr".
type folder map[string]string

func (f folder) Written() iter.Seq2[string, fs.FileInfo] {
	info, _ := fstest.MapFS{"any": {}}.Stat("any")
	return func(yield func(string, fs.FileInfo) bool) {
		for name := range f {
			if !strings.HasPrefix(name, "old:") && !yield(name, info) {
				return
			}
		}
	}
}

func (f folder) Open(name string) (io.ReadCloser, error) {
	if content, ok := f[name]; ok {
		return io.NopCloser(strings.NewReader(content)), nil
	}
	return nil, fs.ErrNotExist
}

func (f folder) Original(name string) (io.ReadCloser, error) { return f.Open("old:" + name) }

func (f folder) output() Output {
	return Output{Stdout: strings.NewReader(f["stdout"]), Stderr: strings.NewReader(f["stderr"]), Folder: f}
}

// curvesOf gives each metric as "name step:value step:value", and checks that its result is the last of those.
func curvesOf(t *testing.T, spec Spec, out Output) (string, Report) {
	t.Helper()
	curves := map[string]string{}
	report, err := Collect(t.Context(), spec, out, func(v Value) { curves[v.Name] += " " + v.Step + ":" + v.Text })
	if err != nil || len(curves) != len(report.Names) {
		t.Fatal(err, curves, report)
	}
	var all []string
	for i, name := range report.Names {
		if all = append(all, name+curves[name]); !strings.HasSuffix(curves[name], ":"+report.Values[i]) {
			t.Errorf("%s ends at %s, but its curve is%s", name, report.Values[i], curves[name])
		}
	}
	return strings.Join(all, "; "), report
}

func TestCollect(t *testing.T) {
	for name, c := range map[string]struct {
		spec  Spec
		files folder
		want  string
	}{
		"the sweep's metric is first, and NaN is a result": {Spec{Metric: "b"}, folder{"stdout": "a=1 b=2\nb=nan"}, "b 0:2 1:nan; a 0:1"},
		"a parameter is no metric": {
			Spec{Parameters: []string{"lr", "batch-size"}},
			folder{"stdout": "Batch size: 3, batch_size=3", "metrics.json": `{"lr": 1, "config": {"depth": 2}, "a": 3}`}, "a 0:3",
		},
		"nested JSON, with Python's words": {
			Spec{}, folder{"out/metrics.json": "\ufeff{\r\n \"val\": {\"a\": NaN, \"b\": -Infinity},\r\n \"note\": \"NaN \\\" I\", \"ok\": true, \"m\": [[1]]}"},
			"val.a 0:nan; val.b 0:-inf",
		},
		"Keras's history": {Spec{}, folder{"history.json": `{"loss": [3, 2], "acc": [1]}`}, "loss 0:3 1:2; acc 0:1"},
		"a list of rows":  {Spec{}, folder{"results.json": `[{"a": 3, "step": 10}, {"a": 2, "step": 20}]`}, "a 10:3 20:2; step 10:10 20:20"},
		"JSON Lines":      {Spec{}, folder{"log.jsonl": "{\"a\": 1}\n\n{\"b\": 2}\n{\"a\": 1}\n"}, "a 0:1 1:1; b 0:2"},
		"null at the end": {Spec{}, folder{"log.jsonl": `# a comment
{"a": 1, "b": null} {"a": 2, "b": 3} {"a": null, "b": null}`}, "a 0:1 1:2 2:nan; b 0:3"},
		"a metric a row":   {Spec{}, folder{"scores.csv": "metric,value\na,1\nb,2\n"}, "a 0:1; b 0:2"},
		"pandas's NaN":     {Spec{}, folder{"results.csv": "a;b\n1,5;2\n;3\n"}, "a 0:1.5 1:nan; b 0:2 1:3"},
		"a file of no use": {Spec{Metric: "a"}, folder{"results.csv": "\x00", "data.csv": "x\n1\n", "stdout": "a=1"}, "a 0:1"},
		"any file, if the metric is nowhere else": {Spec{Metric: "a"}, folder{"out.json": `{"a": 1}`}, "a 0:1"},
		"Lightning's CSV": {
			Spec{}, folder{"lightning_logs/version_0/metrics.csv": "step,train,val\n9,3,\n9,,4\n19,1,\n19,,2\n29,0,\n"},
			"step 9:9 9:9 19:19 19:19 29:29; train 9:3 19:1 29:0; val 9:4 19:2",
		},
		"only named files count": {
			Spec{Results: []string{"./runs/**/m.txt"}}, folder{"runs/a/b/m.txt": "a\n1\n", "metrics.json": `{"b": 1}`}, "a 0:1",
		},
		"rows of an earlier run": {
			Spec{}, folder{
				"old:results.csv": "a,b\n1,1\n", "results.csv": "a,b\n1,1\n2,\n",
				"old:log.jsonl": "{\"c\": 1}\n", "log.jsonl": "{\"c\": 1}\n{\"d\": 2}\n",
			}, "d 0:2; a 0:2",
		},
		"a file written again, the same": {Spec{}, folder{"old:results.csv": "a\n1\n", "results.csv": "a\n1\n"}, "a 0:1"},
		"a file's curve beats a printed one": {
			Spec{}, folder{"log.csv": "a\n0.51\n0.42\n", "results.json": `{"a": 0.42}`, "stdout": "a=0.5\na=0.4\na=9"}, "a 0:0.51 1:0.42",
		},
		"printed values lead up to a final one": {
			Spec{}, folder{"metrics.json": `{"a": 0.4249, "b": 7}`, "stdout": "a=0.51 b=1\na=0.42 b=2"}, "a 0:0.51 1:0.4249; b 0:1 1:2 2:7",
		},
		"stdout beats a progress bar": {Spec{}, folder{"stdout": "a=1\na=2", "stderr": "\ra=5\ra=6 b=1"}, "a 0:1 1:2; b 0:1"},
		"a pattern beats a file": {
			Spec{Patterns: map[string]*regexp.Regexp{"a": regexp.MustCompile(`got (\d+)`)}},
			folder{"stdout": "got 4", "metrics.json": `{"a": 1}`}, "a 0:4",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got, report := curvesOf(t, c.spec, c.files.output()); got != c.want || report.Fault != nil {
				t.Errorf("got %s (%v), want %s", got, report.Fault, c.want)
			}
		})
	}
}

func TestCollectFaults(t *testing.T) {
	for want, c := range map[string]struct {
		spec  Spec
		files folder
	}{
		`it never reported the metric "loss"; it reported "val loss", "acc"`:  {Spec{Metric: "loss"}, folder{"stdout": "val loss: 1, acc: 2"}},
		`it never reported the metric "loss", nor any other`:                  {Spec{Metric: "loss"}, folder{}},
		`the metric "a" is also a parameter: report it under another name`:    {Spec{Metric: "a", Parameters: []string{"a"}}, folder{"stdout": "a=1"}},
		`its result file "m.json" is not JSON after byte 4`:                   {Spec{Results: []string{"m.json"}}, folder{"m.json": `{"a": oops}`}},
		`its result file "log.jsonl" ends in the middle of a JSON value`:      {Spec{Metric: "a"}, folder{"log.jsonl": `{"a": 1}{"a":`}},
		`its result file "log.csv" has 3 cells on line 3 but 2 in the header`: {Spec{Metric: "a"}, folder{"log.csv": "a,b\n1,2\n1,2,3\n"}},
		`its result file "m" has a row of more than 1 MiB`: {
			Spec{Results: []string{"m"}}, folder{"m": `{"a": "` + strings.Repeat("x", 5*maxRow)},
		},
	} {
		if _, report := curvesOf(t, c.spec, c.files.output()); fmt.Sprint(report.Fault) != want {
			t.Errorf("got %v, want %s", report.Fault, want)
		}
	}
}

func TestNamesAreBoundedButForTheSweepsMetric(t *testing.T) {
	var printed strings.Builder
	for i := range 2 * MaxNames {
		fmt.Fprintf(&printed, "m%d=1\n", i)
	}
	_, report := curvesOf(t, Spec{Metric: "loss"}, folder{"stdout": printed.String() + "loss=2"}.output())
	if len(report.Names) != MaxNames+1 || report.Names[0] != "loss" || len(report.Warnings) != 1 {
		t.Errorf("%d names, the first %s; warnings %q", len(report.Names), report.Names[0], report.Warnings)
	}
}

func TestMemoryStaysFlatForMuchOutput(t *testing.T) {
	const lines, line = 400_000, "step=1 loss=0.25 and a little more text\n"
	block, blocks := strings.Repeat(line, 1000), []io.Reader{}
	for range lines / 1000 {
		blocks = append(blocks, strings.NewReader(block))
	}
	values := 0
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	_, err := Collect(t.Context(), Spec{}, Output{Stdout: io.MultiReader(blocks...), Folder: folder{}}, func(Value) {
		if values++; values == 2*lines-10 {
			runtime.GC()
			runtime.ReadMemStats(&after)
		}
	})
	if err != nil || values != 2*lines || after.HeapAlloc > before.HeapAlloc+1<<20 {
		t.Errorf("%d values, the heap went from %d to %d: %v", values, before.HeapAlloc, after.HeapAlloc, err)
	}
}

func TestCollectStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Collect(ctx, Spec{}, folder{"stdout": "a=1"}.output(), func(v Value) { t.Error("read", v) })
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
