package testkit

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/vt"
)

// keySequences names keys as Bubble Tea does. Escape is sent in the kitty
// protocol's form: a bare one would join the next key as alt.
var keySequences = map[string]string{
	"enter": "\r", "esc": "\x1b[27u", "tab": "\t", "shift+tab": "\x1b[Z", "space": " ",
	"backspace": "\x7f", "delete": "\x1b[3~",
	"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D",
	"shift+up": "\x1b[1;2A", "shift+down": "\x1b[1;2B", "shift+right": "\x1b[1;2C", "shift+left": "\x1b[1;2D",
	"home": "\x1b[H", "end": "\x1b[F", "pgup": "\x1b[5~", "pgdown": "\x1b[6~",
}

// Type sends text as keystrokes.
func (t *Terminal) Type(text string) {
	t.Inspect(func(screen *vt.Emulator) { screen.SendText(text) })
}

// Paste sends text as a paste, bracketed if the program has asked for that.
func (t *Terminal) Paste(text string) {
	t.Inspect(func(screen *vt.Emulator) { screen.Paste(text) })
}

// Press sends keys, each a character or a name such as "enter", "esc", "pgdown" or "ctrl+c".
func (t *Terminal) Press(keys ...string) {
	t.tb.Helper()
	for _, key := range keys {
		letter, isControl := strings.CutPrefix(key, "ctrl+")
		switch {
		case keySequences[key] != "":
			t.Type(keySequences[key])
		case isControl && len(letter) == 1:
			t.Type(string(rune(letter[0] & 0x1f)))
		case utf8.RuneCountInString(key) == 1:
			t.Type(key)
		default:
			t.tb.Fatalf("there is no key named %q", key)
		}
	}
}
