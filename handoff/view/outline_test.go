package view

import (
	"slices"
	"strings"
	"testing"
)

func TestOutlineFindsEveryLine(t *testing.T) {
	var text string
	var starts []int64
	for _, length := range []int{0, 5, checkpointEvery, 1, 3*blockSize + 1, 0, 7, checkpointEvery - 9, blockSize - 1, 2} {
		starts, text = append(starts, int64(len(text))), text+strings.Repeat("x", length)+"\n"
	}
	o, err := NewOutline(t.Context(), inMemory([]byte(text)))
	if err != nil || o.Lines != int64(len(starts)) {
		t.Fatal(o.Lines, err)
	}
	for i, start := range starts {
		offset, _ := o.Offset(int64(i + 1))
		line, _ := o.LineAt(start)
		before, _ := o.LineAt(max(start-1, 0))
		if offset != start || line != int64(i+1) || before != int64(max(i, 1)) {
			t.Errorf("line %d at %d: got offset %d, line %d, and %d before it", i+1, start, offset, line, before)
		}
	}
}

func TestOutlineMarksWhatFailuresReleases(t *testing.T) {
	text := "ValueError: early\n" + record("INFO", "no Error") + record("ERROR", "") + "trace\n" + record("ERROR", "Trial#1 timed out") + record("INFO", "end")
	o, _ := NewOutline(t.Context(), inMemory([]byte(text)))
	var marked string
	for _, span := range o.Errors {
		if span.Record {
			marked += text[span.Start:span.End]
		}
	}
	if want, _ := render(source(Logs, text), Spec{Form: Failures}); marked != want || len(o.Errors) != 3 || o.FailedTrials != 1 {
		t.Errorf("marked %q of %v, %d failed", marked, o.Errors, o.FailedTrials)
	}
}

func TestSearchAcrossBlocks(t *testing.T) {
	for at := blockSize - 7; at <= blockSize; at++ {
		hits, err := FindLines(t.Context(), inMemory([]byte("needle"+strings.Repeat(".", at-6)+"NeeDle")), "NEEDLE")
		if err != nil || !slices.Equal(hits, []int64{0, int64(at)}) {
			t.Errorf("at %d: %v, %v", at, hits, err)
		}
	}
}

func TestPlot(t *testing.T) {
	plot := func(text string) *Plot {
		p, err := NewPlot(t.Context(), inMemory([]byte("x,y\n"+text)), PlotSpec{X: Column{Name: "x"}, Y: Column{Name: "y"}})
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	const last = PlotSize - 1
	if p := plot("1e-4,0\n1e-2,5\n1,10\n2,ERROR\n"); !p.X.Log || p.Y.Log || p.Skipped != 1 || p.Dots[0][0] != PassedDot || p.Dots[PlotSize/2][PlotSize/2] != PassedDot || p.Dots[last][last] != PassedDot {
		t.Errorf("rates: %v %v, %d left out", p.X, p.Y, p.Skipped)
	}
	if p := plot("adam,1\nsgd,1\n"); !slices.Equal(p.X.Names, []string{"adam", "sgd"}) || p.Dots[PlotSize/2][PlotSize/4] != PassedDot {
		t.Errorf("names: %v", p.X)
	}
	if p := plot("-1e308,5e-324\n1e308,5e-324\n0,1\n"); p.Points != 3 {
		t.Errorf("extremes: %d points", p.Points)
	}
}
