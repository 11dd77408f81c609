package ui

import (
	"fmt"
	"image/color"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"glados-agent/internal/visible"
)

var theme = NewTheme(true, true)

func plain(lines ...string) string { return ansi.Strip(strings.Join(lines, "\n")) }

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%q\nwant:\n%q", got, want)
	}
}

func TestOutsideTextKeepsToItsWidthAndIsNeverObeyed(t *testing.T) {
	for _, text := range []string{"", "short", strings.Repeat("語 😀-", 50), "\x1b[2J\r\n\u202e\xff", "e" + strings.Repeat("\u0301", 9999)} {
		for w := 20; w < 45; w++ {
			var field Field
			field.Set(text)
			lines := slices.Concat(theme.Quote(text, w, 3), theme.Facts([]Fact{{text, text}}, w), []string{Safe(text, w), field.Render(theme, "", w)})
			for _, line := range lines {
				if Width(line) > w || strings.Contains(line, "\x1b[2J") || strings.ContainsFunc(ansi.Strip(line), visible.Hidden) {
					t.Fatalf("in %d cells: %q", w, line)
				}
			}
			if Width(Fit(Safe(text, 99), w)) != w || Width(theme.Rule(Safe(text, 99), Safe(text, 99), w)) != w {
				t.Fatalf("%q does not fill %d cells", text, w)
			}
		}
	}
}

func TestQuoteMarksEveryLineAndTheCut(t *testing.T) {
	expect(t, plain(theme.Quote("one two three four five six", 23, 2)...), "agent says ┃ one two\nagent says ┃ three fou…")
}

func TestNoColorHasNone(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	th := DefaultTheme()
	th.Adapt(tea.BackgroundColorMsg{Color: color.White})
	drawn := th.Tabs([]string{"a", "b"}, 1) + th.Row("c", true, 3) + th.Error.Render("d") + th.Bar(0.5, 2)
	if expect(t, plain(drawn), " a [b]▸ cd━─"); strings.Contains(drawn, "8;5;") {
		t.Errorf("coloured: %q", drawn)
	}
}

func TestOneTableDrivesHandlingFooterAndHelp(t *testing.T) {
	var pressed string
	act := func(keys, help string) Key { return Act(keys, help, func() { pressed += help }) }
	keys := Keys{act("a enter", "first"), act("a", "shadowed"), act("b", "minor").HelpOnly(), act("c", "third"), act("?", "keys")}
	for _, key := range "abz" {
		if _, handled := keys.Handle(tea.KeyPressMsg{Code: key, Text: string(key)}); handled == (key == 'z') {
			t.Errorf("%c: handled is %v", key, handled)
		}
	}
	expect(t, pressed, "firstminor")
	expect(t, plain(theme.Footer(keys, 80)), "a first  c third  ? keys")
	expect(t, plain(theme.Footer(keys, 20)), "a first  ? keys")
	expect(t, strings.Join(strings.Fields(plain(theme.Help(keys, 80, 2)...)), " "), "a first c third b minor ? keys")
}

func TestListKeepsTheCursorInSight(t *testing.T) {
	var l List
	draw := func(n int) string {
		return plain(l.Table(theme, []Column{{Title: "n"}, {Title: "sq", Width: 2, Right: true}}, n, 8, 3,
			func(i int) []string { return []string{fmt.Sprint(i), fmt.Sprint(i * i)} })...)
	}
	l.Keys(6).Handle(tea.KeyPressMsg{Code: tea.KeyEnd})
	expect(t, draw(6), "  n   sq\n  4   16\n▸ 5   25")
	expect(t, draw(1), "  n   sq\n▸ 0    0\n")
	expect(t, l.Position(0), "0/0")

	var s Scroll
	s.Keys().Handle(tea.KeyPressMsg{Code: tea.KeyEnd})
	expect(t, plain(s.Render([]string{"a", "b", "c"}, 2)...), "b\nc")
}

func TestField(t *testing.T) {
	var f Field
	f.Update(tea.PasteMsg{Content: "one twö\n"})
	for _, key := range []tea.KeyPressMsg{{Code: tea.KeyLeft}, {Code: tea.KeyBackspace}, {Code: 'x', Text: "x"}} {
		f.Update(key)
	}
	expect(t, f.Value(), "one txö")
	f.Update(tea.KeyPressMsg{Code: 'w', Mod: tea.ModCtrl})
	expect(t, f.Value(), "one ö")
	f.Secret = true
	expect(t, plain(f.Render(theme, "", 20)), "••••• ")
	f.Set(strings.Repeat("a", 2*maxField))
	expect(t, f.Value(), strings.Repeat("a", maxField))
}
