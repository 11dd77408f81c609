package keys

import (
	"crypto/rand"
	"regexp"
)

const bearerPrefix = "gla_"

var bearerPattern = regexp.MustCompile(`^` + bearerPrefix + `|` + bearerPrefix + `[A-Z2-7]{26}`)

// NewBearer makes a secret for an agent that uses HTTP.
func NewBearer() Secret { return NewSecret(bearerPrefix + rand.Text() + rand.Text()) }

// LooksLikeBearer reports whether text may hold what NewBearer made, even one that was revoked or pasted with its quotes.
func LooksLikeBearer(text string) bool { return bearerPattern.MatchString(text) }
