package ui

import (
	"strings"

	"charm.land/lipgloss/v2"
)

// Style is colours and attributes for text within one line. The zero value is plain.
type Style struct {
	lipgloss.Style
	before, after string
}

// NewStyle has Lip Gloss work out the escape sequences once. To do so for each piece of text would double the time of a frame.
func NewStyle(s lipgloss.Style) Style {
	before, after, _ := strings.Cut(s.Render("|"), "|")
	return Style{s, before, after}
}

// Render returns text in the style.
func (s Style) Render(text string) string { return s.before + text + s.after }
