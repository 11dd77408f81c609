package handoff

import (
	"io"
	"strings"

	"glados-agent/handoff/view"
)

// Masked is text with the secrets, and anything shaped like a GitHub token, masked (S-3).
func Masked(text string, secrets []string) string {
	var out strings.Builder
	w := view.Mask(&out, secrets...)
	_, _ = io.WriteString(w, text) // a strings.Builder never fails
	_ = w.Close()
	return out.String()
}
