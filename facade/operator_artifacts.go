package facade

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/durable"
	"glados-agent/internal/glados"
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
	previous := b.artifacts.LastReleased(id)[a.Series()]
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
	if before, err := b.artifacts.Open(previous, nil); err != nil {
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

// ExportName is a file name for the operator's copy. It holds no outside text.
func (o Operator) ExportName(id string) string {
	a, _ := o.b.artifacts.Get(id)
	return string(a.Kind) + "-" + a.ExperimentID + map[view.Kind]string{view.Results: ".csv", view.Logs: ".txt", view.Archive: ".zip"}[a.Kind]
}

func artifactDeed(action string, a handoff.Artifact) deed {
	return deed{action: action, detail: string(a.Kind), agent: a.Agent, bundleID: a.BundleID, experimentID: a.ExperimentID, artifactID: a.ID}
}

// Given lists what an agent has, newest artifact first.
func (o Operator) Given(agent string) (given []Given) {
	for a := range o.b.artifacts.Newest() {
		for i := a.LiveBefore(len(a.Releases)); i >= 0 && a.Agent == agent; i = a.LiveBefore(i) {
			r := a.Releases[i]
			given = append(given, Given{a.ID, r.ID, o.b.artifactTitle(a), r.View, r.Bytes, r.Time})
		}
	}
	return given
}

// Release renders a view, and prepares the confirmation that would give exactly those bytes to the artifact's agent.
func (o Operator) Release(ctx context.Context, id string, spec view.Spec) (*Confirmation, error) {
	b := o.b
	a, ok := b.artifacts.Get(id)
	if !ok {
		return nil, handoff.ErrGone
	}
	requester := b.agentNamed(a.Agent)
	if err := b.checkRecipient(requester); err != nil {
		return nil, err
	}
	draft, err := b.artifacts.Draft(ctx, a, spec, b.secrets())
	if err != nil {
		return nil, err
	}
	size := draft.Text.Size()
	facts, err := view.Inspect(ctx, view.Source{Kind: view.Logs, Data: draft.Text.SectionReader})
	if err != nil {
		b.artifacts.Discard(draft)
		return nil, err
	}
	return o.confirmation(&Confirmation{
		Verb: VerbRelease, Done: "released to " + a.Agent, Title: "Release " + b.artifactTitle(a),
		Facts: []Fact{
			{"To", a.Agent + " (" + b.standing(a.Agent) + ")"},
			{"View", draft.View()},
			{"Size", facts.String()},
		},
		Warnings: view.Warnings(facts, 0, 0), Text: io.NewSectionReader(draft.Text, 0, size),
		deed: artifactDeed("release", a), release: func() { b.artifacts.Discard(draft) },
		commit: func() error {
			b.mu.Lock() // no revocation or pairing between the check and the release
			defer b.mu.Unlock()
			current := b.agentNamed(a.Agent)
			if !bytes.Equal(current.Key, requester.Key) {
				return errors.New("the agent's key has changed since this was opened; open it again")
			}
			if err := b.checkRecipient(current); err != nil {
				return err
			}
			return b.artifacts.Release(draft, b.now())
		},
	}, ""), nil
}

// checkRecipient is mayReceive in the operator's words.
func (b *Broker) checkRecipient(a agent) error {
	switch err := b.mayReceive(a); {
	case a.Name == "":
		return errors.New("no agent asked for this copy, so there is nobody to release it to")
	case errors.Is(err, errRevoked):
		return fmt.Errorf("%s has been revoked", a.Name)
	case err != nil:
		return fmt.Errorf("the policy releases only to paired agents; run: glados-agent pair --agent %s", a.Name)
	}
	return nil
}

// Revoke takes a release back. The agent keeps what it has already read.
func (o Operator) Revoke(artifactID, releaseID string) error {
	a, _ := o.b.artifacts.Get(artifactID)
	d := artifactDeed("revoke_release", a)
	d.restricts = true
	return o.act(d, func() error { return o.b.artifacts.Revoke(artifactID, releaseID) })
}

// Export writes the operator's own copy, whole and unmasked. Unless overwrite is set, an existing file is fs.ErrExist.
func (o Operator) Export(id, path string, overwrite bool) error {
	a, _ := o.b.artifacts.Get(id)
	content, err := o.b.artifacts.Open(a, nil)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := os.Lstat(path); err == nil && !overwrite {
		return fmt.Errorf("%s: %w", path, fs.ErrExist)
	}
	d := artifactDeed("export", a)
	d.agent = ""
	return o.act(d, func() error {
		f, err := durable.Create(path)
		if err != nil {
			return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
		}
		defer f.Abort()
		if _, err := io.Copy(f, content.Data); err != nil {
			return err
		}
		if overwrite {
			return f.Commit()
		}
		return f.CommitNew()
	})
}

// Fetch gets an experiment's output for the operator alone, and returns its id for Review.
func (o Operator) Fetch(ctx context.Context, experimentID string, kind glados.Kind) (id string, err error) {
	b, be := o.b, o.b.backend.Load()
	for a := range b.artifacts.Newest() {
		if a.State == handoff.Kept && a.Content != "" && a.Scope == be.scope && a.ExperimentID == experimentID && a.Kind == view.Kind(kind) {
			return a.ID, nil
		}
	}
	a := b.newArtifact(be, experimentID, kind)
	a.State = handoff.Kept
	return a.ID, o.fetch(ctx, be, a, func() error { return b.artifacts.Add(a) })
}

// Refetch downloads a stalled artifact, whatever held_mib says.
func (o Operator) Refetch(ctx context.Context, id string) error {
	be := o.b.backend.Load()
	switch a, ok := o.b.artifacts.Get(id); {
	case !ok || a.Content != "":
		return ErrGone
	case a.Scope != be.scope:
		return errors.New("it is on another server or account; log in there to fetch it")
	default:
		return o.fetch(ctx, be, a, func() error { return nil })
	}
}

func (o Operator) fetch(ctx context.Context, be *backend, a handoff.Artifact, begun func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.b.ctx, cancel)()
	err := o.act(artifactDeed("fetch", a), func() error { return o.b.fetch(ctx, be, a, nil, begun) })
	switch {
	case errors.Is(err, notAvailable[glados.Kind(a.Kind)]):
		return fmt.Errorf("the server has no %s for it: the run has not ended, or failed before making any", a.Kind)
	case errors.Is(err, errCut):
		return fmt.Errorf("the download did not finish (%s)", cause(err))
	}
	return Explain(err)
}
