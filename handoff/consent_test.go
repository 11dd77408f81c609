package handoff

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestTokenIsSingleUseAndForgiving(t *testing.T) {
	c := NewConsent(time.Now)
	token := c.Token()
	if !regexp.MustCompile(`^[A-Z2-9]{4}-[A-Z2-9]{4}$`).MatchString(token) || token == NewConsent(time.Now).Token() {
		t.Fatalf("token %q", token)
	}
	if err := c.Redeem(strings.ToLower(strings.ReplaceAll(token, "-", ""))); err != nil {
		t.Fatal(err)
	}
	for _, again := range []string{token, ""} {
		if err := c.Redeem(again); !errors.Is(err, ErrSpent) {
			t.Errorf("a second use with %q: %v", again, err)
		}
	}
}

func TestThreeMissesReplaceTheToken(t *testing.T) {
	c := NewConsent(time.Now)
	token := c.Token()
	for i, want := range []error{ErrMismatch, ErrMismatch, ErrReplaced} {
		if err := c.Redeem(token[:i]); !errors.Is(err, want) {
			t.Fatalf("miss %d: %v", i+1, err)
		}
	}
	if err := c.Redeem(token); !errors.Is(err, ErrMismatch) {
		t.Errorf("the old token: %v", err)
	}
	if err := c.Redeem(c.Token()); err != nil {
		t.Errorf("the new token: %v", err)
	}
}

func TestTokenExpires(t *testing.T) {
	for clock, later := range map[string]func(time.Time) time.Time{
		"both clocks":    func(t time.Time) time.Time { return t.Add(TokenLife) },
		"the wall clock": func(t time.Time) time.Time { return t.Round(0).Add(TokenLife) },
	} {
		now := time.Now()
		c := NewConsent(func() time.Time { return now })
		token := c.Token()
		now = later(now)
		if err := c.Redeem(token); !errors.Is(err, ErrExpired) || c.Token() == token || c.Left() != TokenLife {
			t.Errorf("by %s: %v", clock, err)
		}
	}
}

func TestAFixedCodeIsNeverShownOrReplaced(t *testing.T) {
	c := ConsentTo("AAAA-BBBB", time.Now)
	if c.Token() != "" {
		t.Error("the code is shown")
	}
	for range maxMisses {
		_ = c.Redeem("wrong")
	}
	if err := c.Redeem("AAAA-BBBB"); !errors.Is(err, ErrSpent) {
		t.Error(err)
	}
}
