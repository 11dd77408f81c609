package tui

import (
	"context"
	"slices"

	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff/view"
	"glados-agent/tui/review"
	"glados-agent/tui/ui"
)

// changeLines draws a proposed change: the agent's reason, then the file's diff, then the whole diff of each bundle
// that is restaged with it. The file's own is left out where a bundle's says no more and no less.
func (c *console) changeLines(ctx context.Context, p *resources.Preview) (func(w int) []string, error) {
	own := p.Diff
	var stagings []func(w int) []string
	for _, r := range p.Restagings {
		staging := r.Detail.(*sweeps.Staging)
		diff, err := stagingDiff(ctx, staging)
		if err != nil {
			return nil, err
		}
		if len(diff) > 0 && slices.Equal(changedLines(diff), changedLines(p.Diff)) {
			own = nil
		}
		stagings = append(stagings, func(w int) []string { return c.stagingLines(staging, diff, w) })
	}
	return remember(func(w int) (lines []string) {
		if p.Reason != "" {
			lines = indent(c.theme.Quote(p.Reason, w-ui.Gutter, 3))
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

func changedLines(diff []view.DiffLine) []view.DiffLine {
	return slices.DeleteFunc(slices.Clone(diff), func(line view.DiffLine) bool { return line.Op != view.Added && line.Op != view.Removed })
}

// stagingDiff is empty for a source that has no staged revision to compare with.
func stagingDiff(ctx context.Context, s *sweeps.Staging) ([]view.DiffLine, error) {
	if s.Before == nil {
		return nil, nil
	}
	return view.SourceDiff(ctx, s.Before, s.After)
}
