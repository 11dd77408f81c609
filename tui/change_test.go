package tui

import (
	"testing"

	"glados-agent/handoff/view"
)

func TestARestagingSaysWhenItTakesChangesMadeByHand(t *testing.T) {
	for _, c := range []struct {
		staged, onDisk string
		covered, more  bool
	}{
		{"a\nb\nc\n", "a\nb\nc\n", true, false},
		{"z\nb\nc\n", "a\nb\nc\n", true, true},
		{"a\nb\nc\n", "a\nb\nhand\n", false, true}, // the very line that the agent edits
	} {
		const edited = "a\nb\nnew\n"
		covered, more := compareDiffs(view.TextDiff("f", c.onDisk, edited), view.TextDiff("f", c.staged, edited))
		if covered != c.covered || more != c.more {
			t.Errorf("%+v: got %v, %v", c, covered, more)
		}
	}
}
