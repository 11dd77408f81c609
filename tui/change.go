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
	own, others := p.Diff, false
	var stagings []func(w int) []string
	for _, r := range p.Restagings {
		staging := r.Detail.(*sweeps.Staging)
		diff, err := stagingDiff(ctx, staging)
		if err != nil {
			return nil, err
		}
		covered, more := compareDiffs(p.Diff, diff)
		if others = others || more; covered {
			own = nil
		}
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

// compareDiffs reports whether a bundle's whole diff shows all of a file's own, and whether it has anything else.
func compareDiffs(own, whole []view.DiffLine) (covered, more bool) {
	ownLines, wholeLines := changedLines(own), changedLines(whole)
	return ownLines != "" && strings.Contains("\n"+wholeLines, "\n"+ownLines), wholeLines != "" && wholeLines != ownLines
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
