package engine

import "testing"

func TestTheLastRowIsTheResult(t *testing.T) {
	l := newLab(t, Config{})
	// The loop drops a last line that has no newline.
	id := l.complete(shell(`while read -r name _ value; do [ "$name" = x ] && n=$value; done <"$1"
printf 'epoch;loss\n0;9\n1;0,%s\n' "$n" >r.csv; [ "$n" = 1 ] || echo ';' >>r.csv`), sweep("main.sh", 2))
	l.wantResults(id, "Experiment Run,epoch,loss,x,Trial Status\n0,1,0.1,1,passed\n1,,,2,failed\n")
}

func TestScatterPlacesWrappedNumbers(t *testing.T) {
	places, _ := axis{cells: []string{"tensor(10.)", "tensor(2.)", "np.float32(4)"}}.scale()
	if places[0] != 1 || places[1] != 0 || places[2] != 0.25 || plottable("tensor(nan)") || plottable("tensor(inf)") {
		t.Errorf("the places are %v", places)
	}
}
