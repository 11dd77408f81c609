package engine

import (
	"maps"
	"slices"
	"sync"

	"glados-agent/internal/engine/metrics"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
)

// How much of a trial is kept for the operator's screen: bytes of output, and points of a curve.
const (
	maxShownOutput = 32 << 10
	maxShownPoints = 400
)

// underway holds a run's trials while they run. It is safe for concurrent use.
type underway struct {
	mu     sync.Mutex
	trials map[int64]*activeTrial
}

func (u *underway) add(t *activeTrial) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.trials == nil {
		u.trials = map[int64]*activeTrial{}
	}
	u.trials[t.number] = t
}

func (u *underway) remove(n int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.trials, n)
}

func (u *underway) all() []*activeTrial {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Collect(maps.Values(u.trials))
}

// activeTrial keeps the end of what a running trial has printed, and the curve of its metric. It can stop the trial.
type activeTrial struct {
	number, started int64
	values          experiment.Trial
	stopped         chan struct{}
	stop            func()

	mu         sync.Mutex
	printed    []byte
	readers    map[sandbox.Stream]*metrics.Printed // empty if the run has no metric
	curves     [2]thinned                          // by stream, since a program may print the metric on both
	byOperator bool
}

func newActiveTrial(n, started int64, values experiment.Trial) *activeTrial {
	t := &activeTrial{number: n, started: started, values: values, stopped: make(chan struct{}), readers: map[sandbox.Stream]*metrics.Printed{}}
	t.stop = sync.OnceFunc(func() { close(t.stopped) })
	return t
}

// observer reads the metric out of the output, and stops the trial when lags says so. As on Weights & Biases, its step is one report of the metric.
func (t *activeTrial) observer(m *experiment.Experiment, lags func(n int64, step, value float64) bool) sandbox.Observer {
	for _, stream := range []sandbox.Stream{sandbox.Stdout, sandbox.Stderr} {
		curve := &t.curves[stream]
		if *curve = (thinned{most: maxShownPoints, stride: 1}); m.Search.Metric == "" {
			continue
		}
		t.readers[stream] = metrics.NewPrinted(metricsSpec(m), func(v metrics.Value) {
			if v.Name != m.Search.Metric {
				return
			}
			step := float64(curve.seen)
			if v.Step != "" {
				step = numberOrNaN(v.Step)
			}
			if curve.add(Point{step, v.Number}); lags(t.number, float64(curve.seen), v.Number) {
				t.stop()
			}
		})
	}
	return sandbox.Observer{Stop: t.stopped, Output: t.print}
}

func (t *activeTrial) print(stream sandbox.Stream, text []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.printed = append(t.printed, lastShown(text)...); len(t.printed) > 2*maxShownOutput {
		t.printed = append(t.printed[:0], lastShown(t.printed)...)
	}
	if reader := t.readers[stream]; reader != nil {
		_, _ = reader.Write(text) // it never fails
	}
}

func lastShown(text []byte) []byte { return text[max(len(text)-maxShownOutput, 0):] }

func (t *activeTrial) output() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(lastShown(t.printed))
}

func (t *activeTrial) curve() []Point {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.curves[sandbox.Stderr].seen > t.curves[sandbox.Stdout].seen {
		return slices.Clone(t.curves[sandbox.Stderr].points)
	}
	return slices.Clone(t.curves[sandbox.Stdout].points)
}

func (t *activeTrial) stoppedByOperator() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byOperator
}

func (e *Engine) activeTrials(id string) []*activeTrial {
	if r := e.live(id); r != nil {
		return r.underway.all()
	}
	return nil
}

// activeTrial is nil unless the trial is running.
func (e *Engine) activeTrial(id string, n int64) *activeTrial {
	for _, t := range e.activeTrials(id) {
		if t.number == n {
			return t
		}
	}
	return nil
}

// StopTrial ends a running trial as early stopping would: it keeps its last value, and is never the best. The run goes on.
func (e *Engine) StopTrial(id string, n int64) error {
	t := e.activeTrial(id, n)
	if t == nil {
		return ErrTrialEnded
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byOperator = true
	t.stop()
	return nil
}
