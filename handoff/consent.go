package handoff

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"strings"
	"sync"
	"time"

	"glados-agent/keys"
)

// TokenLife is how long a token is good for.
const TokenLife = 2 * time.Minute

const maxMisses = 3

// The reasons for which Consent.Redeem refuses.
var (
	ErrMismatch = errors.New("that is not the token")
	ErrReplaced = errors.New("three misses: the token was replaced")
	ErrExpired  = errors.New("the token expired and was replaced")
	ErrSpent    = errors.New("this confirmation is closed; open it again")
)

// Consent is one chance for the operator to confirm one act by typing a token.
// It exists only in memory. Whoever makes it binds it to the act, by keeping the two together.
type Consent struct {
	now func() time.Time

	mu     sync.Mutex
	token  string // empty once spent
	fixed  bool   // the token came from elsewhere, and cannot be replaced
	issued time.Time
	misses int
}

// NewConsent draws a random token.
func NewConsent(now func() time.Time) *Consent {
	c := &Consent{now: now}
	c.draw()
	return c
}

// ConsentTo expects a code that the operator reads somewhere else. Where a
// random token would be replaced, this consent is spent.
func ConsentTo(code string, now func() time.Time) *Consent {
	return &Consent{now: now, token: code, fixed: true, issued: now()}
}

func (c *Consent) draw() {
	var random [5]byte
	_, _ = rand.Read(random[:]) // never fails
	code := keys.CodeEncoding.EncodeToString(random[:])
	c.token, c.issued, c.misses = code[:4]+"-"+code[4:], c.now(), 0
}

// Token is what the operator must type, as XXXX-XXXX. It is empty if the code comes from elsewhere.
func (c *Consent) Token() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fixed {
		return ""
	}
	return c.token
}

// Left is how long the token is still good for.
func (c *Consent) Left() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.left()
}

// left goes by whichever clock has run further: the monotonic one stands still
// while a laptop sleeps, and the wall clock can be set back.
func (c *Consent) left() time.Duration {
	now := c.now()
	return max(TokenLife-max(now.Sub(c.issued), now.Round(0).Sub(c.issued)), 0)
}

// Redeem succeeds once, for the right token in time. Letter case, hyphens and spaces do not matter.
func (c *Consent) Redeem(typed string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.token == "":
		return ErrSpent
	case c.left() == 0:
		return c.replace(ErrExpired)
	case subtle.ConstantTimeCompare(plainCode(typed), plainCode(c.token)) == 1:
		c.token = ""
		return nil
	}
	if c.misses++; c.misses == maxMisses {
		return c.replace(ErrReplaced)
	}
	return ErrMismatch
}

func (c *Consent) replace(why error) error {
	if c.fixed {
		c.token = ""
		return ErrSpent
	}
	c.draw()
	return why
}

// Renew gives the full time again, with a new token. A code from elsewhere keeps its misses.
func (c *Consent) Renew() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.issued = c.now(); c.token != "" && !c.fixed {
		c.draw()
	}
}

// Withdraw spends the consent unused.
func (c *Consent) Withdraw() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.token = ""
}

func plainCode(s string) []byte {
	return []byte(strings.ToUpper(strings.NewReplacer("-", "", " ", "").Replace(s)))
}
