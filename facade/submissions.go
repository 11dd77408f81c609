package facade

import (
	"cmp"
	"slices"
	"time"

	"glados-agent/handoff/bundle"
	"glados-agent/internal/engine"
	"glados-agent/internal/manifest"
	"glados-agent/internal/state"
)

// Submission is an experiment that an agent submitted through this home.
type Submission struct {
	ID         string              `json:"id"`
	Scope      string              `json:"scope"`
	Agent      string              `json:"agent"`
	BundleID   string              `json:"bundle_id"`
	BundleName string              `json:"bundle_name"`
	Revision   int                 `json:"revision"`
	Access     bundle.Access       `json:"access"`
	Source     string              `json:"source,omitzero"` // the path that the bundle was staged from
	Name       string              `json:"name"`
	Tags       []string            `json:"tags"`
	RequestID  string              `json:"request_id"`
	Parameters []manifest.Override `json:"parameters"`
	Columns    []string            `json:"columns"`
	Trials     int64               `json:"trials"`
	// Charged is when its trials were last counted against trials_per_day.
	Charged   time.Time `json:"charged"`
	StartedAt time.Time `json:"started_at"`

	Started   bool `json:"started"`
	Ended     bool `json:"ended"`     // it no longer counts as running
	Abandoned bool `json:"abandoned"` // the operator gave up on it
	Deleted   bool `json:"deleted"`   // the server no longer has it
}

func submissionKey(scope, id string) string { return scope + "/" + id }

func (s Submission) key() string { return submissionKey(s.Scope, s.ID) }

func (b *Broker) submission(scope, id string) (Submission, bool) {
	return b.submissions.Get(submissionKey(scope, id))
}

// saveSubmission commits s with any further changes. The caller holds b.mu.
func (b *Broker) saveSubmission(s Submission, further ...state.Change) error {
	before, _ := b.submissions.Get(s.key())
	if err := b.db.Commit(append(further, b.submissions.Put(s.key(), s))...); err != nil {
		return err
	}
	if !s.Charged.Equal(before.Charged) {
		b.trials.Add(s.Charged, s.Agent, s.Trials)
	}
	b.live.track(s, before.ID == "")
	if be := b.backend.Load(); be.scope == s.Scope && !s.Deleted && (before.ID == "" || be.local()) {
		be.markStale(s.ID)
	}
	poke(b.progress)
	b.changed()
	return nil
}

// editSubmission changes a submission, if it exists, and commits any further changes either way.
func (b *Broker) editSubmission(scope, id string, edit func(*Submission), further ...state.Change) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	s, ok := b.submission(scope, id)
	switch {
	case ok:
		edit(&s)
		return b.saveSubmission(s, further...)
	case further != nil:
		return b.db.Commit(further...)
	}
	return nil
}

// countSubmissions rebuilds the day's trial count and the indexes.
func (b *Broker) countSubmissions() {
	var charged []Submission
	for s := range b.submissions.All() {
		b.live.track(s, true)
		if b.now().Sub(s.Charged) < day {
			charged = append(charged, s)
		}
	}
	slices.SortFunc(charged, func(x, y Submission) int { return x.Charged.Compare(y.Charged) })
	for _, s := range charged {
		b.trials.Add(s.Charged, s.Agent, s.Trials)
	}
}

// trialAccess tells the engine what the operator allowed when staging the experiment's bundle.
func (b *Broker) trialAccess(experimentID string) engine.Access {
	s, _ := b.submission(localScope, experimentID)
	staged, _ := b.bundles.Get(s.BundleID) // a submission stored by version 1 has no Source
	return engine.Access{Network: s.Access.Network, Data: s.Access.Data, Source: cmp.Or(s.Source, staged.Source)}
}
