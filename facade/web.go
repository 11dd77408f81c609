package facade

import (
	"context"
	"errors"
	"sync"

	"glados-agent/facade/oauth"
	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/keys"
)

var (
	errNoWebClients = tools.Fail(tools.InvalidArgument, "web clients are not let in")
	errUnchecked    = tools.Fail(tools.Unavailable, "the token cannot be checked now; try again later, or ask the operator")
	errManyTokens   = tools.Fail(tools.RateLimited, "too many tokens are being checked; try again later")
)

// ProtectedResource says how web clients sign in, under the policy as it is now.
func (d *Dispatcher) ProtectedResource() tools.ProtectedResource {
	o := d.rules.Policy().OAuth
	return tools.ProtectedResource{URL: o.PublicURL, Issuer: o.Issuer, Scope: o.Scope}
}

// AdmitToken checks an OAuth access token, and records a refusal. A new identity joins the queue. It is let
// through to list the tools, since a client that fails to connect starts over as another client; its calls are refused.
func (d *Dispatcher) AdmitToken(ctx context.Context, token keys.Secret) (tools.Identity, *tools.Failure) {
	config := d.rules.Policy().OAuth
	if config.Issuer == "" {
		return tools.Identity{}, errNoWebClients
	}
	if d.integrity.damaged() { // the policy may name an issuer that the operator has since dropped
		d.Refuse("", "a token, while the state is damaged")
		return tools.Identity{}, errDamaged
	}
	holder, err := d.tokens.verify(ctx, config, token)
	if err != nil {
		d.Refuse("", err.Error())
		if invalid, ok := errors.AsType[oauth.Invalid](err); ok {
			return tools.Identity{}, tools.Fail(tools.InvalidArgument, string(invalid))
		}
		if errors.Is(err, oauth.ErrBusy) {
			return tools.Identity{}, errManyTokens
		}
		return tools.Identity{}, errUnchecked
	}
	who := tools.Identity{Web: holder.WebIdentity}
	switch a, known := d.agents.byWeb(who.Web); {
	case !known:
		return who, d.admissions.request(holder)
	case a.Revoked:
		d.Refuse(a.Name, "a revoked web identity")
		return who, errRevoked
	}
	return who, nil
}

// tokenChecker keeps the verifier of the policy in force.
type tokenChecker struct {
	*core

	mu       sync.Mutex
	config   policy.OAuth
	verifier *oauth.Verifier
}

func (t *tokenChecker) verify(ctx context.Context, config policy.OAuth, token keys.Secret) (oauth.Holder, error) {
	verifier, err := t.verifierFor(config)
	if err != nil {
		return oauth.Holder{}, err
	}
	return verifier.Verify(ctx, token)
}

func (t *tokenChecker) verifierFor(config policy.OAuth) (*oauth.Verifier, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if config != t.config {
		verifier, err := oauth.NewVerifier(config, func() (keys.Secret, error) { return t.stored.get(policy.OAuthSecret) }, t.Now)
		if err != nil {
			return nil, err
		}
		t.config, t.verifier = config, verifier
	}
	return t.verifier, nil
}

// byWeb finds the agent that a web identity was admitted as. It finds none once the policy names another issuer.
func (s *Agents) byWeb(id tools.WebIdentity) (agent, bool) {
	if id.Issuer == s.rules.Policy().OAuth.Issuer {
		for a := range s.table.All() {
			if a.Web == id {
				return a, true
			}
		}
	}
	return agent{}, false
}
