package search

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestASHAStopsTheWorseTrialsAtRungs(t *testing.T) {
	a := NewASHA(2, 3)
	for _, c := range []struct {
		trial      int
		step, loss float64
		stop       bool
	}{
		{0, 2, 5, false}, {0, 6, 3, false}, // The first trial has no rival.
		{1, 1, 9, false}, {1, 2, 6, true},
		{2, 2, 5, false}, {2, 5, 99, false}, {2, 6, 4, true}, // It ties at one rung, and loses at the next.
		{3, 3, math.NaN(), true},
		{4, 2, math.Inf(-1), true},
		{5, 7, 2, false}, // One report counts for two rungs, and the higher decides.
		{5, 2, 99, false}, {5, math.Inf(1), 99, false},
		{6, 7, 4.5, true},
	} {
		if got := a.Report(c.trial, c.step, c.loss); got != c.stop {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestASHAForgetsATrialThatStartsAgain(t *testing.T) {
	a := NewASHA(0, 0)
	a.Report(0, 1, 1)
	a.Restore(0, nil)
	if a.Report(1, 1, 2) || !a.Report(0, 1, 3) || !slices.Equal(a.Rungs(0), []float64{3}) {
		t.Errorf("the earlier attempt still counts: %+v", a)
	}
}

func TestARestoredASHADecidesAlike(t *testing.T) {
	losses := rapid.OneOf(rapid.Float64Range(0, 1), rapid.SampledFrom([]float64{0, math.NaN(), math.Inf(1)}))
	rapid.Check(t, func(t *rapid.T) {
		whole := NewASHA(1, 2)
		var steps [6]float64
		for _, trial := range rapid.SliceOfN(rapid.IntRange(0, len(steps)-1), 1, 40).Draw(t, "reports") {
			restored := NewASHA(1, 2)
			for n := range steps {
				var rungs []float64
				if stored, err := json.Marshal(whole.Rungs(n)); err != nil || json.Unmarshal(stored, &rungs) != nil {
					t.Fatalf("cannot store %v: %v", whole.Rungs(n), err)
				}
				restored.Restore(n, rungs)
			}
			steps[trial]++
			if loss := losses.Draw(t, "loss"); whole.Report(trial, steps[trial], loss) != restored.Report(trial, steps[trial], loss) {
				t.Fatal("they disagree")
			}
		}
	})
}
