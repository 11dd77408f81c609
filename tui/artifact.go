package tui

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"glados-agent/facade"
	"glados-agent/handoff"
	"glados-agent/handoff/view"
	"glados-agent/tui/review"
	"glados-agent/tui/ui"
)

// reviewPage puts the operator's decisions around the review of an artifact.
type reviewPage struct {
	baseScreen
	c      *console
	about  *facade.Review
	model  *review.Model
	opened time.Time
}

func (c *console) review(id string) tea.Cmd {
	return load(c, "opening", func(ctx context.Context) (*facade.Review, error) { return c.broker.Artifacts.Review(ctx, id) }, func(r *facade.Review) tea.Cmd {
		in := review.Input{
			Title: r.Title, Agent: r.Agent, Reason: r.Reason, Context: uiFacts(r.Facts),
			Source: r.Source, Previous: r.Previous, Warnings: r.Warnings, LastSpec: r.LastSpec,
		}
		for _, g := range r.Given {
			in.Given = append(in.Given, c.clock(g.At)+" "+g.Title+": "+g.View)
		}
		model, start := review.New(in, c.theme)
		return tea.Batch(c.push(&reviewPage{c: c, about: r, model: model, opened: time.Now()}), start)
	})
}

func (p *reviewPage) render(w, h int) []string { return strings.Split(p.model.Render(w, h), "\n") }

func (p *reviewPage) typing() bool { return p.model.Typing() }

func (p *reviewPage) update(msg tea.Msg) tea.Cmd { return p.model.Update(msg) }

func (p *reviewPage) close() {
	p.model.Close()
	p.about.Close()
	time.AfterFunc(time.Second, debug.FreeOSMemory) // by then its cancelled work has let go of a large table
}

func (p *reviewPage) keys() ui.Keys {
	if p.typing() {
		return p.model.Keys()
	}
	c, id := p.c, p.about.ID
	var keys ui.Keys
	if p.about.Agent != "" {
		keys = append(keys, ui.Bind("r", "release", func() tea.Cmd { return c.release(id, p.model.Chosen(), p.opened) }))
	}
	if p.about.State == handoff.Held {
		keys = append(keys, ui.Bind("d", "deny", func() tea.Cmd { return c.deny(id) }))
	}
	export := ui.Bind("e", "export your copy", func() tea.Cmd { return c.export(id) })
	if p.about.Agent == "" {
		keys = append(keys, export)
	}
	return slices.Concat(keys, p.model.Keys(), ui.Keys{export})
}

// release asks for the token of a view, or of the default view if spec is nil.
func (c *console) release(id string, spec *view.Spec, reviewedSince time.Time) tea.Cmd {
	return c.confirm(confirmOptions{toToken: true, since: reviewedSince}, func(ctx context.Context) (*facade.Confirmation, error) {
		return c.broker.Artifacts.Release(ctx, id, spec)
	})
}

func (c *console) export(id string) tea.Cmd {
	return c.prompt("Export your own copy to", "a file name", c.broker.Artifacts.ExportName(id), "export", func(typed string) tea.Cmd {
		path, err := c.expandPath(typed)
		if err != nil {
			return c.fail(err)
		}
		return c.exportTo(id, path, false)
	})
}

func (c *console) exportTo(id, path string, overwrite bool) tea.Cmd {
	return await(c, "exporting", func(context.Context) (string, error) {
		if info, err := os.Stat(path); err == nil && info.IsDir() && !overwrite {
			path = filepath.Join(path, c.broker.Artifacts.ExportName(id))
		}
		return path, c.broker.Artifacts.Export(id, path, overwrite)
	}, func(path string, err error) tea.Cmd {
		switch {
		case errors.Is(err, fs.ErrExist) && !overwrite:
			return c.ask("Overwrite it?", path+" already exists.", func() tea.Cmd { return c.exportTo(id, path, true) })
		case err != nil:
			return c.fail(err)
		}
		return c.say("exported, unsealed, to " + path)
	})
}

// expandPath makes a typed path absolute, as a shell would.
func (c *console) expandPath(typed string) (string, error) {
	if typed == "~" || strings.HasPrefix(typed, "~/") {
		dir := c.opts.Terminal.Env.Getenv("HOME")
		if dir == "" {
			return "", errors.New("$HOME is not set")
		}
		return dir + typed[1:], nil
	}
	if filepath.IsAbs(typed) {
		return filepath.Clean(typed), nil
	}
	return filepath.Join(c.opts.Terminal.Dir, typed), nil
}
