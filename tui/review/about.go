package review

import (
	"slices"

	"glados-agent/handoff/view"
	"glados-agent/tui/ui"
)

// aboutPane has in full what the heading shortens, and what the agent already has.
type aboutPane struct {
	*Model
	scroll ui.Scroll
}

func (p *aboutPane) title() string { return "Details" }
func (p *aboutPane) load()         {}
func (p *aboutPane) keys() ui.Keys { return p.scroll.Keys() }

func (p *aboutPane) render(w, h int) (lines []string, detail, position string) {
	const most = 50
	t, in := p.theme, p.in
	facts := slices.Concat(in.Context, []ui.Fact{
		{Label: "Size", Value: view.Size(in.Source.Data.Size())},
		{Label: "View", Value: p.describe(p.Spec())},
	})
	if in.LastSpec != nil {
		facts = append(facts, ui.Fact{Label: "Last view", Value: p.describe(p.lastSpec())})
	}
	lines = t.Facts(facts, w)
	section := func(title string) { lines = append(lines, "", t.Strong.Render(title)) }
	item := func(mark, text string, style ui.Style) {
		for _, line := range wrapStyled(text, style, w-2, most) {
			lines, mark = append(lines, style.Render(mark)+" "+line), " "
		}
	}
	if len(in.Warnings) > 0 {
		section("Warnings")
	}
	for _, warning := range in.Warnings {
		item("!", warning.Long, t.Warning)
	}
	if in.Agent != "" {
		section("Already given to " + ui.Safe(in.Agent, w))
		if len(in.Given) == 0 {
			lines = append(lines, t.Faint.Render("Nothing yet."))
		}
	}
	for _, given := range in.Given {
		item("•", given, ui.Style{})
	}
	if in.Reason != "" {
		section("The reason, in the agent's own words")
		lines = append(lines, t.Quote(in.Reason, w, most)...)
	}
	if len(lines) > h {
		position = "↑↓ for more"
	}
	return p.scroll.Render(lines, h), "", position
}
