package ui

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// Key is one row of a key table, which drives handling, the footer and the help.
type Key struct {
	Keys  []string       // as tea.KeyPressMsg.String spells them
	Label string         // how they are shown; by default the first of Keys
	Help  string         // a word or two; with none, the key is never listed
	Minor bool           // listed in the help but not in the footer
	Do    func() tea.Cmd // nil for a key that is only listed
}

// Bind makes a Key from space-separated key names and an action.
func Bind(keys, help string, do func() tea.Cmd) Key {
	return Key{Keys: strings.Fields(keys), Help: help, Do: do}
}

// Act is Bind for an action that only changes state.
func Act(keys, help string, do func()) Key {
	return Bind(keys, help, func() tea.Cmd { do(); return nil })
}

// As returns the key under another label, such as "↑↓".
func (k Key) As(label string) Key {
	k.Label = label
	return k
}

// HelpOnly returns the key, left out of the footer.
func (k Key) HelpOnly() Key {
	k.Minor = true
	return k
}

func (k Key) label() string { return cmp.Or(k.Label, k.Keys[0]) }

// Keys is a key table: the keys that work now, the most useful first.
type Keys []Key

// Has reports whether the table names a key.
func (ks Keys) Has(key string) bool {
	return slices.ContainsFunc(ks, func(k Key) bool { return slices.Contains(k.Keys, key) })
}

// Handle runs the first action bound to the pressed key, and reports whether there was one.
func (ks Keys) Handle(msg tea.KeyPressMsg) (tea.Cmd, bool) {
	for _, k := range ks {
		if k.Do != nil && slices.Contains(k.Keys, msg.String()) {
			return k.Do(), true
		}
	}
	return nil, false
}

// listed leaves out unlisted keys, and those that an earlier row takes.
func (ks Keys) listed() Keys {
	var out Keys
	for i, k := range ks {
		if k.Help != "" && !ks[:i].Has(k.Keys[0]) {
			out = append(out, k)
		}
	}
	return out
}

// Footer lists as many keys as fit in w cells. If the table has "?", it stays in sight at the end.
func (t *Theme) Footer(keys Keys, w int) string {
	const gap = "  "
	var line, last string
	var items []string
	for _, k := range keys.listed() {
		item := t.Accent.Render(k.label()) + " " + t.Faint.Render(k.Help)
		if k.Keys[0] == "?" {
			last = item
		} else if !k.Minor {
			items = append(items, item+gap)
		}
	}
	for _, item := range items {
		if Width(line+strings.TrimSuffix(item+last, gap)) > w {
			break
		}
		line += item
	}
	return Clip(strings.TrimSuffix(line+last, gap), w)
}

// Help lists every key, in as many columns as it takes to fit h lines. Where w
// does not allow that, it returns more lines.
func (t *Theme) Help(keys Keys, w, h int) []string {
	const narrowest = 26
	keys = keys.listed()
	labelWidth := 0
	for _, k := range keys {
		labelWidth = max(labelWidth, Width(k.label()))
	}
	columns := max(min((len(keys)+h-1)/max(h, 1), w/narrowest), 1)
	lines := make([]string, (len(keys)+columns-1)/columns)
	for i, k := range keys {
		lines[i%len(lines)] += Fit(" "+t.Accent.Render(FitRight(k.label(), labelWidth))+"  "+k.Help, w/columns)
	}
	return lines
}
