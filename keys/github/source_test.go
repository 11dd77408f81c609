package github_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"glados-agent/internal/test/githubtest"
	"glados-agent/keys"
	"glados-agent/keys/github"
)

func expired(t github.Token) github.Token {
	t.Expiry = time.Now().Add(-time.Second)
	return t
}

// shelf is a store.
type shelf struct {
	tokens []github.Token
	err    error
}

func (s *shelf) store(t github.Token) error {
	if s.err == nil {
		s.tokens = append(s.tokens, t)
	}
	return s.err
}

func TestAGoodTokenIsUsedWithoutARequest(t *testing.T) {
	s := githubtest.Start(t)
	for _, life := range []time.Duration{0, time.Hour} {
		s.SetTokenLife(life)
		token := s.Issue()
		if got, err := github.NewSource(s.App(), token, nil).Token(t.Context()); err != nil || !got.Equal(token.Access) || len(s.Requests()) != 0 {
			t.Errorf("%v: %v", life, err)
		}
	}
}

func TestManyCallersShareOneRefresh(t *testing.T) {
	s, stored := githubtest.Start(t), &shelf{}
	source := github.NewSource(s.App(), expired(s.Issue()), stored.store)
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			if got, err := source.Token(t.Context()); err != nil || s.Login(got.Reveal()) == "" || !got.Equal(stored.tokens[0].Access) {
				t.Errorf("not the stored token: %v", err)
			}
		})
	}
	callers.Wait()
	if len(s.Requests()) != 1 || len(stored.tokens) != 1 || !stored.tokens[0].Refresh.Equal(s.Tokens()[0].Refresh) {
		t.Errorf("%d requests, %d stored", len(s.Requests()), len(stored.tokens))
	}
}

func TestATokenThatCannotBeStoredIsNeitherUsedNorLost(t *testing.T) {
	s, stored := githubtest.Start(t), &shelf{err: io.ErrShortWrite}
	source := github.NewSource(s.App(), expired(s.Issue()), stored.store)
	for range 2 {
		if got, err := source.Token(t.Context()); !errors.Is(err, io.ErrShortWrite) || !got.Empty() {
			t.Fatal(err)
		}
	}
	stored.err = nil
	if got, err := source.Token(t.Context()); err != nil || s.Login(got.Reveal()) == "" || len(stored.tokens) != 1 || len(s.Requests()) != 1 {
		t.Errorf("%v, after %d requests", err, len(s.Requests()))
	}
}

func TestACancelledCallerDoesNotLoseTheRefresh(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	app, stored := serving(t, func(w http.ResponseWriter, _ *http.Request) {
		cancel()
		time.Sleep(20 * time.Millisecond)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"new"}`)
	}), &shelf{}
	_, _ = github.NewSource(app, expired(github.Token{Refresh: keys.NewSecret("old")}), stored.store).Token(ctx)
	if len(stored.tokens) != 1 || stored.tokens[0].Access.Reveal() != "new" {
		t.Error("the new token was not stored")
	}
}

func TestOnlyARefusedRefreshEndsTheLogin(t *testing.T) {
	s, stored := githubtest.Start(t), &shelf{}
	token := s.Issue()
	token.Expiry = time.Now().Add(5 * time.Minute)
	s.Script(githubtest.Down, githubtest.Dropped)
	if got, err := github.NewSource(s.App(), token, stored.store).Token(t.Context()); err != nil || !got.Equal(token.Access) {
		t.Errorf("a token that is still good was not used: %v", err)
	}
	source := github.NewSource(s.App(), expired(token), stored.store)
	if _, err := source.Token(t.Context()); !errors.Is(err, github.ErrUnreachable) || errors.Is(err, github.ErrSignIn) {
		t.Error(err)
	}
	s.Revoke()
	for _, source := range []*github.Source{source, source, github.NewSource(s.App(), expired(github.Token{Access: token.Access}), nil)} {
		if _, err := source.Token(t.Context()); !errors.Is(err, github.ErrSignIn) {
			t.Error(err)
		}
	}
	if len(s.Requests()) != 3 || len(stored.tokens) != 0 {
		t.Errorf("%d requests, %d stored", len(s.Requests()), len(stored.tokens))
	}
}
