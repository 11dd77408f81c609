package facade

import (
	"fmt"
	"io"
	"math"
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
	// Previous is the last artifact of this kind and bundle that was released to this agent, or nil.
	Previous *view.Source
	// LastSpec is the view of that release, or of this artifact's own latest; or nil.
	LastSpec *view.Spec
	Warnings []view.Warning
	// Given is what this agent already has, newest first.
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

// Review opens an artifact in any state.
func (o Operator) Review(id string) (*Review, error) {
	b := o.b
	a, ok := b.artifacts.Get(id)
	if !ok {
		return nil, handoff.ErrGone
	}
	content, err := b.artifacts.Open(a, b.secrets())
	if err != nil {
		return nil, err
	}
	previous := b.artifacts.Previous(a)
	r := &Review{
		ID: id, Title: b.artifactTitle(a), Agent: a.Agent, Reason: a.Reason, State: a.State, Facts: b.artifactFacts(a),
		Source: content.Source, Warnings: warnings(a, previous), Given: o.Given(a.Agent), closers: []io.Closer{content},
	}
	for _, earlier := range []handoff.Artifact{previous, a} {
		if release, ok := earlier.Latest(); ok {
			r.LastSpec = &release.Spec
		}
	}
	if previous.ID == "" {
		return r, nil
	}
	if before, err := b.artifacts.Open(previous, b.secrets()); err != nil {
		r.Warnings = append(r.Warnings, view.Warning{Short: "no diff", Long: "The last release cannot be compared: " + err.Error()})
	} else {
		r.Previous, r.closers = &before.Source, append(r.closers, before)
	}
	return r, nil
}

func (b *Broker) artifactFacts(a handoff.Artifact) []Fact {
	s, ours := b.submission(a.Scope, a.ExperimentID)
	if !ours {
		return []Fact{{"Experiment", a.ExperimentID + ", not submitted through glados-agent"}}
	}
	facts := []Fact{
		{"Bundle", fmt.Sprintf("%s, revision %d, %d trials", s.BundleName, s.Revision, s.Trials)},
		{"Parameters", DescribeOverrides(s.Parameters)},
	}
	if s.Agent != a.Agent {
		facts = append(facts, Fact{"Submitted by", s.Agent})
	}
	return facts
}

func artifactDeed(action string, a handoff.Artifact) deed {
	return deed{action: action, detail: string(a.Kind), agent: a.Agent, bundleID: a.BundleID, experimentID: a.ExperimentID, artifactID: a.ID}
}

// Given lists what an agent has, newest artifact first.
func (o Operator) Given(agent string) []Given { return o.LatestGiven(agent, math.MaxInt) }

// LatestGiven is the first n of Given. It is cheap however many there are.
func (o Operator) LatestGiven(agent string, n int) (given []Given) {
	for a := range o.b.artifacts.Of(agent) {
		for r := range a.Live() {
			if len(given) == n {
				return given
			}
			given = append(given, Given{a.ID, r.ID, o.b.artifactTitle(a), r.View, r.Bytes, r.Time})
		}
	}
	return given
}
