package facade

import (
	"context"
	"errors"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/internal/glados"
	"glados-agent/internal/state"
)

var errManyHeld = tools.Fail(tools.OverBudget, "held_artifacts already wait for the operator; wait for them to be released or denied")

// heldArtifacts counts what waits for the operator, in all and from one agent.
func (b *Broker) heldArtifacts(agent string) (all int64, mine []handoff.Artifact) {
	for a := range b.artifacts.Held() {
		all++
		if a.Agent == agent {
			mine = append(mine, a)
		}
	}
	return all, mine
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
	all, mine := b.heldArtifacts(a.Agent)
	for _, held := range mine {
		if held.Scope == a.Scope && held.ExperimentID == a.ExperimentID && held.Kind == a.Kind {
			c.record.ArtifactID, p.replay = held.ID, artifactRef(held)
			return nil
		}
	}
	if !policy.Share(b.policy().Limits.HeldArtifacts, all, int64(len(mine))) {
		return errManyHeld
	}
	c.record.ArtifactID, c.record.BundleID = a.ID, a.BundleID
	p.send = func() ([]byte, error) {
		err := b.fetch(ctx, c.backend, a, b.hasRoom, func() error {
			defer endTurn()
			if err := b.queueArtifact(c, a); err != nil {
				return err
			}
			p.meanwhile.Store(&answer{reply: artifactRef(a)})
			return nil
		})
		// That an artifact is too large is the operator's to know, not the agent's (S-1).
		if closing := b.ctx.Err() != nil; errors.Is(err, errNoRoom) || errors.Is(err, errCut) && closing {
			err = nil // it stays held with no content, for the operator to fetch
		}
		return artifactRef(a), b.dropIfCut(a, err)
	}
	return nil
}

// queueArtifact stores a held artifact, unless its agent was revoked while the server answered.
func (b *Broker) queueArtifact(c *call, a handoff.Artifact) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.readmitRecipient(c); err != nil {
		return err
	}
	return b.artifacts.Add(a)
}

// hasRoom reports whether held_mib covers so many bytes of one artifact, beside all others that are held or arriving.
func (b *Broker) hasRoom(id string, bytes int64) bool {
	arriving := b.live.allTransfers() // before the rows, so that one just finished is not missed
	for a := range b.artifacts.Held() {
		if t := findTransfer(arriving, a.ID); a.ID != id && t != nil {
			bytes += max(t.Done, a.Facts.Bytes)
		} else {
			bytes += a.Facts.Bytes
		}
	}
	return bytes <= b.policy().Limits.HeldMiB<<20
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
