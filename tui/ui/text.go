package ui

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"glados-agent/internal/visible"
)

// Width is the number of terminal cells that s takes.
func Width(s string) int { return ansi.StringWidth(s) }

// Clip cuts s to at most w cells, and marks the cut.
func Clip(s string, w int) string {
	if w <= 0 {
		return ""
	}
	return ansi.Truncate(s, w, "…")
}

// Safe makes outside text one harmless line of at most w cells. It costs the
// same however long the text is.
func Safe(outside string, w int) string {
	const bytesPerCell = 4 * utf8.UTFMax // room for combining marks
	if limit := (max(w, 0) + 1) * bytesPerCell; len(outside) > limit {
		outside = outside[:limit] + "…"
	}
	return Clip(visible.Text(outside), w)
}

// Fit clips or pads s to exactly w cells.
func Fit(s string, w int) string {
	s = Clip(s, w)
	return s + spaces(w-Width(s))
}

// FitRight is Fit, aligned to the right.
func FitRight(s string, w int) string {
	s = Clip(s, w)
	return spaces(w-Width(s)) + s
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// Spread puts left and right at the two ends of a line of w cells. Left gives way.
func Spread(left, right string, w int) string {
	if right == "" {
		return Fit(left, w)
	}
	return Clip(Fit(left, w-Width(right)-1)+" "+right, w)
}

// Wrap breaks s into lines of at most w cells, between words where it can.
// Style the lines afterwards.
func Wrap(s string, w int) []string {
	w = max(w, 1)
	return strings.Split(ansi.Hardwrap(ansi.Wrap(s, w, ""), w, true), "\n")
}

// Fill cuts lines, or pads them with empty ones, to exactly h.
func Fill(lines []string, h int) []string {
	out := make([]string, max(h, 0))
	copy(out, lines)
	return out
}

// Frame joins lines into a block of exactly h lines, none wider than w.
func Frame(lines []string, w, h int) string {
	lines = Fill(lines, h)
	for i, line := range lines {
		lines[i] = Clip(line, w)
	}
	return strings.Join(lines, "\n")
}
