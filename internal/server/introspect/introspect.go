// Package introspect asks a token's issuer whose it is.
package introspect

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"glados-agent/internal/glados"
)

const (
	// MaxAge is the oldest answer that Recent gives.
	MaxAge = 30 * time.Second

	maxCached = 10_000
	maxToken  = 4 << 10
)

// answer is what the issuer says of a good token.
type answer struct {
	githubID string
	expiry   time.Time // zero if it gave none
}

// Checker maps tokens to GitHub user ids. Its errors wrap glados.ErrBadToken,
// ErrRateLimited or ErrUnavailable, and hold neither the token nor the issuer's reply.
type Checker struct {
	ask     func(ctx context.Context, token string) (answer, error)
	now     func() time.Time
	flights singleflight.Group

	mu    sync.Mutex
	cache map[[sha256.Size]byte]answer // by the token's hash; expiry is the entry's
}

// Fresh asks the issuer now. Mutations use it.
func (c *Checker) Fresh(ctx context.Context, token string) (githubID string, err error) {
	if token == "" || len(token) > maxToken {
		return "", glados.ErrBadToken
	}
	asked := c.now()
	a, err := c.ask(context.WithoutCancel(ctx), token) // hanging up must not pass for an outage
	if err == nil && !a.expiry.IsZero() && !a.expiry.After(asked) {
		err = glados.ErrBadToken
	}
	if limit := asked.Add(MaxAge); a.expiry.IsZero() || a.expiry.After(limit) {
		a.expiry = limit
	}
	key := sha256.Sum256([]byte(token))
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		if errors.Is(err, glados.ErrBadToken) {
			delete(c.cache, key)
		}
		return "", err
	}
	if len(c.cache) >= maxCached {
		clear(c.cache)
	}
	c.cache[key] = a
	return a.githubID, nil
}

// Recent may give an answer up to MaxAge old. Concurrent calls share one request.
func (c *Checker) Recent(ctx context.Context, token string) (githubID string, err error) {
	key := sha256.Sum256([]byte(token))
	c.mu.Lock()
	a := c.cache[key]
	c.mu.Unlock()
	if c.now().Before(a.expiry) {
		return a.githubID, nil
	}
	id, err, _ := c.flights.Do(string(key[:]), func() (any, error) { return c.Fresh(ctx, token) })
	return id.(string), err
}
