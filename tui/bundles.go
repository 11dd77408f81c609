package tui

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"glados-agent/facade"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff/bundle"
	"glados-agent/handoff/view"
	"glados-agent/internal/experiment"
	"glados-agent/tui/review"
	"glados-agent/tui/ui"
)

type bundlesTab struct {
	baseScreen
	c      *console
	rows   []sweeps.StagedBundle
	cursor cursor
}

func (b *bundlesTab) refresh() tea.Cmd {
	follow(&b.cursor, &b.rows, b.c.broker.Bundles.List(), func(row sweeps.StagedBundle) string { return row.ID })
	return nil
}

func (b *bundlesTab) keys() ui.Keys {
	c := b.c
	stage := ui.Bind("s", "stage a path", b.stage)
	if len(b.rows) == 0 {
		return ui.Keys{stage}
	}
	row := b.rows[b.cursor.Index]
	return append(ui.Keys{
		ui.Bind("enter", "open", func() tea.Cmd {
			lines := remember(func(w int) []string {
				return slices.Concat(c.sourceLines(row, w), c.bundleLines(row.Bundle, w, len(row.Files)))
			})
			return c.show(row.Name, func(w, _ int) []string { return slices.Clone(lines(w)) })
		}),
		ui.Bind("r", "restage", func() tea.Cmd {
			return c.confirm(confirmOptions{toToken: true}, func(context.Context) (*facade.Confirmation, error) {
				return c.broker.Bundles.Open(row.Source, row.Access)
			})
		}),
		stage,
		ui.Bind("x", "unstage", func() tea.Cmd {
			return c.ask("Unstage it?", "Agents can no longer run "+row.Name+". Its experiments, artifacts and source stay.", func() tea.Cmd {
				return c.do("unstaging", func(context.Context) error { return c.broker.Bundles.Unstage(row.ID) }, c.saying("unstaged"))
			})
		}),
	}, b.cursor.Keys(len(b.rows))...)
}

func (b *bundlesTab) stage() tea.Cmd {
	c := b.c
	return c.prompt("Stage", "a sweep.yaml or manifest.yml, its folder, or a program or zip beside it", "", "look", func(typed string) tea.Cmd {
		return c.confirm(confirmOptions{}, func(context.Context) (*facade.Confirmation, error) {
			path, err := c.expandPath(typed)
			if err != nil {
				return nil, err
			}
			return c.broker.Bundles.Open(path, bundle.Access{})
		})
	})
}

func (b *bundlesTab) render(w, h int) []string {
	c := b.c
	if len(b.rows) == 0 {
		return c.theme.Empty("Nothing is staged.", "Press s to stage an experiment, or run: glados-agent stage PATH", w, h)
	}
	columns := []ui.Column{{Title: "Bundle"}, {Title: "Rev", Width: 3, Right: true}, {Title: "Trials", Width: 9, Right: true}, {Title: "State", Width: 16}}
	selected := b.rows[b.cursor.Index]
	detail := slices.Concat([]string{c.rule(selected.Name, "", w)}, c.sourceLines(selected, w), c.bundleLines(selected.Bundle, w, h))
	return listAndDetail(len(b.rows), h, func(h int) []string {
		return b.cursor.Table(c.theme, columns, len(b.rows), w, h, func(i int) []string {
			row, state := b.rows[i], c.theme.Faint.Render("not uploaded")
			switch {
			case row.SourceChanged:
				state = c.mark(warning, "source changed")
			case row.Uploaded:
				state = c.mark(success, "uploaded")
			}
			return []string{ui.Safe(row.Name, w), strconv.Itoa(row.Revision), humanize.Comma(row.Trials), state}
		})
	}, detail)
}

func (c *console) sourceLines(row sweeps.StagedBundle, w int) []string {
	var facts []ui.Fact
	for _, fact := range sweeps.DescribeSource(row.Bundle) {
		facts = append(facts, ui.Fact{Label: fact.Label, Value: fact.Value})
	}
	lines := c.facts(w, facts...)
	if row.SourceChanged {
		lines = append(lines, indent(c.marked(warning, "Agents still run the staged revision. r shows the changes, and restages.", w-ui.Gutter))...)
	}
	return lines
}

// bundleLines lists what the agent is told, then at most maxFiles files, then what was left out.
func (c *console) bundleLines(b bundle.Bundle, w, maxFiles int) []string {
	lines := []string{c.rule("What the agent is told", view.Count(b.Trials, "trial")+" as declared", w)}
	told := []ui.Fact{{Label: "name", Value: b.Name}}
	if b.Description != "" {
		told = append(told, ui.Fact{Label: "description", Value: b.Description})
	}
	if b.Search != nil && b.Kind == experiment.SweepFile {
		told = append(told, ui.Fact{Label: "method", Value: sweeps.DescribeSearch(*b.Search)})
	}
	for _, offer := range b.Offers {
		told = append(told, ui.Fact{Label: offer.Type, Value: sweeps.DescribeOffers([]experiment.Offer{offer})})
	}
	lines = append(lines, c.facts(w, told...)...)
	lines = append(lines, c.rule("Files", fmt.Sprintf("%s, %s zipped", view.Count(int64(len(b.Files)), "file"), view.Size(b.Size)), w))
	for _, f := range b.Files[:min(len(b.Files), maxFiles)] {
		lines = append(lines, ui.Spread("  "+ui.Safe(f.Path, w), c.theme.Faint.Render(view.Size(f.Size)+" "), w))
	}
	if len(b.LeftOut) > 0 {
		lines = append(lines, c.rule("Left out", "", w))
	}
	for _, path := range b.LeftOut[:min(len(b.LeftOut), maxFiles)] {
		lines = append(lines, "  "+c.theme.Faint.Render(ui.Safe(path, w)))
	}
	return lines
}

// stagingLines puts what has changed since the staged revision before the bundle itself.
func (c *console) stagingLines(s *sweeps.Staging, diff []view.DiffLine, w int) (lines []string) {
	if s.Unchanged {
		lines = append(lines, "  Nothing differs from the staged revision.")
	} else if s.Previous != nil {
		lines = append(lines, c.rule(fmt.Sprintf("Changes since revision %d", s.Previous.Revision), "", w))
		// A folder's diff has its description; a lone program's zip holds none.
		if !slices.ContainsFunc(s.Files, func(f bundle.File) bool {
			return slices.Contains(bundle.ManifestNames, f.Path) || slices.Contains(bundle.SweepNames, f.Path)
		}) {
			diff = append(view.TextDiff("manifest", string(s.Previous.Manifest), string(s.Manifest)), diff...)
		}
		if before := sweeps.DescribeAccess(s.Previous.Access); before != sweeps.DescribeAccess(s.Access) {
			lines = append(lines, indent(c.marked(warning, "Until now its trials could use: "+before, w-ui.Gutter))...)
		}
		lines = append(lines, indent(review.WrapDiff(c.theme, diff, w-ui.Gutter))...)
	}
	return append(lines, c.bundleLines(s.Bundle, w, len(s.Files)+len(s.LeftOut))...)
}
