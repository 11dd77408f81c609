package facade

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
)

var (
	errNoArtifact = tools.Fail(tools.NotFound, "you have no artifact with this artifact_id; its download may have failed, or the operator pruned it; request it again")
	errManyHeld   = tools.Fail(tools.OverBudget, "held_artifacts already wait for the operator; wait for them to be released or denied")
	errCut        = tools.Fail(tools.Unavailable, "the download did not finish, and nothing was kept; request it again")

	notAvailable = map[glados.Kind]*tools.Failure{
		glados.Results: tools.Fail(tools.NotAvailable, "the server has no results to give; check with get_experiment that the run has ended, "+
			"and if it has, request the logs: stock GLADOS withholds the results when any trial failed"),
		glados.Logs: tools.Fail(tools.NotAvailable, "the server has no log to give; check with get_experiment that the run has ended, "+
			"and if it has only just ended, try again"),
		glados.Archive: tools.Fail(tools.NotAvailable, "the server has no archive to give; check with get_experiment that the run has ended, "+
			"and if it has, request the logs"),
	}
)

// heldArtifacts counts what waits for the operator, in all and from one agent.
func (b *Broker) heldArtifacts(agent string) (all int64, mine []handoff.Artifact, bytes int64) {
	for a := range b.artifacts.Held() {
		all, bytes = all+1, bytes+a.Facts.Bytes
		if a.Agent == agent {
			mine = append(mine, a)
		}
	}
	return all, mine, bytes
}

func (b *Broker) planRequest(ctx context.Context, c *call, p *plan) error {
	if err := b.mayReceive(c.agent); err != nil {
		return err
	}
	endTurn, err := p.hold(ctx, b.artifactTurn)
	if err != nil {
		return err
	}
	a := b.newArtifact(c.backend, c.args.ExperimentID, c.args.Kind)
	a.Agent, a.Reason, a.State = c.agent.Name, c.args.Reason, handoff.Held
	all, mine, heldBytes := b.heldArtifacts(a.Agent)
	for _, held := range mine {
		if held.Scope == a.Scope && held.ExperimentID == a.ExperimentID && held.Kind == a.Kind {
			c.record.ArtifactID, p.replay = held.ID, artifactRef(held)
			return nil
		}
	}
	limits := b.policy().Limits
	if !policy.Share(limits.HeldArtifacts, all, int64(len(mine))) {
		return errManyHeld
	}
	c.record.ArtifactID, c.record.BundleID = a.ID, a.BundleID
	room := b.live.room(limits.HeldMiB<<20 - heldBytes)
	p.send = func() ([]byte, error) {
		err := b.fetch(ctx, c.backend, a, room, func() error {
			defer endTurn()
			if err := b.artifacts.Add(a); err != nil {
				return err
			}
			p.meanwhile.Store(&answer{reply: artifactRef(a)})
			return nil
		})
		// That an artifact is too large is the operator's to know, not the agent's (S-1).
		if errors.Is(err, errNoRoom) {
			err = nil
		}
		return artifactRef(a), err
	}
	return nil
}

func artifactRef(a handoff.Artifact) []byte {
	return tools.Encode(tools.ArtifactRef{ID: a.ID, State: string(handoff.Held)})
}

func (b *Broker) newArtifact(be *backend, experimentID string, kind glados.Kind) handoff.Artifact {
	s, ours := b.submission(be.scope, experimentID)
	if !ours {
		s.Trials = be.row(experimentID).Total
	}
	return handoff.Artifact{
		ID: state.NewID("art"), Scope: be.scope, ExperimentID: experimentID, BundleID: s.BundleID,
		Kind: view.Kind(kind), Requested: b.now(), Columns: s.Columns, Trials: s.Trials,
	}
}

