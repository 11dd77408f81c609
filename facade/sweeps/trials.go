package sweeps

import (
	"glados-agent/facade"
	"glados-agent/internal/engine"
)

// Trials returns a function that lists the trials of experiments on the engine, as they stand at each call. Make one call at a time.
func (x *Experiments) Trials(ids ...string) func() ([]*engine.Trial, error) {
	return x.engine.Feed(ids...).Trials
}

// Inspect returns the end of a trial's output, and its curve of a metric.
func (x *Experiments) Inspect(t *engine.Trial, metric string) (engine.TrialDetail, error) {
	return x.engine.Inspect(t, metric)
}

// StopTrial stops one running trial. The log does not say which, since that may tell of the results.
func (x *Experiments) StopTrial(id string, trial int64) error {
	return x.host.Do(facade.Action{Name: "stop_trial", IDs: facade.IDs{Experiment: id}}, func() error { return x.engine.StopTrial(id, trial) })
}

// OfSameBundle lists the engine's experiments that ran any revision of this one's bundle, the newest first.
func (x *Experiments) OfSameBundle(id string) (ids []string) {
	of := x.ledger.getAny(localScope, id)
	for _, other := range x.engine.IDs() {
		s := x.ledger.getAny(localScope, other)
		if other == id || of.BundleID != "" && s.BundleID == of.BundleID || of.Source != "" && s.Source == of.Source {
			ids = append(ids, other)
		}
	}
	return ids
}
