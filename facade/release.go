package facade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"glados-agent/handoff/view"
)

// Release renders a view, and prepares the confirmation that would give exactly those bytes to the artifact's agent.
// If spec is nil, the view is the default one.
func (s *Artifacts) Release(ctx context.Context, id string, spec *view.Spec) (*Confirmation, error) {
	a, content, _, err := s.open(id)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	recipient := s.agents.named(a.Agent)
	if err := s.checkRecipient(recipient); err != nil {
		return nil, err
	}
	if spec == nil {
		spec = new(view.Spec)
		if *spec, err = view.Default(ctx, content.Source); err != nil {
			return nil, err
		}
	}
	draft, err := s.store.Draft(ctx, a, content.Source, *spec)
	if err != nil {
		return nil, err
	}
	facts, err := view.Inspect(ctx, view.Source{Kind: view.Logs, Data: draft.Text.SectionReader})
	if err != nil {
		return nil, errors.Join(err, draft.Close())
	}
	ofMember, err := content.MemberWarnings(ctx, spec.Member)
	if err != nil {
		return nil, errors.Join(err, draft.Close())
	}
	facts.Secret = facts.Secret && ofMember == nil // one warning is enough
	title, _ := s.label(a)
	return s.ask(&Request{
		Prompt: Prompt{
			Verb: VerbRelease, Done: "released to " + a.Agent, Title: "Release " + title,
			Facts:    []Fact{{"To", recipient.String()}, {"View", draft.View()}, {"Size", facts.String()}},
			Warnings: slices.Concat(ofMember, view.Warnings(facts, 0, 0), content.PrivateWarnings(*spec)),
			Text:     io.NewSectionReader(draft.Text, 0, draft.Text.Size()), Detail: draft,
		},
		Action: s.action("release", a),
		Commit: func() error {
			if err := cmp.Or(s.agents.checkUnchanged(recipient), s.checkRecipient(recipient)); err != nil {
				return err
			}
			return s.store.Release(draft, s.Now(), s.approvals.resetUnreviewed())
		},
	}), nil
}

func (s *Artifacts) checkRecipient(a agent) error {
	switch {
	case a.Name == "":
		return errors.New("no agent asked for this copy, so there is nobody to release it to")
	case a.Revoked:
		return fmt.Errorf("%s has been revoked", a.Name)
	case !s.agents.mayReceive(a):
		return fmt.Errorf("the policy releases only to paired agents; run: glados-agent pair --agent %s", a.Name)
	}
	return nil
}

// Revoke takes a release back. The agent keeps what it has already read.
func (s *Artifacts) Revoke(artifactID, releaseID string) error {
	a, _ := s.store.Get(artifactID)
	action := s.action("revoke_release", a)
	action.Restricts = true
	return s.audited(action, func() error { return s.store.Revoke(artifactID, releaseID) })
}
