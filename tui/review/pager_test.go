package review

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"glados-agent/internal/visible"
	"glados-agent/tui/ui"
)

func TestWrappingShowsEveryByteTheSameInBothDirections(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	parts := []string{"a", "語", "😀", "\n", "\x1b", "\x80", "\u202e", "e\u0301"}
	for range 30 {
		var text string
		for range 12 {
			part := parts[random.IntN(len(parts))]
			text += strings.Repeat(part, []int{1, 30, segmentSize, segmentSize - 1, 2500}[random.IntN(5)])
		}
		w := wrapped{text: section(text), width: 10 + random.IntN(90)}
		var shown strings.Builder
		var starts []int64
		for _, r := range w.screen(0, len(text)) {
			if starts = append(starts, r.start); r.first && r.start > 0 {
				shown.WriteByte('\n')
			}
			if shown.WriteString(r.text); ui.Width(r.text) > w.width {
				t.Fatalf("wider than %d: %q", w.width, r.text)
			}
		}
		if shown.String() != visible.Lines(strings.TrimSuffix(text, "\n")) {
			t.Fatal("the rows are not the text")
		}
		at := starts[len(starts)-1]
		for _, want := range slices.Backward(starts) {
			if at != want {
				t.Fatalf("going back, a row starts at %d and not %d", at, want)
			}
			at = w.step(at, -1)
		}
	}
}

func TestPagerCountsOnlyWhatWasOnScreen(t *testing.T) {
	p := NewPager(section(strings.Repeat("Type it\n", 100)))
	if p.Shown() != 0 {
		t.Error("shown before it was drawn")
	}
	for _, step := range []struct {
		key  string
		want float64
	}{{"up", 0.1}, {"down", 0.11}, {"pgdown", 0.21}, {"end", 0.31}, {"down", 0.31}, {"pgup", 0.41}, {"home", 0.41}} {
		p.Keys().Handle(keyPresses(step.key)[0])
		lines := p.Render(ui.NewTheme(true, true), 40, 10)
		if p.Shown() != step.want || len(lines) != 10 || ansi.Strip(lines[9]) != "│ Type it" {
			t.Errorf("after %s: %v shown, want %v: %q", step.key, p.Shown(), step.want, lines)
		}
	}
}
