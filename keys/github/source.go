package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"golang.org/x/sync/semaphore"

	"glados-agent/keys"
)

// refreshEarly is how long before its expiry a token is replaced: enough for a long upload to end.
const refreshEarly = 10 * time.Minute

// Source hands out a valid access token. It is safe for concurrent use.
type Source struct {
	app   App
	store func(Token) error

	lock     *semaphore.Weighted // a lock that a cancelled caller stops waiting for
	token    Token
	unstored bool // token came from a refresh, and store has not yet taken it
	refused  bool // GitHub refused token's refresh token
}

// NewSource starts from t. Each refreshed token goes to store before it is used.
func NewSource(a App, t Token, store func(Token) error) *Source {
	return &Source{app: a, store: store, lock: semaphore.NewWeighted(1), token: t}
}

// Token returns the access token, refreshed if it is about to expire. The error
// wraps ErrSignIn when only a new login will help. A refresh invalidates both old tokens,
// so a new one that store refuses is kept in memory, unused, and offered again on the next call.
func (s *Source) Token(ctx context.Context) (keys.Secret, error) {
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return keys.Secret{}, err
	}
	defer s.lock.Release(1)
	if !s.unstored && s.expiresWithin(refreshEarly) {
		if err := s.refresh(ctx); err != nil && s.expiresWithin(0) {
			return keys.Secret{}, err
		}
	}
	if s.unstored {
		if err := s.store(s.token); err != nil {
			return keys.Secret{}, fmt.Errorf("storing the refreshed GitHub token: %w", err)
		}
		s.unstored = false
	}
	return s.token.Access, nil
}

func (s *Source) expiresWithin(d time.Duration) bool {
	return !s.token.Expiry.IsZero() && time.Until(s.token.Expiry) <= d
}

func (s *Source) refresh(ctx context.Context) error {
	if s.refused || s.token.Refresh.Empty() {
		return ErrSignIn
	}
	c, err := s.app.client()
	if err != nil {
		return err
	}
	// Once the request is out, its reply holds the only valid token: a caller's cancel must not drop it.
	token, _, err := c.grant(context.WithoutCancel(ctx), url.Values{"grant_type": {"refresh_token"}, "refresh_token": {s.token.Refresh.Reveal()}})
	if err != nil {
		s.refused = errors.Is(err, ErrSignIn)
		return err
	}
	s.token, s.unstored = token, true
	return nil
}
