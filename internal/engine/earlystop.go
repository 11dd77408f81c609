package engine

import (
	"sync"

	"glados-agent/internal/experiment"
	"glados-agent/internal/search"
)

// earlyStopper stops the trials whose printed metric lags behind the others'. A nil one stops none.
type earlyStopper struct {
	objective objective

	mu   sync.Mutex
	asha *search.ASHA
}

func newEarlyStopper(m *experiment.Experiment, finished []record) *earlyStopper {
	rule := m.Search.EarlyStop
	if rule == nil {
		return nil
	}
	s := &earlyStopper{objective: objectiveOf(m), asha: search.NewASHA(rule.First, rule.Eta)}
	for _, rec := range finished {
		s.asha.Restore(int(rec.Trial), rec.Rungs)
	}
	return s
}

// lags takes a report of trial n's metric, and says whether to stop the trial.
func (s *earlyStopper) lags(n int64, step, value float64) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asha.Report(int(n), step, s.objective.loss(value))
}

// forget drops what an attempt at trial n has reported, since the trial starts again.
func (s *earlyStopper) forget(n int64) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asha.Restore(int(n), nil)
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
