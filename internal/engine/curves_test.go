package engine

import (
	"slices"
	"testing"

	"glados-agent/internal/engine/metrics"
	"glados-agent/internal/glados"
)

func TestAThinnedCurveIsEvenAndKeepsItsEnds(t *testing.T) {
	for _, most := range []int{2, 5, 8} {
		curve := thinned{most: most, stride: 1}
		for i := range 100 {
			curve.add(Point{Step: float64(i)})
			var want []Point
			for step := 0; step < i; step += curve.stride {
				want = append(want, Point{Step: float64(step)})
			}
			if want = append(want, Point{Step: float64(i)}); !slices.Equal(curve.points, want) || len(want) > most {
				t.Fatalf("after %d points, of at most %d: %v", i+1, most, curve.points)
			}
		}
	}
}

func TestAManifestsCurvesAreTheRowsOfItsResultFile(t *testing.T) {
	l := newLab(t, Config{})
	id := l.complete(shell(`printf 'epoch,"a,b",X,note\n5,0.5,1,hi\n6,0.%s,1,\n' $x >r.csv; [ $x = 1 ]`), sweep("main.sh", 2))
	want := "trial,step,metric,value\n" +
		"0,5,epoch,5\n0,5,\"a,b\",0.5\n0,6,epoch,6\n0,6,\"a,b\",0.1\n" +
		"1,5,epoch,5\n1,5,\"a,b\",0.5\n1,6,epoch,6\n1,6,\"a,b\",0.2\n"
	if got := must(l.download(id, glados.Curves)); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got := must(l.Inspect(trialIn(must(l.Feed(id).Trials()), 1), "a,b")).Curve; !slices.Equal(got, []Point{{5, 0.5}, {6, 0.2}}) {
		t.Errorf("the failed trial's curve is %v", got)
	}
}

func TestARecordWithoutCurvesHasItsResultAsOnePoint(t *testing.T) {
	var points []string
	rec := record{Header: []string{"loss", "note", "x"}, Row: []string{"tensor(0.5)", "hi", "3"}}
	err := spool{}.eachPoint(rec, metrics.Spec{Parameters: []string{"x"}}, func(step, metric, value string) error {
		points = append(points, step, metric, value)
		return nil
	})
	if err != nil || !slices.Equal(points, []string{"0", "loss", "0.5"}) {
		t.Error(points, err)
	}
}
