package tui

import (
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
)

// layout makes the keys work on a keyboard layout that is not Latin. Only the terminal knows which key gave a letter,
// and it tells only when it sends every key as a sequence. That is asked for once such a letter has been pressed.
type layout struct {
	canReport bool // the terminal speaks the kitty keyboard protocol
	asked     bool
}

func (l *layout) enhancements() tea.KeyboardEnhancements {
	return tea.KeyboardEnhancements{ReportAlternateKeys: l.asked, ReportAllKeysAsEscapeCodes: l.asked, ReportAssociatedText: l.asked}
}

// hint answers a letter that came without its key.
func (l *layout) hint() string {
	if l.canReport && !l.asked {
		l.asked = true
		return "press it again: keys now go by their place on a US keyboard"
	}
	return "the keys are Latin letters: switch the keyboard's layout"
}

func isOtherScript(key tea.KeyPressMsg) bool {
	return unicode.IsLetter(key.Code) && !unicode.Is(unicode.Latin, key.Code)
}

func isModifier(key tea.KeyPressMsg) bool {
	return key.Code == tea.KeyCapsLock || key.Code >= tea.KeyLeftShift && key.Code <= tea.KeyIsoLevel5Shift
}

// onLatinLayout gives the key at the same place on a US keyboard, if the terminal said which that is.
func onLatinLayout(key tea.KeyPressMsg) tea.KeyPressMsg {
	isSlash := key.BaseCode == '/' && key.Code == '.' // where Cyrillic layouts have the full stop
	if key.BaseCode == 0 || !isOtherScript(key) && !isSlash {
		return key
	}
	latin := tea.KeyPressMsg{Code: key.BaseCode, Mod: key.Mod}
	if key.Mod.Contains(tea.ModShift) {
		latin.Text = strings.Replace(string(unicode.ToUpper(key.BaseCode)), "/", "?", 1)
	}
	if key.Mod&(tea.ModCtrl|tea.ModAlt) != 0 {
		latin.Text = ""
	}
	return latin
}
