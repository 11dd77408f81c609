package oauth

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"glados-agent/facade/policy"
	"glados-agent/facade/tools"
)

const (
	// clockSkew is how far the issuer's clock may be ahead. It never lengthens a token's life.
	clockSkew = time.Minute
	// maxName is the most bytes in a subject, a client or a user's name.
	maxName = 255
)

// claims is a JWT's payload, or the answer to an introspection.
type claims struct {
	jwt.Claims

	// Issuers differ in where they name the client and the user.
	ClientID        string `json:"client_id"`
	AuthorizedParty string `json:"azp"`
	CID             string `json:"cid"`
	Email           string `json:"email"`
	PreferredName   string `json:"preferred_username"`
	Username        string `json:"username"`

	// They differ too in where they say what kind of token it is.
	Type      string `json:"typ"`
	TokenType string `json:"token_type"`
	TokenUse  string `json:"token_use"`
	// Confirmation binds a token to a key, whose proof is not checked here.
	Confirmation *struct{} `json:"cnf"`

	// Only an ID token has these.
	Nonce           string `json:"nonce"`
	AccessTokenHash string `json:"at_hash"`
	CodeHash        string `json:"c_hash"`

	// Active is only in an introspection.
	Active bool `json:"active"`
}

func (c claims) client() string { return cmp.Or(c.ClientID, c.AuthorizedParty, c.CID) }

// holder makes the checks that every token must pass.
func (c claims) holder(config policy.OAuth, now time.Time) (Holder, error) {
	audience := strings.TrimSuffix(config.PublicURL, "/") // clients add a slash to a bare host, or drop it
	err := c.ValidateWithLeeway(jwt.Expected{Issuer: config.Issuer, AnyAudience: jwt.Audience{audience, audience + "/"}, Time: now}, clockSkew)
	switch {
	case errors.Is(err, jwt.ErrInvalidIssuer):
		return Holder{}, errIssuer
	case errors.Is(err, jwt.ErrInvalidAudience):
		return Holder{}, errAudience
	case !now.Before(c.Expiry.Time()):
		return Holder{}, errExpired
	case err != nil:
		return Holder{}, errEarly
	case c.Confirmation != nil || slices.ContainsFunc([]string{c.Type, c.TokenType, c.TokenUse}, namesOtherKind):
		return Holder{}, errKind
	case c.Subject == "" || c.client() == "" || max(len(c.Subject), len(c.client())) > maxName:
		return Holder{}, errNoIdentity
	}
	h := Holder{WebIdentity: tools.WebIdentity{Issuer: c.Issuer, Subject: c.Subject, Client: c.client()}}
	if user := cmp.Or(c.Email, c.PreferredName, c.Username); len(user) <= maxName {
		h.User = user
	}
	return h, nil
}

func namesOtherKind(kind string) bool {
	return !slices.Contains([]string{"", "bearer", "access", "access_token"}, strings.ToLower(kind))
}

// isAccessJWT tells an access token from the issuer's other JWTs. Many issuers do not
// mark theirs as RFC 9068 asks, and then it must have none of the signs of an ID token.
func (c claims) isAccessJWT(headerType string) bool {
	switch strings.TrimPrefix(strings.ToLower(headerType), "application/") {
	case "at+jwt":
		return true
	case "jwt", "":
		return c.Nonce+c.AccessTokenHash+c.CodeHash == "" && !c.Audience.Contains(c.client())
	}
	return false
}
