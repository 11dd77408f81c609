// Package oauth checks the access tokens of web clients against one issuer. It issues none.
//
// Anyone on the internet can make it check a token, so all that it asks of the issuer is
// rationed, and its errors are a few fixed texts that quote neither the token nor the issuer.
package oauth

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
	"glados-agent/keys"
)

const (
	// freshFor is how long the issuer's word is taken, on its keys or on a token, before it is asked again.
	freshFor = 30 * time.Second
	// maxChecks bounds the checks under way, which a silent issuer would let pile up.
	maxChecks = 256
)

// Invalid says why a token is not good. Any other error of Verify means that the token could not be checked.
type Invalid string

func (i Invalid) Error() string { return string(i) }

const (
	errMalformed  Invalid = "the token is malformed"
	errUnsigned   Invalid = "the token is not signed with a public key"
	errSignature  Invalid = "the token's signature is not the issuer's"
	errIssuer     Invalid = "the token is from another issuer"
	errAudience   Invalid = "the token is for another audience"
	errExpired    Invalid = "the token has expired, or has no expiry"
	errEarly      Invalid = "the token is not valid yet"
	errKind       Invalid = "the token is not a bearer access token"
	errNoIdentity Invalid = "the token lacks a subject or a client, or one is too long"
	errOpaque     Invalid = "the token is not a JWT, and the policy has no oauth.client_id for introspection"
	errInactive   Invalid = "the issuer says that the token is not active"
)

// ErrBusy means that too many tokens are being checked.
var ErrBusy = errors.New("too many tokens to check")

// algorithms has neither "none" nor HMAC, with which a public key could be passed off as a shared secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Holder is who holds a good token.
type Holder struct {
	tools.WebIdentity
	// User is the issuer's readable name for the subject, if it gave one. It is only for showing.
	User string
}

// Verifier checks tokens under one policy. It is safe for concurrent use.
type Verifier struct {
	config       policy.OAuth
	now          func() time.Time
	issuer       *issuer
	introspector *introspector
	checks       atomic.Int32
}

// NewVerifier makes no request. It calls secret each time that it needs the client secret.
func NewVerifier(config policy.OAuth, secret func() (keys.Secret, error), now func() time.Time) (*Verifier, error) {
	issuer, err := newIssuer(config, now)
	if err != nil {
		return nil, err
	}
	return &Verifier{config: config, now: now, issuer: issuer, introspector: newIntrospector(issuer, secret)}, nil
}

// Verify checks a JWT by its signature, and any other token by introspection.
func (v *Verifier) Verify(ctx context.Context, token keys.Secret) (Holder, error) {
	defer v.checks.Add(-1)
	if v.checks.Add(1) > maxChecks {
		return Holder{}, ErrBusy
	}
	signed, err := jose.ParseSignedCompact(token.Reveal(), algorithms)
	if err == nil {
		return v.verifyJWT(ctx, token, signed)
	}
	if _, isJWT := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); isJWT {
		return Holder{}, errUnsigned
	}
	if v.config.ClientID == "" {
		return Holder{}, errOpaque
	}
	return v.introspector.verify(ctx, token)
}

// verifyJWT reads the claims first, so that a token that is not even meant for this broker costs the issuer nothing.
func (v *Verifier) verifyJWT(ctx context.Context, token keys.Secret, signed *jose.JSONWebSignature) (Holder, error) {
	var c claims
	if json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &c) != nil {
		return Holder{}, errMalformed
	}
	holder, err := c.holder(v.config, v.now())
	if err != nil {
		return Holder{}, err
	}
	if headerType, _ := signed.Signatures[0].Protected.ExtraHeaders[jose.HeaderType].(string); !c.isAccessJWT(headerType) {
		return Holder{}, errKind
	}
	// The second try is for a key that the issuer has only just begun to use.
	for _, maxAge := range []time.Duration{freshFor, 0} {
		published, err := v.issuer.published(ctx, maxAge)
		if err != nil {
			return Holder{}, err
		}
		if _, err := published.keys.VerifySignature(ctx, token.Reveal()); err == nil {
			return holder, nil
		}
	}
	return Holder{}, errSignature
}
