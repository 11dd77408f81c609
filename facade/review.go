package facade

import (
	"context"
	"io"
	"time"

	"glados-agent/handoff"
	"glados-agent/handoff/view"
)

// Review is an artifact opened for the operator. Close it when done.
type Review struct {
	ID     string
	Title  string
	Agent  string // empty for the operator's own copy, which cannot be released
	Reason string // the agent's words
	State  handoff.State
	Facts  []Fact

	Source view.Source
	// Previous is the last artifact of this kind and series that was released to this agent, or nil.
	Previous *view.Source
	// LastSpec is the view of that release, or of this artifact's own latest; or nil.
	LastSpec *view.Spec
	Warnings []view.Warning
	// Given is what this agent was given last, newest first.
	Given []Given

	closers []io.Closer
}

// Close releases the review's files.
func (r *Review) Close() {
	for _, c := range r.closers {
		_ = c.Close()
	}
}

// Given is one unrevoked release.
type Given struct {
	ArtifactID, ReleaseID string
	Title, View           string
	Bytes                 int64
	At                    time.Time
}

// open unseals an artifact, with what its module knows of it.
func (s *Artifacts) open(id string) (handoff.Artifact, handoff.Opened, []Fact, error) {
	a, ok := s.store.Get(id)
	if !ok {
		return a, handoff.Opened{}, nil, handoff.ErrGone
	}
	producer, ok := s.module(a.Module).(Producer)
	if !ok {
		return a, handoff.Opened{}, nil, errNoModule
	}
	content, err := s.store.Open(a, s.secrets())
	about := producer.Describe(a)
	content.Private, content.Log, content.Search = about.Private, about.Log, about.Search
	return a, content, about.Facts, err
}

const maxGivenInReview = 1000

// Review opens an artifact that has content.
func (s *Artifacts) Review(ctx context.Context, id string) (*Review, error) {
	if err := s.store.Inspect(ctx, id, s.secrets()); err != nil {
		return nil, err
	}
	a, content, facts, err := s.open(id)
	if err != nil {
		return nil, err
	}
	previous := s.store.Previous(a)
	title, _ := s.label(a)
	r := &Review{
		ID: id, Title: title, Agent: a.Agent, Reason: a.Reason, State: a.State, Facts: facts,
		Source: content.Source, Warnings: warnings(a, previous), Given: s.Given(a.Agent, maxGivenInReview), closers: []io.Closer{content},
	}
	for _, earlier := range []handoff.Artifact{previous, a} {
		if release, ok := earlier.Latest(); ok {
			r.LastSpec = &release.Spec
		}
	}
	if previous.ID == "" {
		return r, nil
	}
	if _, before, _, err := s.open(previous.ID); err != nil {
		r.Warnings = append(r.Warnings, view.Warning{Short: "no diff", Long: "The last release cannot be compared: " + err.Error()})
	} else {
		r.Previous, r.closers = &before.Source, append(r.closers, before)
	}
	return r, nil
}

func warnings(a, previous handoff.Artifact) []view.Warning {
	release, _ := previous.Latest()
	list := view.Warnings(a.Facts, a.Trials, release.Bytes)
	if a.Filled != "" {
		list = append(list, view.Warning{Short: "filled in", Long: a.Filled + "; they are filled in from the sweep, but not in an export"})
	}
	return list
}

// Given lists up to limit of an agent's releases, newest artifact first.
func (s *Artifacts) Given(agent string, limit int) (given []Given) {
	for a := range s.store.Of(agent) {
		for r := range a.Live() {
			if len(given) == limit {
				return given
			}
			title, _ := s.label(a)
			given = append(given, Given{a.ID, r.ID, title, r.View, r.Bytes, r.Time})
		}
	}
	return given
}
