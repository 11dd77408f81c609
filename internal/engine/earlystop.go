package engine

import (
	"sync"

	"glados-agent/internal/engine/metrics"
	"glados-agent/internal/engine/sandbox"
	"glados-agent/internal/experiment"
	"glados-agent/internal/search"
)

// earlyStopper stops the trials whose printed metric lags behind the others'. A nil one stops none.
type earlyStopper struct {
	spec      metrics.Spec
	objective objective

	mu   sync.Mutex
	asha *search.ASHA
}

func newEarlyStopper(m *experiment.Experiment, finished []record) *earlyStopper {
	rule := m.Search.EarlyStop
	if rule == nil {
		return nil
	}
	s := &earlyStopper{spec: metricsSpec(m), objective: objectiveOf(m), asha: search.NewASHA(rule.First, rule.Eta)}
	for _, rec := range finished {
		s.asha.Restore(int(rec.Trial), rec.Rungs)
	}
	return s
}

// observe follows trial n. As on Weights & Biases, a step is one report of the metric.
func (s *earlyStopper) observe(n int64) sandbox.Observer {
	if s == nil {
		return sandbox.Observer{}
	}
	stop := make(chan struct{})
	stopOnce := sync.OnceFunc(func() { close(stop) })
	reader := func() *metrics.Printed {
		steps := 0.0 // of this stream alone, since a program may print the metric on both
		return metrics.NewPrinted(s.spec, func(v metrics.Value) {
			if v.Name != s.objective.Metric {
				return
			}
			steps++
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.asha.Report(int(n), steps, s.objective.loss(v.Number)) {
				stopOnce()
			}
		})
	}
	readers := map[sandbox.Stream]*metrics.Printed{sandbox.Stdout: reader(), sandbox.Stderr: reader()}
	return sandbox.Observer{Stop: stop, Output: func(stream sandbox.Stream, text []byte) { _, _ = readers[stream].Write(text) }}
}

// rungs returns what a restart needs to know of trial n.
func (s *earlyStopper) rungs(n int64) []float64 {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asha.Rungs(int(n))
}
