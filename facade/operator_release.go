package facade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"glados-agent/handoff"
	"glados-agent/handoff/view"
)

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
			if err := cmp.Or(b.checkUnchanged(requester), b.checkRecipient(requester)); err != nil {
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
