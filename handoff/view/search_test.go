package view

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

const repeats = `Experiment Run,loss,key,lr,seed,Trial Status
0,0.1,hunter2,1,1,stopped early
1,nan,hunter2,1,2,passed
2,4,hunter2,2,1,passed
3,2,hunter2,2.0,2,passed
4,1,hunter2,3,1,passed
`

func searchOf(text string) Source {
	src := source(Results, text)
	src.Parameters, src.Private = []string{"key", "lr", "seed"}, []string{"key"}
	src.Search = Search{Metric: "loss", RepeatOver: "seed"}
	return src
}

func TestStoredViewsOfASearch(t *testing.T) {
	const (
		runs  = `"form":"table","columns":[{"name":"Experiment Run"}],"sort":{"column":{"name":"loss"}}`
		group = `"form":"table","withheld":["key"],"group":{"over":{"name":"seed"},"by":[{"name":"key"},{"name":"lr"}],"of":`
	)
	for stored, want := range map[string]string{
		runs + `,"limit":1`:                  "Experiment Run\n0\n",
		runs + `,"limit":9,"by_status":true`: "Experiment Run\n4\n3\n2\n1\n",
		runs + `,"by_status":true`:           "Experiment Run\n4\n3\n2\n0\n1\n",
		group + `{"name":"loss"}}`:           "loss_mean,loss_stddev,loss_count,lr,Trial Status\n,,0,1,incomplete\n3,1.414213562,2,2,passed\n1,,1,3,incomplete\n",
		group + `{"name":"key"}}`:            "the column to average is private",
		`"group":{"of":{"name":"loss"}}`:     "columns and filters need a table or statistics view",
		`"form":"statistics","columns":[{"name":"Experiment Run"},{"name":"seed"}]`: "column,numbers,not_numbers,min,max,mean,stddev\nseed,5,0,1,2,1.4,0.5477225575\n",
	} {
		var spec Spec
		var got strings.Builder
		if err := json.Unmarshal([]byte("{"+stored+"}"), &spec); err != nil {
			t.Fatal(err)
		}
		if err := Render(t.Context(), &got, searchOf(repeats), spec); err != nil {
			got.WriteString(err.Error())
		}
		if got.String() != want {
			t.Errorf("%s: got %q, want %q", stored, got.String(), want)
		}
		if words := spec.String(); strings.Contains(words, "key") || strings.Contains(words, "passed") {
			t.Errorf("the agent is told: %s", words)
		}
	}
}

func TestADiffHasTheBestFirst(t *testing.T) {
	d, err := Compare(t.Context(), searchOf("loss,key,lr,seed\n0,hunter2,9,1\n"), searchOf(repeats), "")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for i := range d.Table.Len() {
		before, after, _ := d.Table.Row(i)
		got = append(got, append(before, after...)[3])
	}
	if want := []string{"1", "2", "4", "0.1", "nan", "0"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLearningCurvesAreBoundedAndKeepTheBest(t *testing.T) {
	var curves strings.Builder
	curves.WriteString("trial,step,metric,value\n4,0,other,9\n4,0,loss,nan\n")
	for trial := range 2 * maxCurves {
		fmt.Fprintf(&curves, "%d,1,loss,5\n", 5+trial)
	}
	for step := 1; step <= 5000; step++ {
		fmt.Fprintf(&curves, "4,%d,loss,%d\n", step, -step)
	}
	src := searchOf(repeats)
	src.Search.Curves = func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(curves.String())), nil
	}
	got, err := src.LearningCurves(t.Context(), "loss")
	if err != nil || got.BestTrial != "4" || len(got.Others) != maxCurves || !got.More {
		t.Fatalf("%+v, %v", got, err)
	}
	if n := len(got.Best); n < 100 || n > 257 || got.Best[0] != (Point{1, -1}) || got.Best[n-1] != (Point{5000, -5000}) {
		t.Errorf("the best curve: %v", got.Best)
	}
}
