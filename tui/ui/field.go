package ui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"glados-agent/internal/visible"
)

// maxField bounds what a Field holds, in characters.
const maxField = 1024

// Field is one line of text being typed. It never blinks, so an idle console
// draws nothing, and it never reads the clipboard. Its zero value is ready to use.
type Field struct {
	Secret bool // draw dots
	text   []rune
	cursor int
}

// Value returns the text.
func (f *Field) Value() string { return string(f.text) }

// Set replaces the text.
func (f *Field) Set(text string) {
	f.text, f.cursor = nil, 0
	f.insert(text)
}

// Update takes a key press or a paste. Enter and esc are the caller's to handle.
func (f *Field) Update(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.PasteMsg:
		f.insert(strings.TrimSpace(msg.Content))
	case tea.KeyPressMsg:
		f.press(msg)
	}
}

func (f *Field) press(key tea.KeyPressMsg) {
	switch key.String() {
	case "left":
		f.cursor = max(f.cursor-1, 0)
	case "right":
		f.cursor = min(f.cursor+1, len(f.text))
	case "home", "ctrl+a":
		f.cursor = 0
	case "end", "ctrl+e":
		f.cursor = len(f.text)
	case "backspace", "ctrl+h":
		f.remove(f.cursor-1, f.cursor)
	case "delete":
		f.remove(f.cursor, f.cursor+1)
	case "ctrl+u":
		f.remove(0, f.cursor)
	case "ctrl+k":
		f.remove(f.cursor, len(f.text))
	case "ctrl+w":
		before := strings.TrimRight(string(f.text[:f.cursor]), " ")
		f.remove(len([]rune(before[:strings.LastIndex(before, " ")+1])), f.cursor)
	default:
		f.insert(key.Text)
	}
}

func (f *Field) insert(text string) {
	runes := []rune(text)
	runes = runes[:min(len(runes), maxField-len(f.text))]
	f.text = slices.Insert(f.text, f.cursor, runes...)
	f.cursor += len(runes)
}

func (f *Field) remove(from, to int) {
	if from >= 0 && to <= len(f.text) {
		f.text, f.cursor = slices.Delete(f.text, from, to), from
	}
}

// Render draws the field in at most w cells, with a hint while it is empty.
func (f *Field) Render(t *Theme, hint string, w int) string {
	if len(f.text) == 0 {
		return Clip(t.Focus.Render(" ")+t.Faint.Render(hint), w)
	}
	text := append(slices.Clone(f.text), ' ')
	if f.Secret {
		text = []rune(strings.Repeat("•", len(f.text)) + " ")
	}
	show := func(from, to int) string { return visible.Text(string(text[from:to])) }
	upToCursor := show(0, f.cursor) + t.Focus.Render(show(f.cursor, f.cursor+1))
	if over := Width(upToCursor) - w; over > 0 {
		upToCursor = ansi.TruncateLeft(upToCursor, over+1, "…")
	}
	return ansi.Truncate(upToCursor+show(f.cursor+1, len(text)), w, "")
}
