// Package ui holds the parts that every screen of the console is made of: the
// theme, key tables, text that keeps to its width, lists and text fields.
//
// Outside text must pass Safe, Quote, Facts or visible.Text before it is
// styled. The other functions take text that is already safe, styled or not.
package ui

import (
	"image/color"
	"os"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
)

// Theme names the roles that text can have. A colour never stands alone: put a
// word or a symbol with it. Screens share one *Theme, so they all follow Adapt.
type Theme struct {
	Strong   Style // titles
	Faint    Style // labels, rules, hints
	Accent   Style // focus and keys
	Success  Style
	Warning  Style
	Error    Style
	Selected Style // the row under the cursor
	Focus    Style // the active tab, or the cell under the cursor

	colored bool
}

// NewTheme returns the theme for a dark or a light background, with or without colour.
func NewTheme(dark, colored bool) *Theme {
	plain := lipgloss.NewStyle()
	t := &Theme{
		Strong: NewStyle(plain.Bold(true)), Faint: NewStyle(plain.Faint(true)), Accent: NewStyle(plain.Bold(true)),
		Warning: NewStyle(plain.Bold(true)), Error: NewStyle(plain.Bold(true)),
		Selected: NewStyle(plain.Bold(true)), Focus: NewStyle(plain.Reverse(true)), colored: colored,
	}
	if !colored {
		return t
	}
	pick := func(onLight, onDark lipgloss.ANSIColor) color.Color { return lipgloss.LightDark(dark)(onLight, onDark) }
	accent := pick(25, 75)
	t.Faint = NewStyle(plain.Foreground(pick(242, 246)))
	t.Accent = NewStyle(plain.Foreground(accent))
	t.Success = NewStyle(plain.Foreground(pick(28, 114)))
	t.Warning = NewStyle(plain.Foreground(pick(130, 221)))
	t.Error = NewStyle(plain.Foreground(pick(160, 210)))
	t.Selected = NewStyle(plain.Background(pick(254, 237)).Foreground(pick(232, 255)).Bold(true))
	t.Focus = NewStyle(plain.Background(accent).Foreground(pick(231, 232)).Bold(true))
	return t
}

// DefaultTheme is dark until Adapt learns otherwise, and heeds NO_COLOR.
func DefaultTheme() *Theme { return NewTheme(true, os.Getenv("NO_COLOR") == "") }

// Adapt follows the terminal's answer to tea.RequestBackgroundColor.
func (t *Theme) Adapt(msg tea.BackgroundColorMsg) { *t = *NewTheme(msg.IsDark(), t.colored) }
