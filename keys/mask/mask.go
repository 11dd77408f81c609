// Package mask hides secrets in text (S-3).
package mask

import (
	"bytes"
	"regexp"
	"strings"
)

// MinLength is the length, in bytes, below which a secret could not be masked without masking other text.
const MinLength = 4

// A secret is masked by as many asterisks as it has bytes, so that masking
// moves nothing and any part of a text can be masked without reading the rest.
const maskByte = '*'

// MaxTokenLength bounds a GitHub token.
const MaxTokenLength = 256

var githubToken = regexp.MustCompile(`^(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{20,})`)

// Secrets holds the known secrets. It also masks whatever is shaped like a GitHub token.
type Secrets []string

// Reach is how far from a byte a secret that covers it can begin or end.
func (s Secrets) Reach() int {
	n := MaxTokenLength
	for _, secret := range s {
		n = max(n, len(secret))
	}
	return n
}

// Apply returns text with its secrets masked, and leaves text itself alone.
func (s Secrets) Apply(text []byte) []byte {
	var out []byte
	cover := func(at, n int) {
		if out == nil {
			out = bytes.Clone(text)
		}
		for i := range n {
			out[at+i] = maskByte
		}
	}
	for _, secret := range s {
		EachIndex(text, secret, func(at int) { cover(at, len(secret)) })
	}
	for _, prefix := range []string{"gh", "github_pat_"} {
		EachIndex(text, prefix, func(at int) {
			if token := githubToken.Find(text[at:min(at+MaxTokenLength, len(text))]); token != nil {
				cover(at, len(token))
			}
		})
	}
	if out == nil {
		return text
	}
	return out
}

// EachIndex calls found for every occurrence of needle, overlapping ones included.
func EachIndex(text []byte, needle string, found func(at int)) {
	sought := []byte(needle)
	for at := 0; needle != ""; at++ {
		i := bytes.Index(text[at:], sought)
		if i < 0 {
			return
		}
		at += i
		found(at)
	}
}

// Lines splits a value into its lines, so that masking keeps a text's own and finds each line alone.
func Lines(value string) (parts Secrets) {
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= MinLength {
			parts = append(parts, line)
		}
	}
	return parts
}

// Text is Apply for a string.
func (s Secrets) Text(text string) string { return string(s.Apply([]byte(text))) }
