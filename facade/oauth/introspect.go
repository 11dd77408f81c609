package oauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"glados-agent/keys"
)

const (
	// Introspections a second, and their burst: so many for new tokens, and as many again for those found good before.
	introspectionRate  = 2
	introspectionBurst = 20
	maxRemembered      = 1024
)

var errNoIntrospection = errors.New("the issuer's metadata names no introspection endpoint")

// introspector asks the issuer about opaque tokens (RFC 7662).
type introspector struct {
	issuer *issuer
	secret func() (keys.Secret, error)
	flight singleflight.Group
	// Junk can spend only the first, so it does not shut out a client that is at work.
	forNew, forKnown *rate.Limiter

	mu   sync.Mutex
	good map[string]answer // by the token's hash
}

type answer struct {
	Holder
	at, expires time.Time
}

func newIntrospector(issuer *issuer, secret func() (keys.Secret, error)) *introspector {
	return &introspector{
		issuer: issuer, secret: secret, good: map[string]answer{},
		forNew: rate.NewLimiter(introspectionRate, introspectionBurst), forKnown: rate.NewLimiter(introspectionRate, introspectionBurst),
	}
}

func (n *introspector) verify(ctx context.Context, token keys.Secret) (Holder, error) {
	sum := sha256.Sum256([]byte(token.Reveal()))
	hash := string(sum[:])
	return shared(ctx, &n.flight, hash, func(ctx context.Context) (Holder, error) {
		now, budget := n.issuer.now(), n.forNew
		if last, known := n.recall(hash); known && now.Before(last.expires) {
			if now.Sub(last.at) < freshFor {
				return last.Holder, nil
			}
			budget = n.forKnown
		}
		if !budget.AllowN(now, 1) {
			return Holder{}, ErrBusy
		}
		c, err := n.ask(ctx, token)
		if err != nil {
			return Holder{}, err
		}
		holder, err := Holder{}, error(errInactive)
		if c.Active {
			c.Issuer = cmp.Or(c.Issuer, n.issuer.config.Issuer) // an answer need not repeat who gives it
			holder, err = c.holder(n.issuer.config, n.issuer.now())
		}
		n.remember(hash, answer{holder, now, c.Expiry.Time()}, err == nil)
		return holder, err
	})
}

func (n *introspector) recall(hash string) (answer, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	a, known := n.good[hash]
	return a, known
}

// remember keeps a good answer if there is room, and forgets the token otherwise.
func (n *introspector) remember(hash string, a answer, good bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.good, func(other string, old answer) bool { return other == hash || !a.at.Before(old.expires) })
	if good && len(n.good) < maxRemembered {
		n.good[hash] = a
	}
}

func (n *introspector) ask(ctx context.Context, token keys.Secret) (c claims, err error) {
	secret, err := n.secret()
	if err != nil {
		return c, err
	}
	published, err := n.issuer.published(ctx, freshFor)
	if err != nil {
		return c, err
	}
	if published.introspection == "" {
		return c, errNoIntrospection
	}
	form := url.Values{"token": {token.Reveal()}, "token_type_hint": {"access_token"}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, published.introspection, strings.NewReader(form.Encode()))
	if err != nil {
		return c, describe(errElsewhere)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.SetBasicAuth(url.QueryEscape(n.issuer.config.ClientID), url.QueryEscape(secret.Reveal())) // as RFC 6749 says
	err = n.issuer.send(request, &c)
	return c, describe(err)
}
