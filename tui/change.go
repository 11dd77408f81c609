package tui

import (
	"context"
	"slices"
	"strings"

	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff/view"
	"glados-agent/tui/review"
	"glados-agent/tui/ui"
)

// changeLines draws a proposed change: the agent's reason, then the whole diff of each bundle
// that is restaged with it. The file's own diff comes first, unless one of those shows all of it.
func (c *console) changeLines(ctx context.Context, p *resources.Preview) (func(w int) []string, error) {
	own, ownLines, others := p.Diff, changedLines(p.Diff), false
	var stagings []func(w int) []string
	for _, r := range p.Restagings {
		staging := r.Detail.(*sweeps.Staging)
		diff, err := stagingDiff(ctx, staging)
		if err != nil {
			return nil, err
		}
		whole := changedLines(diff)
		if ownLines != "" && strings.Contains("\n"+whole, "\n"+ownLines) {
			own = nil
		}
		others = others || whole != "" && whole != ownLines
		stagings = append(stagings, func(w int) []string { return c.stagingLines(staging, diff, w) })
	}
	return remember(func(w int) (lines []string) {
		if others {
			lines = indent(c.marked(warning, "The source has other changes too, and this stages them all.", w-ui.Gutter))
		}
		if p.Reason != "" {
			lines = append(lines, indent(c.theme.Quote(p.Reason, w-ui.Gutter, 3))...)
		}
		if own != nil {
			lines = slices.Concat(lines, []string{c.rule("The change", "", w)}, indent(review.WrapDiff(c.theme, own, w-ui.Gutter)))
		}
		for _, draw := range stagings {
			lines = append(lines, draw(w)...)
		}
		return lines
	}), nil
}

func changedLines(diff []view.DiffLine) string {
	var text strings.Builder
	for _, line := range diff {
		if line.Op == view.Added || line.Op == view.Removed {
			text.WriteString(string(line.Op) + line.Text + "\n")
		}
	}
	return text.String()
}

// stagingDiff is empty for a source that has no staged revision to compare with.
func stagingDiff(ctx context.Context, s *sweeps.Staging) ([]view.DiffLine, error) {
	if s.Before == nil {
		return nil, nil
	}
	return view.SourceDiff(ctx, s.Before, s.After)
}