// fetch downloads an artifact into its sealed file. It calls begun, which
// stores the artifact, once the server has agreed to send it. An artifact whose
// download is cut is removed; one that has no room, or is interrupted by Close, stays without content.
func (b *Broker) fetch(ctx context.Context, be *backend, a handoff.Artifact, hasRoom func() bool, begun func() error) error {
	body, size, err := be.client.Download(ctx, a.ExperimentID, glados.Kind(a.Kind))
	if errors.Is(be.heard(err), glados.ErrNotAvailable) {
		return notAvailable[glados.Kind(a.Kind)]
	}
	if err != nil {
		return err
	}
	defer body.Close()
	t := b.beginTransfer(a.ID, "downloading "+string(a.Kind), size)
	defer t.end()
	if err := begun(); err != nil {
		return err
	}
	switch err := b.artifacts.Fill(a.ID, t.watch(body, hasRoom)); {
	case err == nil:
		b.background(func() { b.inspect(a.ID) })
		return nil
	case errors.Is(err, errNoRoom) || b.ctx.Err() != nil:
		return err
	default:
		return errors.Join(errCut, err, b.artifacts.Remove(a.ID))
	}
}

// inspect finds an artifact's warnings. Until it has, the console says that the content is unchecked.
func (b *Broker) inspect(id string) { _ = b.artifacts.Inspect(b.ctx, id, b.secrets()) }

func (b *Broker) inspectPending() {
	for a := range b.artifacts.Held() {
		if !a.Inspected {
			b.inspect(a.ID)
		}
	}
}

func (b *Broker) readArtifact(ctx context.Context, c *call) ([]byte, error) {
	deadline := time.Now().Add(c.wait())
	for {
		changed := b.artifacts.Changed()
		a, ok := b.artifacts.Get(c.args.ArtifactID)
		// Asked after each wait too, so that a revocation meanwhile holds.
		caller, failure := b.identify(c.who)
		if failure != nil {
			return nil, failure
		}
		if err := b.mayReceive(caller); err != nil {
			return nil, err
		}
		if !ok || a.Agent != caller.Name {
			return nil, errNoArtifact
		}
		c.record.ArtifactID, c.record.ExperimentID, c.record.Detail = a.ID, a.ExperimentID, string(a.State)
		if a.State == handoff.Released {
			c.record.Approved = true
			return b.page(a, c.args.Cursor)
		}
		if a.State == handoff.Denied || ctx.Err() != nil || !time.Now().Before(deadline) {
			return tools.Encode(tools.ArtifactPage{ID: a.ID, State: string(a.State), Note: a.Note}), nil
		}
		select {
		case <-changed:
		case <-time.After(time.Until(deadline)):
		case <-ctx.Done():
		}
	}
}

// pageCursor holds a release's index and an offset in it.
const pageCursor = "v%d.%d"

// page reads one page of a released view: with no cursor, the first of the newest.
func (b *Broker) page(a handoff.Artifact, cursor string) ([]byte, error) {
	index, offset := a.LiveBefore(len(a.Releases)), int64(0)
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, pageCursor, &index, &offset); err != nil || cursor != fmt.Sprintf(pageCursor, index, offset) {
			return nil, tools.ErrCursor
		}
	}
	if index < 0 || index >= len(a.Releases) || a.Releases[index].Revoked || offset < 0 || offset > a.Releases[index].Bytes {
		return nil, tools.ErrCursor
	}
	release := a.Releases[index]
	text, err := b.artifacts.ReadAt(release, make([]byte, tools.MaxEntry), offset)
	if err != nil {
		return nil, err
	}
	if len(text) > 0 && !utf8.RuneStart(text[0]) {
		return nil, tools.ErrCursor
	}
	reply := tools.ArtifactPage{ID: a.ID, State: string(a.State), View: release.View}
	if earlier := a.LiveBefore(index); earlier >= 0 && offset == 0 {
		reply.EarlierCursor = fmt.Sprintf(pageCursor, earlier, 0)
	}
	text = tools.CutText(text, tools.MaxEntry-len(tools.Encode(reply)), offset+int64(len(text)) == release.Bytes)
	if next := offset + int64(len(text)); next < release.Bytes {
		reply.NextCursor = fmt.Sprintf(pageCursor, index, next)
	}
	reply.Content = new(string(text))
	return tools.Encode(reply), nil
}
