package bench

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"glados-agent/internal/search"
	"glados-agent/internal/test/bench/tuning"
)

var seeds = flag.Uint64("seeds", 9, "searches for each median")

// firstSeed is past those that the method was tuned with.
const firstSeed = 1000

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// curves holds, for each seed, the best loss so far after each unit of work.
type curves [][]float64

func overSeeds(run func(seed uint64) []float64) (all curves) {
	for i := range *seeds {
		all = append(all, run(firstSeed+i))
	}
	return all
}

// after is the median loss after n units of work. A search that ended sooner keeps its last.
func (c curves) after(n int) float64 {
	var losses []float64
	for _, curve := range c {
		losses = append(losses, curve[min(n, len(curve))-1])
	}
	return median(losses)
}

// contest is Optuna's default sampler with 100 trials, against ours with 50, and with 60 on 4 workers.
type contest struct {
	tuning.Problem
	optuna, alone, parallel curves
}

func newContest(py *tuning.Python, p tuning.Problem) contest {
	ours := func(budget, workers int) curves {
		return overSeeds(func(seed uint64) []float64 {
			_, best := p.Run(search.NewBayes(p.Space(), seed, budget), seed, budget, workers)
			return best
		})
	}
	return contest{p, overSeeds(func(seed uint64) []float64 {
		_, best := p.Run(py.Optuna("TPESampler", p, seed), seed, 100, 1)
		return best
	}), ours(50, 1), ours(60, 4)}
}

func (c contest) regret(of curves, trials int) figure {
	regret := max(of.after(trials)-c.Optimum, 0)
	return figure{regret, strconv.FormatFloat(regret, 'g', 3, 64)}
}

// reportContests gives the rows of each problem, then counts those that are won.
func reportContests(kind string, contests []contest, toWin target) {
	var wonAlone, wonParallel float64
	for _, c := range contests {
		theirs := c.regret(c.optuna, 100)
		row := func(work string, ours figure, won *float64) {
			report(c.Name+": regret after "+work, ours, theirs, "Optuna's 100", target{})
			if ours.value <= theirs.value {
				*won++
			}
		}
		row("50 trials", c.regret(c.alone, 50), &wonAlone)
		row("60 on 4 workers", c.regret(c.parallel, 60), &wonParallel)
	}
	count := func(n float64) figure { return figure{n, fmt.Sprint(n)} }
	all := count(float64(len(contests)))
	report(kind+" where 50 trials match Optuna's 100", count(wonAlone), all, "in all", toWin)
	report(kind+" where 60 on 4 workers do", count(wonParallel), all, "in all", toWin)
}

func benchmarkProblems(b *testing.B, kind string, problems []tuning.Problem, toWin target) {
	py := startPython(b)
	var contests []contest
	for _, p := range problems {
		contests = append(contests, newContest(py, p))
	}
	reportContests(kind, contests, toWin)
}

func BenchmarkSearchStandard(b *testing.B) {
	benchmarkProblems(b, "Standard problems", tuning.Standard, atLeast(0.9))
}

func BenchmarkSearchAwkward(b *testing.B) {
	benchmarkProblems(b, "Awkward problems", tuning.Awkward, target{})
}

func BenchmarkSearchUnseen(b *testing.B) {
	benchmarkProblems(b, "Unseen problems", tuning.Unseen, target{})
}

func BenchmarkSearchTasks(b *testing.B) {
	py := startPython(b)
	var contests []contest
	for _, p := range py.Tasks() {
		c := newContest(py, p)
		c.Optimum = slices.Min(slices.Concat(slices.Concat(c.optuna, c.alone, c.parallel)...)) // as the true one is unknown
		report(p.Name+": regret after 50 trials", c.regret(c.alone, 50), c.regret(c.optuna, 50), "Optuna's 50", atMost(1))
		contests = append(contests, c)
	}
	reportContests("Real tasks", contests, atLeast(0.66))
}

// trainAll searches until it has spent its epochs, and returns the best final loss so far after each.
func trainAll(py *tuning.Python, seed uint64, budget int, stopper *search.ASHA) (best []float64) {
	const epochs = 27
	sampler, lowest := search.NewBayes(tuning.Training.Space(), seed, budget), math.Inf(1)
	var trials []search.Trial
	for n := range budget {
		point, _ := sampler.Next(trials)
		t := search.Trial{Point: point}
		for epoch := 1; t.State == search.Running; epoch++ {
			switch t.Loss = py.Epoch(tuning.Training.Values(point), epoch); {
			case math.IsNaN(t.Loss):
				t.State = search.Failed
			case epoch == epochs:
				t.State, lowest = search.Passed, min(lowest, t.Loss)
			case stopper != nil && stopper.Report(n, float64(epoch), t.Loss):
				t.State = search.Stopped
			}
			best = append(best, lowest)
		}
		trials = append(trials, t)
	}
	return best
}

// reach is the least work after which the median loss is at most the goal.
func (c curves) reach(goal float64) float64 {
	for n := range len(slices.Concat(c...)) {
		if c.after(n+1) <= goal {
			return float64(n + 1)
		}
	}
	return math.Inf(1)
}

func BenchmarkSearchStopping(b *testing.B) {
	py := startPython(b)
	whole := overSeeds(func(seed uint64) []float64 { return trainAll(py, seed, 30, nil) })
	stopped := overSeeds(func(seed uint64) []float64 { return trainAll(py, seed, 60, search.NewASHA(1, 3)) })
	goal := whole.after(math.MaxInt)
	epochs := func(c curves) figure { return figure{c.reach(goal), fmt.Sprint(c.reach(goal), " epochs")} }
	report("Training to a loss of "+round(goal)+", with early stopping", epochs(stopped), epochs(whole), "without", atMost(0.5))
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkSearchTime(b *testing.B) {
	py := startPython(b)
	p := tuning.Standard[slices.IndexFunc(tuning.Standard, func(p tuning.Problem) bool { return p.Name == "mixed types" })]
	history, _ := p.Run(search.NewRandom(p.Space(), 1), 1, 10_000, 1)
	// suggest times one suggestion, and adds its trial to those for the next.
	suggest := func(sampler search.Sampler, trials []search.Trial, clock func() time.Duration) sample {
		return func() time.Duration {
			began := clock()
			point, _ := sampler.Next(trials)
			trials = append(slices.Clip(trials), search.Trial{Point: point, State: search.Passed, Loss: p.Loss(p.Values(point))})
			return clock() - began
		}
	}
	ours := func(n int) sample {
		return suggest(search.NewBayes(p.Space(), 1, 2*n), history[:n], func() time.Duration { return processorTime(b) })
	}
	theirs := func(n int) sample {
		gp := py.Optuna("GPSampler", p, 1)
		return suggest(gp, history[:n], func() time.Duration { return gp.Spent })
	}
	compare("One suggestion, 7 parameters, after 100 trials", 7, ours(100), theirs(100), "Optuna's GP", atMost(0.2))
	compare("One suggestion after 1,000 trials", 3, ours(1000), theirs(1000), "Optuna's GP", atMost(0.1))
	compare("One suggestion after 10,000 trials", 7, ours(10_000), ours(1000), tenthSize, atMost(flat))
}
