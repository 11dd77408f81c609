package search

import (
	"math"
	"slices"
)

// ASHA stops trials early, by asynchronous successive halving (arXiv 1810.05934).
// Its rungs are at the steps first, first·eta, first·eta² and so on. A trial goes on past a rung
// only if it is among the best 1/eta of those that have reached it. It is not safe for concurrent use.
type ASHA struct {
	first, eta float64
	trials     map[int][]float64 // each trial's loss at each rung that it has reached
	rungs      [][]float64       // each rung's losses, in order
}

// NewASHA raises a first step below 1 to 1, and an eta below 2 to 2.
func NewASHA(first, eta float64) *ASHA {
	return &ASHA{first: max(first, 1), eta: max(eta, 2), trials: map[int][]float64{}}
}

// Report takes a trial's loss at a step, and says whether the trial should stop.
// The first report at or past a rung counts for that rung. A loss that is not finite ranks last.
func (a *ASHA) Report(trial int, step, loss float64) (stop bool) {
	if !finite(loss) {
		loss = math.MaxFloat64
	}
	for finite(step) && step >= a.first*math.Pow(a.eta, float64(len(a.trials[trial]))) {
		better, all := a.record(trial, loss)
		stop = float64(better) >= float64(all)/a.eta
	}
	return stop
}

// record adds the loss to the trial's next rung, and counts the losses there that are better, and all of them.
func (a *ASHA) record(trial int, loss float64) (better, all int) {
	rung := len(a.trials[trial])
	if rung == len(a.rungs) {
		a.rungs = append(a.rungs, nil)
	}
	a.trials[trial] = append(a.trials[trial], loss)
	better, _ = slices.BinarySearch(a.rungs[rung], loss)
	a.rungs[rung] = slices.Insert(a.rungs[rung], better, loss)
	return better, len(a.rungs[rung])
}

// Rungs returns the trial's loss at each rung that it has reached. All are finite, so JSON can hold them.
func (a *ASHA) Rungs(trial int) []float64 { return slices.Clone(a.trials[trial]) }

// Restore replaces what is known of a trial with what Rungs once returned. Give it nil for a trial that starts again.
func (a *ASHA) Restore(trial int, rungs []float64) {
	for rung, loss := range a.trials[trial] {
		i, _ := slices.BinarySearch(a.rungs[rung], loss)
		a.rungs[rung] = slices.Delete(a.rungs[rung], i, i+1)
	}
	delete(a.trials, trial)
	for _, loss := range rungs {
		a.record(trial, loss)
	}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
