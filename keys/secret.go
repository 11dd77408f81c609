package keys

import (
	"crypto/subtle"
	"fmt"
	"io"
)

// Secret is a passphrase or token. It prints and encodes as "[secret]", and
// cannot be compared with ==. The zero Secret is empty.
type Secret struct {
	// A closure, so that printing a struct that holds a Secret in an
	// unexported field shows an address and not the text.
	reveal func() string
}

const redacted = "[secret]"

// NewSecret wraps s.
func NewSecret(s string) Secret { return Secret{func() string { return s }} }

// Reveal returns the text, for the one place that must send or store it.
func (s Secret) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

// Empty reports whether there is no text.
func (s Secret) Empty() bool { return s.Reveal() == "" }

// Equal compares in constant time.
func (s Secret) Equal(t Secret) bool {
	return subtle.ConstantTimeCompare([]byte(s.Reveal()), []byte(t.Reveal())) == 1
}

// Format hides the text from every fmt verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText hides the text from JSON, YAML and slog.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
