package tui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade"
	"glados-agent/facade/resources"
	"glados-agent/facade/sweeps"
	"glados-agent/handoff"
	"glados-agent/internal/visible"
	"glados-agent/tui/review"
	"glados-agent/tui/ui"
)

// confirmPage shows exactly what is being granted, under the prompt for its token.
type confirmPage struct {
	baseScreen
	confirmOptions
	c     *console
	about *facade.Confirmation
	field ui.Field

	// A release scrolls in pager, which takes any size; all else is lines.
	pager  *review.Pager
	lines  func(w int) []string
	scroll ui.Scroll
	closed bool
}

type confirmOptions struct {
	itemID  string    // the queue's item, if d should deny it
	toToken bool      // the prompt is showing
	since   time.Time // when the review began, if before this page
}

// confirm opens the confirmation that prepare makes.
func (c *console) confirm(o confirmOptions, prepare func(context.Context) (*facade.Confirmation, error)) tea.Cmd {
	p := &confirmPage{confirmOptions: o, c: c}
	return load(c, "preparing", func(ctx context.Context) (_ *confirmPage, err error) {
		if p.about, err = prepare(ctx); err == nil {
			if err = p.read(ctx); err != nil {
				p.about.Close()
			}
		}
		return p, err
	}, func(p *confirmPage) tea.Cmd {
		if p.since.IsZero() {
			p.since = time.Now()
		}
		return tea.Batch(c.push(p), p.tick())
	})
}

// read runs off the console's goroutine, before the page is shown.
func (p *confirmPage) read(ctx context.Context) (err error) {
	change, isChange := p.about.Detail.(*resources.Preview)
	switch staging, isStaging := p.about.Detail.(*sweeps.Staging); {
	case p.about.Verb == facade.VerbRelease:
		p.pager = review.NewPager(p.about.Text)
	case isStaging:
		diff, err := stagingDiff(ctx, staging)
		p.lines = remember(func(w int) []string { return p.c.stagingLines(staging, diff, w) })
		return err
	case isChange:
		p.lines, err = p.c.changeLines(ctx, change)
		return err
	case p.about.Text == nil:
		p.lines = func(int) []string { return nil }
	default:
		text, err := io.ReadAll(p.about.Text)
		p.lines = remember(func(w int) []string { return indent(ui.Wrap(visible.Lines(string(text)), w-ui.Gutter)) })
		return err
	}
	return nil
}

// remember draws lines again only when the width changes.
func remember(draw func(w int) []string) func(int) []string {
	var lines []string
	width := -1
	return func(w int) []string {
		if w != width {
			lines, width = draw(w), w
		}
		return lines
	}
}

// tick redraws the countdown while the prompt shows.
func (p *confirmPage) tick() tea.Cmd {
	if p.closed || !p.toToken || p.about.Left() == 0 {
		return nil
	}
	return after(time.Second, p.tick)
}

func (p *confirmPage) close() {
	p.closed = true
	p.about.Close()
}

func (p *confirmPage) typing() bool { return p.toToken }

func (p *confirmPage) keys() ui.Keys {
	motion := p.scroll.Keys()
	if p.pager != nil {
		motion = p.pager.Keys()
	}
	if !p.toToken {
		keys := ui.Keys{ui.Bind("r", p.about.Verb, p.showPrompt)}
		if p.itemID != "" {
			keys = append(keys, ui.Bind("d", "deny", func() tea.Cmd { return p.c.deny(p.itemID) }))
		}
		return append(keys, motion...)
	}
	// Letters belong to the token, so only the keys with names scroll.
	keys := ui.Keys{ui.Bind("enter", p.about.Verb, p.submit), ui.Bind("esc", "back", p.c.pop), ui.Bind("down", "scroll", nil).As("↑↓ pgup pgdn")}
	for _, k := range motion {
		k.Keys, k.Help = slices.DeleteFunc(slices.Clone(k.Keys), func(name string) bool { return len(name) == 1 }), ""
		keys = append(keys, k)
	}
	return keys
}

func (p *confirmPage) showPrompt() tea.Cmd {
	p.toToken = true
	p.about.Renew()
	return p.tick()
}

func (p *confirmPage) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.PasteMsg:
		return p.c.fail(errors.New("a paste is refused: type it"))
	case tea.KeyPressMsg:
		if p.toToken {
			p.field.Update(msg)
		}
	}
	return nil
}

func (p *confirmPage) submit() tea.Cmd {
	c, typed, expired := p.c, p.field.Value(), p.about.Left() == 0
	if expired && typed == "" {
		return p.showPrompt()
	}
	if typed == "" {
		return c.warn("type it first; esc goes back")
	}
	p.field.Set("")
	attention := facade.Attention{Took: time.Since(p.since)}
	if p.pager != nil {
		attention.Shown = p.pager.Shown()
	}
	return await(c, "confirming", func(context.Context) (string, error) { return p.about.Done, p.about.Confirm(typed, attention) }, func(done string, err error) tea.Cmd {
		switch {
		case err == nil:
			return c.back(done)
		case errors.Is(err, handoff.ErrExpired):
			return tea.Batch(c.fail(err), p.tick())
		case errors.Is(err, handoff.ErrMismatch) || errors.Is(err, handoff.ErrReplaced):
			return c.fail(err)
		}
		return tea.Batch(c.pop(), c.fail(err))
	})
}

// render puts the prompt on the first lines, where no outside text can ever be drawn.
func (p *confirmPage) render(w, h int) []string {
	c, a := p.c, p.about
	var lines []string
	if p.toToken {
		lines = p.promptLines(w)
	}
	head := append([]string{c.rule(a.Title, "", w)}, c.facts(w, uiFacts(a.Facts)...)...)
	var warnings []string
	for _, warn := range a.Warnings {
		warnings = append(warnings, indent(c.marked(warning, "warning: "+warn.Long, w-ui.Gutter))...)
	}
	head = append(head, warnings...)
	if h -= len(lines); p.pager == nil {
		body := slices.Concat(head, []string{""}, p.lines(w))
		if len(body) <= h {
			return append(lines, body...)
		}
		return append(append(lines, p.scroll.Render(body, h-1)...), c.theme.Rule("", c.theme.Faint.Render("↑↓ for more"), w))
	}
	if space := max(h-4, 1); len(head) > space {
		head = append(head[:space-1], "  "+c.mark(warning, "… enlarge the window for the rest"))
	}
	body := p.pager.Render(c.theme, w, h-len(head)-1)
	return slices.Concat(lines, head, []string{c.rule("Exactly what the agent will get", fmt.Sprintf("%.0f%% seen", 100*p.pager.Shown()), w)}, body)
}

func (p *confirmPage) promptLines(w int) []string {
	t, a := p.c.theme, p.about
	left := a.Left().Round(time.Second)
	prompt := "Type " + t.Focus.Render(a.Token()) + " to " + a.Verb
	switch {
	case a.Left() == 0:
		return []string{" " + p.c.mark(warning, "The time has run out. Press enter to begin again."), ""}
	case a.Token() == "":
		prompt = "Type the code that pair showed to " + a.Verb
	}
	return []string{
		ui.Spread(" "+prompt, t.Faint.Render(fmt.Sprintf("%d:%02d ", int(left.Minutes()), int(left.Seconds())%60)), w),
		t.Accent.Render(" > ") + p.field.Render(t, "", w-3),
	}
}
