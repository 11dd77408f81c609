package handoff

import "glados-agent/keys/mask"

// Masked is text with the secrets, and anything shaped like a GitHub token, masked (S-3).
func Masked(text string, secrets []string) string { return mask.Secrets(secrets).Text(text) }
